"""Types each column as a whole: booleans, numbers, dates and times, lists, or else text.

A number or a date can have a reading under each of several conventions. The column's other cells
narrow those down, then the table's other columns. If two readings remain, the table is refused.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain
from typing import TypeAlias

from parley.files.notes import Kind, Note, Notes
from parley.files.tables.dates import ORDERS, read_moment
from parley.files.tables.lists import split_items, type_items
from parley.files.tables.numbers import COMMA, POINT, Amount, is_value, read_amount
from parley.files.tables.rows import BOOLEANS, PLACEHOLDERS, Cell, Heading, Table, as_text
from parley.files.text import quote
from parley.protocol.choice.cells import Moment, as_ordered, read_cell
from parley.protocol.choice.options import Option
from parley.protocol.choice.values import Json
from parley.protocol.errors import InputError

Readings: TypeAlias = Mapping[str, Json]  # by convention

FORMULA_ERROR = re.compile(
    r"#(?:N/A|NV|(?:DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC|ERROR|WERT|BEZUG|ZAHL|VALEUR)!|NAME\?|##+)"
    r"|Err:\d{3}"
)
# Digits that are no quantity: 007, a telephone number, or more of them than a spreadsheet keeps.
_CODE = re.compile(r"""0[0-9]+|\+[0-9]{8,}|[0-9]{16,}|'[0-9]+|=".*\"""")
_LETTERED_CODE = re.compile(r"[A-Za-z]+[-_/]?[0-9][\w-]*")
_PROTECTED = re.compile(r"""'([0-9]+)|="(.*)\"""")  # how exports stop Excel from eating zeros
_DATE_NAME = re.compile(
    r"(?i)(?<!per.)(?<![a-z])"
    r"(?:date|datum|day|deadline|due|start|end|when|arrival|departure)$"
    r"|^date(?![a-z])"
)
_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_VERSION_NAME = re.compile(r"(?i)(?<![a-z])(?:version|ver|release)s?$")
_MONEY_NAME = re.compile(r"(?i)price|cost|fee|rate|total|amount")
_END_NAME = re.compile(r"(?i)(?<![a-z])(?:end|finish|until|till|to\b|clos|arriv)")
_START_NAME = re.compile(r"(?i)(?<![a-z])(?:start|begin|from|open|depart)")
_TIME = re.compile(r"\d\d:\d\d(?::\d\d)?")


def read_options(table: Table, notes: Notes, *, comma_separated: bool = False) -> list[Option]:
    columns = [_Column(table, heading, notes) for heading in table.headings]
    typed, starts = [], None
    for column in columns:
        kin = (other.conventions for other in columns if other.family == column.family)
        by_cell = column.settle(column.family.intersection(*kin), comma_separated)
        values = list(map(by_cell.__getitem__, column.cells))
        if "dmy" in column.family and _START_NAME.search(column.name):
            starts = values
        elif "dmy" in column.family and _END_NAME.search(column.name):
            values = column.as_ends(values, starts or values)
        typed.append(values)
    names = [column.name for column in columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*typed, strict=True)]


class _Column:
    def __init__(self, table: Table, heading: Heading, notes: Notes) -> None:
        self.name, self.cells = heading.name, [row.cells[heading.column] for row in table.rows]
        self.family: set[str] = set()  # every convention for the column's kind
        self.conventions: set[str] = set()  # those that can read all its cells
        self._table, self._heading, self._notes = table, heading, notes
        self._readings: Mapping[Cell, Readings] = {}
        self._counts = Counter(self.cells)
        del self._counts[""]

        texts = {cell: as_text(cell) for cell in self._counts}
        known = {cell: text for cell, text in texts.items() if text.lower() not in PLACEHOLDERS}
        is_text = heading.is_list or heading.is_text or self._is_codes(known)
        self._values: dict[Cell, Json] = dict.fromkeys(["", *texts])
        if not is_text and (self._booleans(known) or self._quantities(known)):
            return
        if broken := next(filter(FORMULA_ERROR.fullmatch, texts.values()), None):
            raise self._refusal(broken, "is a spreadsheet's error; correct or clear the cell")
        if heading.is_list:
            self._values |= type_items({cell: self._items(cell) for cell in texts})
        else:
            self._values |= {cell: _unprotected(text) for cell, text in texts.items()}

    def settle(self, of_the_table: set[str], comma_separated: bool) -> Mapping[Cell, Json]:
        """Each distinct cell's value, given the conventions that fit the whole table."""
        conventions = self.conventions & of_the_table or self.conventions
        if comma_separated and conventions == of_the_table == {POINT, COMMA} and self._is_plain():
            conventions = {POINT}
        for cell, readings in self._readings.items():
            value, *others = (readings[convention] for convention in conventions)
            if any(other != value for other in others):
                choices = " or ".join(sorted({_unmistakably(readings[c]) for c in conventions}))
                cause = f"has more than one reading, and no other cell shows which; write {choices}"
                raise self._refusal(cell, cause)
            self._values[cell] = value
        return self._values

    def _is_plain(self) -> bool:
        """Whether these are numbers as a program writes them, for which 1.250 needs no clue."""
        texts = list(map(as_text, self._readings))
        if self.name in self._notes.units or any(COMMA in text for text in texts):
            return False
        # Beside 900, it may well be 1250: a program that pads with zeros would write 900.000.
        whole = [text for text in texts if POINT not in text]
        padded = any(POINT in text and text.endswith("0") for text in texts)
        return not whole or not (padded or any(len(text) > 2 for text in whole))

    def as_ends(self, ends: list[Json], starts: list[Json]) -> list[Json]:
        """An end past midnight must not pass for an early one."""
        for at, (start, end) in enumerate(zip(map(str, starts), map(str, ends), strict=True)):
            if end == "00:00":
                ends[at] = "24:00"
            elif end < start and _TIME.fullmatch(end) and _TIME.fullmatch(start):
                ends[at] = f"{end} next day"
                cause = "is before its start, so it crosses any red line; give both with dates"
                self._notes.remarks.append(self._note("odd_cell", at, cause))
        return ends

    def _is_codes(self, known: Mapping[Cell, str]) -> bool:
        """Whether these digits are no quantities. As a number, version 3.10 would be 3.1."""
        if not known or any(_CODE.fullmatch(cell) for cell in known if isinstance(cell, str)):
            return True
        dotted = {
            text: cell for cell, text in known.items() if "." in text and _VERSION.fullmatch(text)
        }
        telling = [text for text in dotted if text.count(".") > 1 and not is_value(text)]
        if not telling and not _MONEY_NAME.search(self.name):  # 3.10 beside 3.9
            short = {text[:-1] for text in dotted if text[-2] == "."}
            telling = [text for text in dotted if text[-2:] in ("10", "20") and text[:-2] in short]
        is_named = dotted and _VERSION_NAME.search(self.name)
        if not (is_named or (telling and all(map(_VERSION.fullmatch, known.values())))):
            return False
        cause = "is a version, so its column stays text; a sheet must put versions in quotes"
        self._point_out("version", dotted[[*telling, *dotted][0]], cause)
        return True

    def _booleans(self, known: Mapping[Cell, str]) -> bool:
        found = {
            cell: BOOLEANS[word]
            for cell, text in known.items()
            if (word := text.lower()) in BOOLEANS
        }
        if len(found) == len(known):
            self._values |= found
            return True
        # Among other words, NO is Norway and N is north.
        if self._is_type(found) and any(
            known[c].lower() in ("yes", "true", "false") for c in found
        ):
            cause = "is not yes or no; correct or clear it, or add [text] to the column's name"
            raise self._refusal(next(cell for cell in known if cell not in found), cause)
        return False

    def _quantities(self, known: Mapping[Cell, str]) -> bool:
        """Numbers, or dates and times. An odd cell among them stays as its text."""
        amounts = {cell: amount for cell in known if (amount := read_amount(cell))}
        others = {cell: text for cell, text in known.items() if cell not in amounts}
        moments = {cell: found for cell, text in others.items() if (found := read_moment(text))}
        readings: Mapping[Cell, Readings] = moments
        if len(amounts) >= len(moments):
            is_lettered = others and all(map(_LETTERED_CODE.fullmatch, others.values()))
            readings = {} if is_lettered or not self._is_type(amounts) else self._numbers(amounts)
        if not self._is_type(readings) and (readings is moments or not readings):
            return False
        self._narrow(set(ORDERS) if readings is moments else {POINT, COMMA}, readings)
        odd = {cell: text for cell, text in known.items() if cell not in readings}
        self._values |= odd
        if readings is moments:  # among times with an offset, 09:00-05:00 is one too
            odd = {c: t for c, t in odd.items() if not isinstance(as_ordered(read_cell(t)), Moment)}
        like = self._example(next(iter(readings)))
        self._point_out_all("odd_cell", odd, f"is not like {like}, so it crosses any red line")
        return True

    def _numbers(self, amounts: Mapping[Cell, Amount]) -> Mapping[Cell, Readings]:
        """Those in the column's unit. A bare 900 among euros is euros, and a bare 0 fits any."""
        currencies = {amount.currency: cell for cell, amount in amounts.items() if amount.currency}
        if len(currencies) > 1:
            first, second, *_ = currencies.values()
            raise self._refusal(second, f"is not in the unit of {self._example(first)}; use one")
        units: dict[str, list[Cell]] = {}
        for cell, amount in amounts.items():
            if amount.unit or amount.readings.get(POINT) != 0:
                units.setdefault(amount.unit and _singular(amount.unit), []).append(cell)
        usual, *others = sorted(units.values(), key=self._rows, reverse=True) or [[*amounts]]
        unit = max(amounts[cell].unit for cell in usual)
        odd = [cell for cells in others for cell in cells]
        if self._rows(odd) >= self._rows(usual) or (unit and any(amounts[c].unit for c in odd)):
            cause = f"is not in the unit of {self._example(usual[0])}, so its column stays text"
            self._point_out("mixed_units", odd[0], cause + "; use one unit to compare numbers")
            return {}
        if shown := " ".join([*currencies, unit]).strip():
            self._notes.units[self.name] = shown
        elif _DATE_NAME.search(self.name) and all(map(_is_day_count, amounts.values())):
            cause = "may be a spreadsheet's count of days; format the column as dates, or rename it"
            raise self._refusal(usual[0], cause)
        marked = {cell for cell, amount in amounts.items() if amount.footnote}
        self._point_out_all("footnote", marked, "is read without its footnote")
        unfit = set(odd)
        return {cell: amount.readings for cell, amount in amounts.items() if cell not in unfit}

    def _narrow(self, family: set[str], readings: Mapping[Cell, Readings]) -> None:
        """Keep the conventions that read every cell, or blame a cell outside the commonest."""
        fits = Counter(chain.from_iterable(readings.values()))
        self.family, self._readings = family, readings
        self.conventions = {convention for convention in fits if fits[convention] == len(readings)}
        if not self.conventions:
            usual = fits.most_common(1)[0][0]
            odd = next(cell for cell in readings if usual not in readings[cell])
            like = min(
                (c for c in readings if usual in readings[c]), key=lambda c: len(readings[c])
            )
            raise self._refusal(odd, f"is not written the same way as {self._example(like)}")

    def _is_type(self, fitting: Collection[Cell]) -> bool:
        """A few numbers among words are words, above all in the column that names the options."""
        share = 0.5 if self._heading is self._table.headings[0] else 0.2
        return self._rows(fitting) > share * self._counts.total()

    def _rows(self, cells: Collection[Cell]) -> int:
        return sum(map(self._counts.__getitem__, cells))

    def _items(self, cell: Cell) -> list[str] | None:
        try:
            return split_items(as_text(cell))
        except InputError as error:
            raise self._refusal(cell, str(error)) from None

    def _note(self, kind: Kind, at: int, cause: str) -> Note:
        place = self._table.rows[at].cell(self._heading.column)
        return Note(kind, place, self.name, as_text(self.cells[at]), cause)

    def _point_out(self, kind: Kind, cell: Cell, cause: str) -> None:
        self._notes.remarks.append(self._note(kind, self.cells.index(cell), cause))

    def _point_out_all(self, kind: Kind, cells: Collection[Cell], cause: str) -> None:
        found = (at for at, cell in enumerate(self.cells if cells else ()) if cell in cells)
        self._notes.remarks += (self._note(kind, at, cause) for at in found)

    def _example(self, cell: Cell) -> str:
        return (
            f"{quote(as_text(cell))} in {self._note('odd_cell', self.cells.index(cell), '').place}"
        )

    def _refusal(self, cell: Cell, cause: str) -> InputError:
        return InputError(str(self._note("odd_cell", self.cells.index(cell), cause)))


def _singular(unit: str) -> str:
    return re.sub(r"(?<=[a-z]{2})s\b", "", unit)


def _is_day_count(amount: Amount) -> bool:
    """Whether it is a date from 2000 to 2049 that has lost its format."""
    return any(36_526 <= days < 54_789 for days in amount.readings.values())


def _unmistakably(value: Json) -> str:
    text = str(value)
    return text + "0" if re.search(r"\.\d{3}$", text) else text


def _unprotected(text: str) -> str:
    protected = _PROTECTED.fullmatch(text)
    return protected[1] or protected[2] if protected else text
