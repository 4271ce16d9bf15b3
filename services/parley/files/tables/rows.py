"""What both readers produce, and how a message names a cell."""

from typing import NamedTuple
from unicodedata import normalize

from parley.files.limits import MAX_ROWS
from parley.files.notes import Kind, Note
from parley.files.text import quote
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MAX_OPTIONS

DASHES = frozenset(("-", "--", "\u2013", "\u2014"))
# What people write for a value that they do not have. In a column of text, it is text.
PLACEHOLDERS = DASHES | {"n/a", "na", "n.a.", "nan", "null", "none", "tbd", "tbc", "unknown", "?"}

_TRUE = ("true", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "vero", "waar")
_FALSE = ("false", "no", "n", "falsch", "nein", "faux", "non", "falso", "onwaar", "nee")
BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


class Stored(str):
    """A number that a workbook stored as one, and which so has one reading."""


class Row(NamedTuple):
    """A row that holds something. Its number is the one that a spreadsheet shows."""

    number: int
    cells: list[str]  # tidy, and empty when blank
    lines: tuple[int, ...] = ()  # if this is a column of the file, the row of each cell

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))

    @property
    def left(self) -> int:
        return self.cells.index(self.filled[0])

    def cell(self, at: int) -> str:
        return cell_name(*((self.lines[at], self.number - 1) if self.lines else (self.number, at)))

    def name(self) -> str:
        return f"column {column_letters(self.number - 1)}" if self.lines else f"row {self.number}"

    def note(self, kind: Kind, reason: str) -> Note:
        return Note(kind, self.name(), None, str(self.filled[0]), reason)

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.cell(self.left)}: {quote(self.filled[0])} {reason}")


class Heading(NamedTuple):
    column: int
    name: str
    is_list: bool
    is_text: bool


class Table(NamedTuple):
    headings: list[Heading]
    rows: list[Row]  # none is shorter than the header


def tidy(text: str) -> str:
    """Trim text, and make every run of spaces one plain space. Line breaks stay."""
    text = normalize("NFC", text)  # macOS saves an accent as a character of its own
    if text.isprintable():
        return " ".join(text.split())
    lines = text.translate(_INVISIBLE).strip().splitlines()
    return "\n".join(" ".join(line.split()) for line in lines)


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def cell_name(row_number: int, column: int) -> str:
    return f"cell {column_letters(column)}{row_number}"


def require_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise LimitError(f"the rows are past the limit of {MAX_OPTIONS:,} options")
