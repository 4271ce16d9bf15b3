"""Types each column as a whole: booleans, numbers, dates and times, lists, or else text.

A number or a date can have a reading under each of several conventions. The column's other cells
narrow those down, then the table's other columns. If two readings remain, the table is refused.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain
from random import Random

from parley.files.notes import Kind, Note, Notes
from parley.files.tables.dates import ORDERS, read_moment
from parley.files.tables.lists import read_lists
from parley.files.tables.numbers import COMMA, POINT, Amount, is_value, read_amount
from parley.files.tables.rows import BOOLEANS, PLACEHOLDERS, Heading, Table
from parley.files.text import quote
from parley.protocol.choice.cells import Moment, as_ordered, read_cell
from parley.protocol.choice.options import Option
from parley.protocol.choice.values import Json
from parley.protocol.errors import InputError

FORMULA_ERROR = re.compile(
    r"#(?:N/A|NV|(?:DIV/0|REF|VALUE|NUM|NULL|SPILL|CALC|ERROR|WERT|BEZUG|ZAHL|VALEUR)!|NAME\?|##+)"
    r"|Err:\d{3}"
)
# Digits that are no quantity: 007, a telephone number, or more of them than a spreadsheet keeps.
_CODE = re.compile(r"""0[0-9]+|\+[0-9]{8,}|[0-9]{16,}|'[0-9]+|=".*\"""")
_LETTERED_CODE = re.compile(r"[A-Za-z]+[-_/]?[0-9][\w-]*")
_PROTECTED = re.compile(r"""^(?:'([0-9]+)|="(.*)")$""")  # how exports stop Excel from eating zeros
_PLURAL = re.compile(r"(?<=[a-z]{2})s\b")
_DATE_NAME = re.compile(
    r"(?i)(?<!per.)(?<![a-z])(?:date|datum|day|deadline|due|start|end|when|arrival|departure"
    r"|since|until|expires|expiry)$|^date(?![a-z])"
)
_DAY_COUNTS = (36_526, 54_789)  # the dates of 2000 to 2049, once they have lost their format
_VERSION = re.compile(r"[0-9]+(?:\.[0-9]{1,3})*")
_VERSION_NAME = re.compile(r"(?i)(?<![a-z])(?:version|ver|release)s?$")
_MONEY_NAME = re.compile(r"(?i)price|cost|fee|rate|total|amount")
_END_NAME = re.compile(r"(?i)(?<![a-z])(?:end|finish|until|till|to\b|clos|arriv)")
_START_NAME = re.compile(r"(?i)(?<![a-z])(?:start|begin|from|open|depart)")


def read_options(table: Table, notes: Notes, *, comma_separated: bool = False) -> list[Option]:
    columns = [_Column(table, heading, notes) for heading in table.headings]
    typed, starts = [], None
    for column in columns:
        kin = (other.conventions for other in columns if other.family == column.family)
        typed.append(values := column.settle(column.family.intersection(*kin), comma_separated))
        if column.family == {*ORDERS} and _START_NAME.search(column.name):
            starts = values
        elif column.family == {*ORDERS} and _END_NAME.search(column.name):
            column.mark_late_ends(values, starts or values)
    names = [column.name for column in columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*typed, strict=True)]


class _Column:
    def __init__(self, table: Table, heading: Heading, notes: Notes) -> None:
        self.name, self.cells = heading.name, [row.cells[heading.column] for row in table.rows]
        self.family: set[str] = set()  # every convention for the column's kind
        self.conventions: set[str] = set()  # those that can read all its cells
        self._table, self._heading, self._notes = table, heading, notes
        self._readings: Mapping[str, Mapping[str, Json]] = {}  # by cell, then by convention
        self._counts = Counter(filter(None, self.cells))
        self._values: dict[str, Json] = {}  # a cell that gets none is blank

        known = [cell for cell in self._counts if cell.lower() not in PLACEHOLDERS]
        is_text = heading.is_list or heading.is_text or not known or self._is_codes(known)
        if not is_text and (self._booleans(known) or self._quantities(known)):
            return
        if broken := next(filter(FORMULA_ERROR.fullmatch, known), None):
            raise self._refusal(broken, "is a spreadsheet's error; correct or clear the cell")
        if heading.is_list:
            self._values = read_lists(self._counts, self._refusal)
        else:
            self._values = {cell: _PROTECTED.sub(r"\1\2", str(cell)) for cell in self._counts}

    def settle(self, of_the_table: set[str], comma_separated: bool) -> list[Json]:
        """Each cell's value, given the conventions that fit the whole table."""
        conventions = self.conventions & of_the_table or self.conventions
        if comma_separated and conventions == of_the_table == {POINT, COMMA} and self._is_plain():
            conventions = {POINT}
        for cell, readings in self._readings.items():
            self._values[cell], *others = values = set(map(readings.__getitem__, conventions))
            if others:
                ways = " or ".join(sorted(re.sub(r"\.\d{3}$", r"\g<0>0", str(v)) for v in values))
                cause = f"has more than one reading, and no other cell shows which; write {ways}"
                raise self._refusal(cell, cause)
        return list(map(self._values.get, self.cells))

    def mark_late_ends(self, ends: list[Json], starts: list[Json]) -> None:
        """An end past midnight must not pass for an early one."""
        for at, (start, end) in enumerate(zip(map(str, starts), map(str, ends), strict=True)):
            if end == "00:00":
                ends[at] = "24:00"
            elif end < start and end[2:3] == start[2:3] == ":" and len(start + end) <= 16:
                ends[at] = f"{end} next day"
                cause = "is before its start, so it is read as a time on the next day"
                self._notes.remarks.append(self._note("odd_cell", at, cause))

    def _is_plain(self) -> bool:
        """Whether these are numbers as a program writes them, for which 1.250 needs no clue."""
        if self.name in self._notes.units or any(COMMA in cell for cell in self._readings):
            return False
        # Beside 900, it may well be 1250: a program that pads with zeros would write 900.000.
        longest_whole = max((len(cell) for cell in self._readings if POINT not in cell), default=0)
        padded = any(POINT in cell and cell.endswith("0") for cell in self._readings)
        return longest_whole <= (0 if padded else 2)

    def _is_codes(self, cells: list[str]) -> bool:
        """Whether these digits are no quantities. As a number, version 3.10 would be 3.1."""
        dotted = [cell for cell in cells if "." in cell and _VERSION.fullmatch(cell)]
        signs = [cell for cell in dotted if cell.count(".") > 1 and not is_value(cell)]
        if not _MONEY_NAME.search(self.name):  # 3.10 beside 3.9
            majors = {cell[:-1] for cell in dotted if cell[-2] == "."}
            signs += (cell for cell in dotted if cell[-2:] in ("10", "20") and cell[:-2] in majors)
        is_named = dotted and _VERSION_NAME.search(self.name)
        if is_named or (signs and all(map(_VERSION.fullmatch, cells))):
            cause = "is a version, so its column stays text; a sheet must put versions in quotes"
            self._point_out("version", (signs or dotted)[:1], cause)
            return True
        return any(map(_CODE.fullmatch, cells))

    def _booleans(self, cells: list[str]) -> bool:
        found = {cell: BOOLEANS[cell.lower()] for cell in cells if cell.lower() in BOOLEANS}
        if len(found) == len(cells):
            self._values |= found
        # Among other words, NO is Norway and N is north.
        elif self._is_type(found) and {"yes", "true", "false"} & set(map(str.lower, found)):
            cause = "is not yes or no; correct it, add [text] to the column's name, or --transpose"
            raise self._refusal(next(cell for cell in cells if cell not in found), cause)
        return len(found) == len(cells)

    def _quantities(self, cells: list[str]) -> bool:
        """Numbers, or dates and times. An odd cell among them stays as its text."""
        sample = Random(0).choices(list(filter(None, self.cells)), k=500)
        if len(cells) > 500 and not any(read_amount(cell) or read_moment(cell) for cell in sample):
            return False  # a type needs a fifth of the column, which no such sample would miss
        amounts = {cell: amount for cell in cells if (amount := read_amount(cell))}
        others = [cell for cell in cells if cell not in amounts]
        moments = {cell: readings for cell in others if (readings := read_moment(cell))}
        if len(moments) > len(amounts) and self._is_type(moments):
            self.family, self._readings = {*ORDERS}, moments
        elif self._is_type(amounts) and not (others and all(map(_LETTERED_CODE.fullmatch, others))):
            self._read_numbers(amounts)
        if not self._readings:
            return False
        self._narrow()
        self._values = {cell: str(cell) for cell in cells if cell not in self._readings}
        # Among times with an offset, 09:00-05:00 is one too.
        odd = {cell for cell in self._values if type(as_ordered(read_cell(cell))) is not Moment}
        cause = f"is not like {self._example(next(iter(self._readings)))}"
        shown = odd if self._readings is moments else self._values
        self._point_out("odd_cell", shown, cause + ", so it crosses any red line")
        return True

    def _read_numbers(self, amounts: dict[str, Amount]) -> None:
        """Those in the column's unit. A bare 900 among euros is euros, and a bare 0 fits any."""
        currencies = {amount.currency: cell for cell, amount in amounts.items() if amount.currency}
        if len(currencies) > 1:
            first, second, *_ = currencies.values()
            raise self._refusal(second, f"is not in the unit of {self._example(first)}; use one")
        units: dict[str, list[str]] = {}
        for cell, amount in amounts.items():
            if amount.unit or amount.readings.get(POINT) != 0:
                units.setdefault(amount.unit and _PLURAL.sub("", amount.unit), []).append(cell)
        usual, *others = sorted(units.values(), key=self._rows, reverse=True) or [[*amounts]]
        unit, odd = max(amounts[cell].unit for cell in usual), dict.fromkeys(chain(*others))
        if self._rows(odd) >= self._rows(usual) or (unit and any(amounts[c].unit for c in odd)):
            cause = f"is not in the unit of {self._example(usual[0])}, so its column stays text"
            self._point_out("mixed_units", others[0][:1], cause + "; use one unit to compare them")
            return
        self.family = {POINT, COMMA}
        self._readings = {cell: amounts[cell].readings for cell in amounts if cell not in odd}
        is_days = (_DAY_COUNTS[0] <= max(r.values()) < _DAY_COUNTS[1] for r, *_ in amounts.values())
        if shown := " ".join([*currencies, unit]).strip():
            self._notes.units[self.name] = shown
        elif _DATE_NAME.search(self.name) and all(is_days):
            cause = "may be a spreadsheet's count of days; format the column as dates, or rename it"
            raise self._refusal(usual[0], cause)
        marked = {cell for cell in usual if amounts[cell].footnote}
        self._point_out("footnote", marked, "is read without its footnote")

    def _narrow(self) -> None:
        """Keep the conventions that read every cell, or blame a cell outside the commonest."""
        fits = Counter(chain.from_iterable(self._readings.values()))
        self.conventions = {way for way, count in fits.items() if count == len(self._readings)}
        if not self.conventions:
            usual = fits.most_common(1)[0][0]
            ranked = sorted(self._readings, key=lambda cell: len(self._readings[cell]))
            like = next(cell for cell in ranked if usual in self._readings[cell])
            odd = next(cell for cell in ranked if usual not in self._readings[cell])
            raise self._refusal(odd, f"is not written the same way as {self._example(like)}")

    def _is_type(self, fitting: Collection[str]) -> bool:
        """A few numbers among words are words, above all in the column that names the options."""
        share = 0.5 if self._heading is self._table.headings[0] else 0.2
        return self._rows(fitting) > share * self._counts.total()

    def _rows(self, cells: Collection[str]) -> int:
        return sum(map(self._counts.__getitem__, cells))

    def _note(self, kind: Kind, at: int, cause: str) -> Note:
        place = self._table.rows[at].cell(self._heading.column)
        return Note(kind, place, self.name, str(self.cells[at]), cause)

    def _point_out(self, kind: Kind, cells: Collection[str], cause: str) -> None:
        found = (at for at, cell in enumerate(self.cells if cells else ()) if cell in cells)
        self._notes.remarks += (self._note(kind, at, cause) for at in found)

    def _example(self, cell: str) -> str:
        return f"{quote(cell)} in {self._note('odd_cell', self.cells.index(cell), '').place}"

    def _refusal(self, cell: str, cause: str) -> InputError:
        return InputError(str(self._note("odd_cell", self.cells.index(cell), cause)))
