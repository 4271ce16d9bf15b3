"""How a table is to be read, and how it was: its units, and all that its author should look at."""

from collections import defaultdict
from typing import Literal, TypeAlias

from msgspec import Struct

from parley.files.text import quote

Kind: TypeAlias = Literal["left_out", "odd_row", "odd_cell", "footnote", "mixed_units", "version"]

_SHOWN = 3


class Note(Struct, frozen=True):
    kind: Kind
    place: str  # "cell B3" or "row 3", as in the file; a transposed row is "column C"
    column: str | None  # the attribute, for a note on a cell
    text: str  # what stands there
    reason: str

    def __str__(self) -> str:
        column = "" if self.column is None else f" (column {quote(self.column)})"
        return f"{self.place}{column}: {quote(self.text)} {self.reason}"


class Notes(Struct):
    units: dict[str, str] = {}  # by attribute
    remarks: list[Note] = []

    def left_out(self) -> list[str]:
        return _lines([note for note in self.remarks if note.kind == "left_out"])

    def has_doubts(self) -> bool:
        """Whether something that is read as an option may be none."""
        return any(note.kind in ("odd_row", "odd_cell") for note in self.remarks)

    def warnings(self) -> list[str]:
        """A few lines for each column and kind of note, however long the table is."""
        groups = defaultdict(list)
        for note in self.remarks:
            if note.kind != "left_out":
                groups[note.kind, note.column].append(note)
        return [line for group in groups.values() for line in _lines(group)]


class TableReading(Struct, frozen=True):
    notes: Notes  # filled in by the reader, and never sent
    encoding: str | None
    transpose: bool
    worksheet: str | None


def _lines(notes: list[Note]) -> list[str]:
    lines = list(map(str, notes[:_SHOWN]))
    if rest := notes[_SHOWN:]:
        lines[-1] += f"; likewise {len(rest):,} more, from {rest[0].place}"
    return lines
