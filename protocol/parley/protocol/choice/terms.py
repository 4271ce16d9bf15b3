"""Soft terms: `prefer`, a range with a `direction`, a table of `scores`, or `when`.

A term gives each cell a number in [0, 1], or None when it cannot read the cell. The float
operations and their order are part of the local transcript's format: its hash covers every bit.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import isfinite
from operator import methodcaller

from msgspec import Struct

from parley.protocol.choice.cautions import about_condition, unread
from parley.protocol.choice.cells import DATE, NUMBER, Cell, Column, kind_of, read_cell, spelling
from parley.protocol.choice.conditions import Condition, comparisons_in, judge, parse_condition
from parley.protocol.choice.fields import read_bound, read_fields, read_name, read_number
from parley.protocol.choice.options import Series
from parley.protocol.choice.scope import Reading, Scope
from parley.protocol.choice.values import Json, clean_json, clean_text, show
from parley.protocol.errors import SheetError
from parley.protocol.limits import MAX_LIST_VALUES, require_within

Rate = Callable[[Column], Sequence[float | None]]
Settings = dict[str, Json]

_SETTINGS = ("prefer", "direction", "lo", "hi", "scores")


class AttributeTerm(Struct, frozen=True):
    """One weighted part of a score, read from one attribute."""

    attr: str
    weight: float
    settings: Settings
    rate_column: Rate
    lists: Callable[[Cell], bool] | None = None  # for a table: whether it has this cell

    @property
    def attrs(self) -> list[str]:
        return [self.attr]

    def rate(self, reading: Reading, warnings: list[str]) -> Series[float | None]:
        column = reading.column(self.attr)
        written = (self.settings.get(key) for key in ("prefer", "lo"))
        if any(kind_of(read_cell(value)) == DATE for value in written):
            column = column.days(reading.scope.zone)
        rates = Series(self.rate_column(column), column.run)
        if None in rates.values:
            warnings.append(f"{unread(self.attrs, rates, reading)}; its term gives 0 there")
        if self.lists and 0.0 in rates.values and not any(map(self.lists, column.cells)):
            value = reading.value(self.attr, rates.values.index(0.0) * column.run)
            warnings.append(
                f"the scores for {show(self.attr)} list none of the options' values, such as"
                f" {show(value)}; its term gives 0 everywhere"
            )
        return rates

    def describe(self) -> str:
        match self.settings:
            case {"prefer": wanted}:
                return f"prefer {self.attr} {show(wanted)}"
            case {"direction": direction, "lo": lo, "hi": hi}:
                return f"{direction} {self.attr}, from {lo} to {hi}"
        return f"scores for {self.attr}"

    def to_document(self) -> dict[str, Json]:
        return {"attr": self.attr, **self.settings, **_weight_document(self.weight)}


class ConditionTerm(Struct, frozen=True):
    """One weighted part of a score: 1 where a condition holds."""

    when: Condition
    weight: float

    @property
    def attrs(self) -> list[str]:
        return [attr for each in comparisons_in(self.when) for attr in each.attrs]

    def rate(self, reading: Reading, warnings: list[str]) -> Series[float | None]:
        judgement = judge(self.when, reading)
        warnings += about_condition(judgement, reading, is_red_line=False)
        answers, run = judgement.answers
        return Series([None if each is None else float(each) for each in answers], run)

    def describe(self) -> str:
        return f"when {self.when.describe()}"

    def to_document(self) -> dict[str, Json]:
        return {"when": self.when.to_document(), **_weight_document(self.weight)}


Term = AttributeTerm | ConditionTerm


def _weight_document(weight: float) -> Settings:
    return {} if weight == 1 else {"weight": weight}


def parse_term(document: object, place: str, scope: Scope) -> Term:
    fields = read_fields(document, place, (), ("attr", "when", "weight", *_SETTINGS))
    weight = read_number(fields.get("weight", 1), f"{place}.weight")
    if weight < 0:
        raise SheetError(f"{place}.weight: a weight cannot be negative, got {weight}")
    if "when" in fields:
        read_fields(fields, place, ("when",), ("weight",))
        return ConditionTerm(parse_condition(fields["when"], f"{place}.when", scope), weight)

    read_fields(fields, place, ("attr",), ("weight", *_SETTINGS))
    attr = read_name(fields["attr"], f"{place}.attr")
    given = [key for key in _SETTINGS if fields.get(key) is not None]
    if given == ["prefer"]:
        settings, rate = _parse_preference(fields["prefer"], f"{place}.prefer")
    elif given == ["direction", "lo", "hi"]:
        settings, rate = _parse_range(fields, place)
    elif given == ["scores"]:
        settings, table = _parse_table(fields["scores"], f"{place}.scores")
        rate = methodcaller("apply", partial(_rate_by_table, table))
        return AttributeTerm(attr, weight, settings, rate, partial(_is_listed, table))
    else:
        raise SheetError(
            f"{place}: a term takes either prefer, or scores, or direction with lo and hi;"
            f" this one has {', '.join(given) or 'none of them'}"
        )
    return AttributeTerm(attr, weight, settings, rate)


def _parse_preference(written: object, place: str) -> tuple[Settings, Rate]:
    value = clean_json(written, place)
    wanted = read_cell(value)
    kind = kind_of(wanted)

    def rate(cell: Cell) -> float | None:
        if cell is None:
            return None
        if cell == wanted:
            return 1.0
        if isinstance(cell, tuple):
            return float(wanted is not None and wanted in cell)
        return 0.0 if kind_of(cell) == kind else None

    return {"prefer": value}, methodcaller("apply", rate)


def _parse_range(fields: Mapping[str, object], place: str) -> tuple[Settings, Rate]:
    settings = {key: clean_json(fields[key], f"{place}.{key}") for key in ("direction", "lo", "hi")}
    direction, first, last = settings.values()
    if direction not in ("higher", "lower"):
        raise SheetError(f"{place}.direction: expected higher or lower, got {show(direction)}")
    kind, lo = read_bound(read_cell(first), first, f"{place}.lo")
    hi_kind, hi = read_bound(read_cell(last), last, f"{place}.hi")
    if kind != hi_kind:
        raise SheetError(f"{place}: lo is a {kind} but hi is a {hi_kind}")
    span = hi - lo
    if span <= 0:
        raise SheetError(f"{place}: lo must be below hi, got {show(first)} and {show(last)}")
    if not isfinite(span):
        raise SheetError(f"{place}: lo and hi are too far apart to compute with")
    start = float(lo) if kind == NUMBER else lo
    return settings, partial(_rate_range, kind, start, span, direction == "lower")


def _rate_range(
    kind: str, lo: float, span: float, lower: bool, column: Column
) -> list[float | None]:
    least, most = (1.0, 0.0) if lower else (0.0, 1.0)
    return [
        None
        if at is None
        else least
        if (share := (at - lo) / span) <= 0.0
        else most
        if share >= 1.0
        else 1.0 - share
        if lower
        else share
        for at in column.positions(kind)
    ]


def _parse_table(written: object, place: str) -> tuple[Settings, dict[Cell, float]]:
    if not isinstance(written, Mapping) or not written:
        raise SheetError(f"{place}: expected values with their scores, got {show(written)}")
    require_within(len(written), MAX_LIST_VALUES, f"values in the table at {place}")
    document: Settings = {}
    table: dict[Cell, float] = {}
    for given, entry in written.items():
        # Python and YAML allow a bare 3 or true as a key.
        key = clean_text(spelling(read_cell(clean_json(given, place))) or given, place)
        score = read_number(entry, f"{place}[{show(key)}]")
        if not 0 <= score <= 1:
            raise SheetError(f"{place}[{show(key)}]: a score is between 0 and 1, got {score}")
        cell = read_cell(key)
        if cell in table:
            raise SheetError(f"{place}: the key {show(key)} is repeated")
        document[key], table[cell] = score, float(score)
    return {"scores": document}, table


def _rate_by_table(table: dict[Cell, float], cell: Cell) -> float | None:
    if cell is None or isinstance(cell, tuple | frozenset):
        return None
    return table.get(_table_key(table, cell), 0.0)


def _is_listed(table: dict[Cell, float], cell: Cell) -> bool:
    return _table_key(table, cell) in table


def _table_key(table: dict[Cell, float], cell: Cell) -> Cell:
    if (spelt := spelling(cell)) is None:
        return cell
    # The key "2.0" also spells 2, since the two numbers are equal.
    return spelt if spelt in table else f"{spelt}.0"
