"""What both readers produce, and how a message names a cell."""

from typing import NamedTuple, TypeAlias
from unicodedata import normalize

from parley.files.limits import MAX_COLUMNS, MAX_ROWS, MAX_VALUES
from parley.protocol.errors import LimitError
from parley.protocol.limits import MAX_OPTIONS, require_within

# Tidy text, empty when blank, or a number that a workbook stored as one.
Cell: TypeAlias = str | float

DASHES = frozenset(("-", "--", "\u2013", "\u2014"))
# What people write for a value that they do not have. In a column of text, it is text.
PLACEHOLDERS = DASHES | {"n/a", "na", "n.a.", "nan", "null", "none", "tbd", "tbc", "unknown", "?"}

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


class Row(NamedTuple):
    """A row that holds something. Its number is the one that a spreadsheet or editor shows."""

    number: int
    cells: list[Cell]

    @property
    def filled(self) -> list[Cell]:
        return [cell for cell in self.cells if cell != ""]


def tidy(text: str) -> str:
    """Trim text, and make every run of spaces one plain space. Line breaks stay."""
    text = normalize("NFC", text)  # macOS saves an accent as a character of its own
    if text.isprintable():
        return " ".join(text.split())
    lines = text.translate(_INVISIBLE).strip().splitlines()
    return "\n".join(" ".join(line.split()) for line in lines)


def as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def cell_name(row_number: int, column: int) -> str:
    return f"cell {column_letters(column)}{row_number}"


def require_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise LimitError(f"the rows are past the limit of {MAX_OPTIONS:,} options")


def require_area(rows: int, columns: int) -> None:
    require_within(columns, MAX_COLUMNS, "columns")
    require_within(rows * columns, MAX_VALUES, "cells")
