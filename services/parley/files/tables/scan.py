"""One pass over a worksheet's XML, for what the workbook reader would hide or choke on.

The reader allocates the whole rectangle around the cells and copies a shared text into each cell
that uses it, so both are measured first. It also gives a formula that was never calculated as a
blank, the code 007 as 7, and a hidden cell like any other.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from xml.parsers import expat

from parley.files import limits
from parley.files.tables.rows import cell_name, require_rows
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MIB, require_within

_TRUE = ("1", "true")


def _require_few_elements(xml: bytes, limit: int) -> None:
    require_within(xml.count(b"<") - xml.count(b"</"), limit, "XML elements")


class WorksheetScan:
    def __init__(self, xml: bytes, texts: bytes, padding: Mapping[str, int]) -> None:
        """`texts` is the shared texts' XML; `padding`, the digits that a style pads a number to."""
        _require_few_elements(texts, limits.MAX_VALUES)
        self._text_sizes = [len(entry) for entry in re.split(rb"<(?:\w+:)?si\b", texts)[1:]]
        self.padded: dict[tuple[int, int], int] = {}  # by row and column, from 0
        self._padding = padding
        self._row = self._column = -1
        self._cell: Mapping[str, str] = {}
        self.height = self.width = self._text_bytes = self._depth = self._cell_depth = 0
        self._hidden_columns: set[int] = set()
        self._hidden_row = self._uncalculated = self._in_value = False

        require_rows(xml.count(b"</row>"))
        _require_few_elements(xml, 2 * limits.MAX_VALUES)
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        parser.EndElementHandler = self._end
        parser.Parse(xml, True)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.MAX_NESTING:
            raise LimitError(limits.TOO_DEEP)
        if ":" in name:
            name = name.rpartition(":")[2]
        self._in_value = name == "v"
        if name == "c":
            self._cell, self._cell_depth = attributes, self._depth
            if reference := attributes.get("r"):
                letters = reference.rstrip("0123456789")
                self._row, self._column = int(reference[len(letters) :]) - 1, _column(letters)
            else:
                self._column += 1
        elif name == "is":
            self._value("")
        elif name == "f":  # one whose result is text may rightly have none
            self._uncalculated = self._cell_depth > 0 and self._cell.get("t") != "str"
        elif name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
            self._hidden_row = attributes.get("hidden") in _TRUE
        elif name == "col" and attributes.get("hidden") in _TRUE:
            last = min(int(attributes["max"]), limits.MAX_COLUMNS)
            self._hidden_columns.update(range(max(int(attributes["min"]), 1) - 1, last))

    def _end(self, _name: str) -> None:
        if self._depth == self._cell_depth:
            if self._uncalculated:
                remedy = "open the workbook in a spreadsheet program and save it"
                raise InputError(f"{self._here()}: the formula has no saved result; {remedy}")
            self._cell_depth = 0
        self._depth -= 1

    def _text(self, text: str) -> None:
        if self._in_value and not text.isspace():
            self._in_value = False
            self._value(text)

    def _value(self, text: str) -> None:
        self._uncalculated = False
        if self._row >= self.height or self._column >= self.width:
            self._extend()
        if self._hidden_row or self._column in self._hidden_columns:
            remedy = "unhide or delete its row or column"
            raise InputError(f"{self._here()} is hidden, but every party would see it; {remedy}")
        if self._cell.get("t") == "s" and text:
            self._text_bytes += self._text_sizes[int(text)]
            if self._text_bytes > limits.MAX_UNPACKED_BYTES:
                limit = limits.MAX_UNPACKED_BYTES // MIB
                raise LimitError(f"the cells' text is past the limit of {limit} MiB")
        elif self._padding and (digits := self._padding.get(self._cell.get("s", ""))):
            self.padded[self._row, self._column] = digits

    def _extend(self) -> None:
        if self._row >= limits.MAX_LINES or min(self._row, self._column) < 0:
            raise InputError("a cell lies outside the worksheet")
        self.height, self.width = max(self.height, self._row + 1), max(self.width, self._column + 1)
        if self.width > limits.MAX_COLUMNS or self.height * self.width > limits.MAX_VALUES:
            raise LimitError(
                f"{self._here()} takes the table past the limit of {limits.MAX_COLUMNS:,} columns"
                f" or {limits.MAX_VALUES:,} cells, empty ones included; clear what lies outside it"
            )

    def _here(self) -> str:
        return cell_name(self._row + 1, self._column)


@lru_cache(maxsize=limits.MAX_COLUMNS)
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(letters)
    return sum((int(letter, 36) - 9) * 26**place for place, letter in enumerate(letters[::-1])) - 1
