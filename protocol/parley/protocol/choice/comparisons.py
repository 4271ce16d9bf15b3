"""Comparisons: `{attr, op, value}`, of which every condition is made.

One answers True, False or None. None means that the cell is missing, blank or not comparable.
"""

import json
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from functools import cache, partial
from itertools import filterfalse
from typing import Any

from msgspec import Struct

from parley.protocol.choice.amounts import exact
from parley.protocol.choice.bans import Ban
from parley.protocol.choice.cells import (
    DATE,
    INSTANT,
    WALL,
    Cell,
    Column,
    Moment,
    as_day,
    as_ordered,
    kind_of,
    parts_of,
    read_cell,
    spelling,
)
from parley.protocol.choice.fields import read_bound, read_fields, read_name, read_number
from parley.protocol.choice.logic import Answer, all_hold, any_holds, both, either
from parley.protocol.choice.options import Series
from parley.protocol.choice.scope import Calendar, Reading, Scope
from parley.protocol.choice.spans import BusyTimes, is_within
from parley.protocol.choice.values import Json, clean_json, clean_list, fold, show
from parley.protocol.choice.versions import Version, read_version
from parley.protocol.choice.windows import Windows
from parley.protocol.errors import InputError, SheetError

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
MEMBERSHIPS = ("in", "not_in")
SPAN_OPS = ("within", "free_in")
OPS = ("==", "!=", *ORDERINGS, *MEMBERSHIPS, "has", "blank", *SPAN_OPS)
KEYS = ("attr", "op", "value", "until")

Judge = Callable[[Reading], Series[Answer]]
Test = Callable[[Column], Sequence[Answer]]


class Comparison(Struct, frozen=True):
    attr: str
    op: str
    value: Json
    judge: Judge
    until: str | None = None
    ban: Ban | None = None
    calendar: Calendar | None = None

    @property
    def attrs(self) -> list[str]:
        return [self.attr] if self.until is None else [self.attr, self.until]

    def describe(self) -> str:
        value = "" if self.value is None else f" {json.dumps(self.value, ensure_ascii=False)}"
        return f"{' until '.join(self.attrs)} {self.op}{value}"

    def to_document(self) -> dict[str, Json]:
        fields = {"attr": self.attr, "until": self.until, "op": self.op, "value": self.value}
        return {key: value for key, value in fields.items() if value is not None}


def parse_comparison(document: Mapping[str, object], place: str, scope: Scope) -> Comparison:
    op = document.get("op")
    if op is not None and (not isinstance(op, str) or op not in OPS):
        raise SheetError(f"{place}.op: unknown op {show(op)} (expected {', '.join(OPS)})")
    required = ("attr", "op") if op == "blank" else ("attr", "op", "value")
    fields = read_fields(document, place, required, ("until",) if op in SPAN_OPS else ())
    attr, op = read_name(fields["attr"], f"{place}.attr"), str(op)
    value = clean_json(fields.get("value"), at := f"{place}.value")
    if op in MEMBERSHIPS and not isinstance(value, list):
        raise SheetError(f"{at}: {op!r} needs a list, got {show(value)}")

    if scope.formula(attr) is not None:
        return Comparison(attr, op, value, _on_amounts(attr, op, value, place))
    if op == "blank":
        return Comparison(attr, op, None, partial(_blank, attr))
    if op in SPAN_OPS:
        until = fields.get("until")
        until = None if until is None else read_name(until, f"{place}.until")
        if op == "within":
            windows = Windows([value] if isinstance(value, str) else clean_list(value, at), at)
            return Comparison(attr, op, value, partial(_within, windows, attr, until), until)
        calendar = _find_calendar(read_name(value, at), at, scope)
        judge = partial(_free_in, calendar, attr, until)
        return Comparison(attr, op, value, judge, until, calendar=calendar)
    cell = as_ordered(read_cell(value)) if op in ORDERINGS else read_cell(value)
    build = partial(_test, op, value, at)
    judge = partial(_on_column, attr, _by_day(build, op, cell, scope.zone))
    return Comparison(attr, op, value, judge, ban=_ban(op, cell))


def _on_column(attr: str, test: Test, reading: Reading) -> Series[Answer]:
    column = reading.column(attr)
    return Series(test(column), column.run)


def _test(op: str, written: Json, place: str, value: Cell) -> Test:
    holds: Callable[[Cell], Answer]
    if op in ORDERINGS:
        # A quoted "700" is a slip, where "3.10" and "v7" are versions.
        if (version := read_version(value)) is None or str(value).isdigit():
            return partial(_order, ORDERINGS[op], *read_bound(value, written, place))
        holds = partial(_order_version, ORDERINGS[op], version)
    elif ban := _ban(op, value):
        holds = ban.clears
    elif op == "==":
        holds = partial(_equals, value)
    elif op == "in":
        holds = _Allowance(_listed(value)).admits
    elif value is None or isinstance(value, tuple):
        raise SheetError(
            f"{place}: 'has' needs one item, got {show(written)}; for several, use any or all"
        )
    else:
        holds = partial(_has, value)
    return operator.methodcaller("apply", holds)


def _ban(op: str, value: Cell) -> Ban | None:
    if op == "not_in":
        return Ban(_listed(value), by_words=True)
    return Ban([value], by_words=False) if op == "!=" else None


def _listed(value: Cell) -> tuple[Cell, ...]:
    return value if isinstance(value, tuple) else (value,)


def _by_day(build: Callable[[Cell], Test], op: str, value: Cell, zone: tzinfo | None) -> Test:
    """The test for `value`, in which a date against a date and time compares the day."""
    test = build(value)
    kinds = set(map(kind_of, _listed(value))) & {DATE, WALL, INSTANT}
    if kinds == {DATE}:
        return lambda column: test(column.days(zone))
    if DATE in kinds and op in MEMBERSHIPS:  # a list of both days and times
        days = _by_day(build, op, tuple(filter(_is_date, _listed(value))), zone)
        rest = _by_day(build, op, tuple(filterfalse(_is_date, _listed(value))), zone)
        merge = either if op == "in" else both
        return lambda column: list(map(merge, days(column), rest(column)))
    if not kinds or DATE in kinds:
        return test
    test_of_days = build(as_day(value, zone))

    def mixed(column: Column) -> Sequence[Answer]:
        answers = test(column)
        if None not in answers:
            return answers
        triples = zip(column.cells, test_of_days(column), answers, strict=True)
        return [day if _is_date(cell) else answer for cell, day, answer in triples]

    return mixed


def _is_date(cell: Cell) -> bool:
    return isinstance(cell, Moment) and cell.kind == DATE


def _order(
    compare: Callable[[float, float], bool], kind: str, limit: float, column: Column
) -> list[Answer]:
    return [None if at is None else compare(at, limit) for at in column.positions(kind)]


def _order_version(
    compare: Callable[[Version, Version], bool], limit: Version, cell: Cell
) -> Answer:
    return None if (version := read_version(cell)) is None else compare(version, limit)


def _equals(value: Cell, cell: Cell) -> Answer:
    if cell is None:
        return None
    return cell == value or (False if kind_of(cell) == kind_of(value) else None)


def _has(item: Cell, cell: Cell) -> Answer:
    if isinstance(cell, tuple):
        return any_holds(_has(item, each) for each in cell)
    if isinstance(cell, str) and cell != item and (parts := parts_of(cell)) != [cell]:
        wanted = spelling(item) or item  # the parts of "12, 13" are text
        return any_holds(_equals(wanted, part) for part in parts) if parts else None
    return _equals(item, cell)


class _Allowance:
    def __init__(self, values: Iterable[Cell]) -> None:
        self._allowed = set(values) - {None}
        self._kinds = set(map(kind_of, self._allowed))

    def admits(self, cell: Cell) -> Answer:
        if cell == ():
            return False
        if cell in self._allowed:
            return True
        if isinstance(cell, tuple):
            return all_hold(map(self.admits, cell))
        return False if kind_of(cell) in self._kinds else None


def _blank(attr: str, reading: Reading) -> Series[Answer]:
    """An option that lacks the attribute is unknown, or a misspelt name would pass them all."""
    column = reading.column(attr)
    cells = zip(column.cells, reading.options.holders(fold(attr)), strict=True)
    return Series([cell in (None, ()) if held else None for cell, held in cells], column.run)


def _on_amounts(attr: str, op: str, value: Json, place: str) -> Judge:
    """A defined name is compared exactly, with the decimal that the sheet wrote."""
    compare: Callable[[Any, Any], bool] | None
    compare = {"==": operator.eq, "!=": operator.ne, **ORDERINGS}.get(op)
    limit: object
    if compare:
        limit = exact(read_number(value, f"{place}.value"))
    elif op in MEMBERSHIPS and isinstance(value, list):
        limit = {exact(read_number(item, f"{place}.value")) for item in value}
        compare = lambda amount, listed: (amount in listed) == (op == "in")  # noqa: E731
    else:
        raise SheetError(f"{place}: {show(attr)} is defined as a number, which {op!r} cannot test")

    def judge(reading: Reading) -> Series[Answer]:
        amounts, run = reading.amounts(attr)
        return Series([None if each is None else compare(each, limit) for each in amounts], run)

    return judge


def _find_calendar(name: str, place: str, scope: Scope) -> Calendar:
    if scope.calendars is None:
        raise SheetError(
            f"{place}: this sheet has no folder in which to find {show(name)}; load the sheet"
            " from a file, or give parley-mcp --calendars"
        )
    try:
        return scope.calendars(name)
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def _within(windows: Windows, attr: str, until: str | None, reading: Reading) -> Series[Answer]:
    return _on_spans(partial(is_within, windows, reading.scope.zone), attr, until, reading)


def _free_in(calendar: Calendar, attr: str, until: str | None, reading: Reading) -> Series[Answer]:
    try:
        return _on_spans(BusyTimes(calendar, reading.scope.zone).is_free, attr, until, reading)
    except InputError as error:
        reading.faults.append(str(error))
        return Series([None], len(reading.options))


def _on_spans(
    holds: Callable[[Cell, Cell], Answer], attr: str, until: str | None, reading: Reading
) -> Series[Answer]:
    starts = reading.column(attr)
    ends = reading.column(until or attr)
    sides = Series(starts.cells, starts.run), Series(ends.cells, ends.run)
    # To remember each answer pays only if spans repeat.
    repeats = starts.run > 1 or 2 * len(starts.distinct()) < len(starts.cells)
    return reading.options.pair(cache(holds) if repeats else holds, *sides)
