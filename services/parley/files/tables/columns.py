"""Types each column as a whole: booleans, numbers, dates and times, lists, or else text.

A number or a date can have a reading under each of several conventions. The column's other cells
narrow those down, then the table's other columns. If two readings remain, the table is refused.
"""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from parley.files.tables.dates import ORDERS, read_moment
from parley.files.tables.layout import Heading, Table
from parley.files.tables.lists import split_items, type_items
from parley.files.tables.numbers import COMMA, POINT, Amount, read_amount
from parley.files.tables.rows import PLACEHOLDERS, Cell, as_text, cell_name
from parley.files.text import quote
from parley.protocol.choice.cells import Moment, as_ordered, read_cell
from parley.protocol.choice.options import Option
from parley.protocol.choice.values import Json
from parley.protocol.errors import InputError

Readings: TypeAlias = Mapping[str, Json]  # by convention

_TRUE = ("true", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "vero", "waar")
_FALSE = ("false", "no", "n", "falsch", "nein", "faux", "non", "falso", "onwaar", "nee")
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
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
_KEEP_TEXT = "or add [text] to the column's name to keep it all as text"


def read_options(table: Table, *, comma_separated: bool = False) -> list[Option]:
    columns = [_Column(table, heading) for heading in table.headings]
    typed = []
    for column in columns:
        kin = (other.conventions for other in columns if other.family == column.family)
        values = column.settle(column.family.intersection(*kin), comma_separated)
        typed.append(map(values.__getitem__, column.cells))
    names = [heading.name for heading in table.headings]
    return [dict(zip(names, row, strict=True)) for row in zip(*typed, strict=True)]


class _Column:
    def __init__(self, table: Table, heading: Heading) -> None:
        self.cells = [row.cells[heading.column] for row in table.rows]
        self.family: set[str] = set()  # every convention for the column's kind
        self.conventions: set[str] = set()  # those that can read all its cells
        self._table, self._heading = table, heading
        self._values: dict[Cell, Json] = {"": None}
        self._readings: Mapping[Cell, Readings] = {}
        self._has_currency = False

        distinct = [cell for cell in dict.fromkeys(self.cells) if cell != ""]
        texts = [cell for cell in distinct if isinstance(cell, str)]
        if broken := next(filter(FORMULA_ERROR.fullmatch, texts), None):
            raise self._refusal(broken, "is a spreadsheet's error; correct or clear the cell")
        if heading.is_list:
            self._read_lists(distinct)
            return
        known = [cell for cell in distinct if as_text(cell).lower() not in PLACEHOLDERS]
        is_text = heading.is_text or not known or any(map(_CODE.fullmatch, texts))
        if not is_text and (self._booleans(known) or self._numbers(known) or self._moments(known)):
            self._values = dict.fromkeys(distinct) | self._values
        else:
            self._values |= {cell: _unprotected(as_text(cell)) for cell in distinct}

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
        if self._has_currency or any(COMMA in text for text in texts):
            return False
        # Beside 900, it may well be 1250: a program that pads with zeros would write 900.000.
        whole = [text for text in texts if POINT not in text]
        padded = any(POINT in text and text.endswith("0") for text in texts)
        return not whole or not (padded or any(len(text) > 2 for text in whole))

    def _booleans(self, cells: list[Cell]) -> bool:
        words = {cell: as_text(cell).lower() for cell in cells}
        found = [cell for cell, word in words.items() if word in _BOOLEANS]
        if len(found) < len(cells):
            # Among other words, NO is Norway and N is north.
            if any(words[cell] in ("yes", "true", "false") for cell in found):
                self._refuse_if_mixed(cells, found, "yes or no")
            return False
        self._values |= {cell: _BOOLEANS[word] for cell, word in words.items()}
        return True

    def _numbers(self, cells: list[Cell]) -> bool:
        amounts = {cell: amount for cell in cells if (amount := read_amount(cell))}
        if len(amounts) < len(cells):
            others = (as_text(cell) for cell in cells if cell not in amounts)
            if not all(map(_LETTERED_CODE.fullmatch, others)):
                self._refuse_if_mixed(cells, amounts, "a number")
            return False
        self._require_one_unit(amounts)
        if _DATE_NAME.search(self._heading.name) and all(map(_is_day_count, amounts.values())):
            cause = "may be a spreadsheet's count of days; format the column as dates, or rename it"
            raise self._refusal(cells[0], cause)
        self._narrow({POINT, COMMA}, {cell: amount.readings for cell, amount in amounts.items()})
        return True

    def _require_one_unit(self, amounts: Mapping[Cell, Amount]) -> None:
        examples: dict[str, Cell] = {}
        for cell, amount in amounts.items():
            if amount.unit or amount.readings.get(POINT) != 0:
                examples.setdefault(amount.unit, cell)
        if "%" not in examples:  # a bare 900 among euros is euros; a bare 15 may not be 15%
            examples.pop("", None)
            self._has_currency = bool(examples)
        if len(examples) > 1:
            first, second, *_ = examples.values()
            raise self._refusal(second, f"is not in the unit of {self._example(first)}; use one")

    def _moments(self, cells: list[Cell]) -> bool:
        moments = {cell: readings for cell in cells if (readings := read_moment(as_text(cell)))}
        if len(moments) < len(cells):
            # Among times with an offset, 09:00-05:00 is one too. They all stay as written.
            ordered = (as_ordered(read_cell(as_text(cell))) for cell in cells)
            kinds = {cell.kind if isinstance(cell, Moment) else None for cell in ordered}
            if None in kinds or len(kinds) > 1:
                self._refuse_if_mixed(cells, moments, "a date or time")
            return False
        self._narrow(set(ORDERS), moments)
        return True

    def _narrow(self, family: set[str], readings: Mapping[Cell, Readings]) -> None:
        self.family, self.conventions, self._readings = family, family, readings
        witness: Cell = ""
        for cell, possible in readings.items():
            if self.conventions <= possible.keys():
                continue
            self.conventions = self.conventions & possible.keys()
            if not self.conventions:
                cause = f"is not written the same way as {self._example(witness)}; use one way"
                raise self._refusal(cell, cause)
            witness = cell

    def _refuse_if_mixed(self, cells: list[Cell], fitting: Iterable[Cell], kind: str) -> None:
        """A few numbers among names are names. A few words among numbers are a mistake."""
        fits = dict.fromkeys(fitting)
        if not fits:
            return
        fitting_rows = sum(cell in fits for cell in self.cells)
        share = fitting_rows / (len(self.cells) - self.cells.count(""))
        is_first = self._heading is self._table.headings[0]  # the column that names the options
        if share > (0.5 if is_first else 0.2):
            odd = next(cell for cell in cells if cell not in fits)
            like = self._example(next(iter(fits)))
            raise self._refusal(
                odd, f"is not {kind} like {like}; correct or clear it, {_KEEP_TEXT}"
            )

    def _read_lists(self, cells: list[Cell]) -> None:
        lists = {}
        for cell in cells:
            try:
                lists[cell] = split_items(as_text(cell))
            except InputError as error:
                raise self._refusal(cell, str(error)) from None
        self._values |= type_items(lists)

    def _name(self, cell: Cell) -> str:
        return cell_name(self._table.rows[self.cells.index(cell)].number, self._heading.column)

    def _example(self, cell: Cell) -> str:
        return f"{quote(as_text(cell))} in {self._name(cell)}"

    def _refusal(self, cell: Cell, cause: str) -> InputError:
        where = f"{self._name(cell)} (column {quote(self._heading.name)})"
        return InputError(f"{where}: {quote(as_text(cell))} {cause}")


def _is_day_count(amount: Amount) -> bool:
    """Whether it is a date from 2000 to 2049 that has lost its format."""
    return not amount.unit and any(36_526 <= days < 54_789 for days in amount.readings.values())


def _unmistakably(value: Json) -> str:
    text = str(value)
    return text + "0" if re.search(r"\.\d{3}$", text) else text


def _unprotected(text: str) -> str:
    protected = _PROTECTED.fullmatch(text)
    return protected[1] or protected[2] if protected else text
