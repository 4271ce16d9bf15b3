"""A row that does not look like the rest is never an option in silence.

It is left out on evidence that it is no option, and refused if it could be either. One that is
only emptier than the rest is kept, with a note.
"""

import re
from itertools import pairwise, takewhile
from math import isclose

from parley.files.notes import Notes
from parley.files.tables.numbers import is_value, read_amount
from parley.files.tables.rows import BOOLEANS, PLACEHOLDERS, Cell, Row, Table, as_text

REMARK = re.compile(
    r"(?i)[#*]+ |[*†‡]+ ?\w|// |(?:notes?|sources?|totals?) ?:|(?:generated|exported|printed) "
    r"|end of |page \d|\(?\d+ (?:rows?|records?)\b|.*:$"
)
_SUMMARY = re.compile(
    r"(?i)(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe)?|totale|totaal|suma|somme"
    r"|average|avg|mean)(?: ?\(.*\))? ?:?"
)
_TOTAL = re.compile(r"(?i)totals?\b")
_MADE_UP_NAME = re.compile(r"(?i)(?:col|column|colonne|spalte|field|unnamed:|v|var)[ _]?\d+")
_LETTER_FIRST = re.compile(r"[(\[]?[^\W\d]")
_NO_WORDS = PLACEHOLDERS | BOOLEANS.keys() | {"x"}
_SAMPLE = 200  # the rows that show what is usual


def option_rows(table: Table, header: Row, notes: Notes) -> list[Row]:
    """`[text]` after the first column's name says that a doubtful row is an option."""
    rows, apart = _without_remarks(header, table.rows, notes)
    label, vouched = table.headings[0].column, table.headings[0].is_text
    if not vouched and _is_total(rows):
        notes.remarks.append(rows.pop().note("left_out", "is the total of the rows above"))
    usual = _Usual(table, rows, apart)
    for row in rows:
        could_be = usual.could_be(row, row.number in apart)
        if _is_summary(row, label) and (row is rows[-1] or _TOTAL.search(as_text(row.filled[0]))):
            could_be = "a summary of other rows"
        if could_be and not vouched:
            raise row.refusal(
                f"could be an option or {could_be}; delete it, or keep it by adding [text] to the"
                f" name in {header.cell(label)}"
            )
        if row.number in apart or usual.is_unlike(row):
            how = "is set apart from" if row.number in apart else "does not look like"
            notes.remarks.append(row.note("odd_row", f"{how} the rest, but is read as an option"))
    return rows


def _without_remarks(header: Row, rows: list[Row], notes: Notes) -> tuple[list[Row], set[int]]:
    """The rows to keep, and the numbers of those that follow a gap."""
    pairs = list(pairwise([header, *rows]))
    step = min((row.number - above.number for above, row in pairs), default=1)
    last_full = next((row.number for row in reversed(rows) if len(row.filled) > 1), 0)
    kept, apart, gap, footer, wide = [], set(), False, False, len(header.filled) > 1
    for above, row in pairs:
        gap = gap or (row.number - above.number > step and above is not header)
        lone = as_text(row.filled[0]) if wide and row.is_lone else ""
        footer = footer or (gap and row.number > last_full and lone.count(" ") >= 3)
        if row.cells == header.cells or footer or (lone and REMARK.match(lone)):
            notes.remarks.append(row.note("left_out", "is a heading or a remark"))
            continue
        kept.append(row)
        if gap:
            apart.add(row.number)
        gap = False
    return kept, apart


class _Usual:
    """Which columns the first rows fill, and which of them hold values and not words."""

    def __init__(self, table: Table, rows: list[Row], apart: set[int]) -> None:
        self._label, self._width = table.headings[0], len(table.headings)
        block = list(takewhile(lambda row: row.number not in apart, rows[:_SAMPLE]))
        block = [row for row in block if not row.is_lone]
        self._filled, self._words = [], {}
        for column, *_ in table.headings:
            cells = [row.cells[column] for row in block if row.cells[column] != ""]
            if len(cells) * 2 > len(block) and set(cells) - {*"xX*✓✔•"}:  # no tick may mean no
                self._filled.append(column)
            if (
                cells
                and column != self._label.column
                and sum(map(_is_word, cells)) <= len(cells) / 2
            ):
                self._words[column] = set(filter(_is_word, {row.cells[column] for row in rows}))
        self._odd = {""}.union(*self._words.values())
        made_up = sum(bool(_MADE_UP_NAME.fullmatch(name)) for _, name, *_ in table.headings)
        self._real_header = rows[0] if rows and made_up * 2 >= self._width else None

    def could_be(self, row: Row, is_apart: bool) -> str | None:
        label = row.cells[self._label.column]
        if row is self._real_header and all(map(_is_word, row.filled)):
            return "the real header"
        if as_text(label).lower() == self._label.name.lower() and len(self._label.name) > 1:
            return "a second header"
        if self._odd.isdisjoint(row.cells) or self._width == 1:
            return None
        blanks, words = self._differences(row)
        if len(words) == len(self._words) and len(set(words)) > 1:
            return "a second header (if the options are columns, use --transpose)"
        if len(set(row.filled)) == 1 and (is_apart or words or (blanks and self._width > 2)):
            return "a heading"
        if (is_apart or label == "") and (blanks + len(words) > 1 or self._is_valueless(row)):
            return "part of another table or of the header"
        return None

    def is_unlike(self, row: Row) -> bool:
        if self._odd.isdisjoint(row.cells) or self._width == 1:
            return False
        blanks, words = self._differences(row)
        unnamed = row.cells[self._label.column] == ""
        return unnamed or row.is_lone or (blanks + len(words)) * 2 >= self._width

    def _differences(self, row: Row) -> tuple[int, list[Cell]]:
        words = [row.cells[at] for at, odd in self._words.items() if row.cells[at] in odd]
        return sum(row.cells[at] == "" for at in self._filled), words

    def _is_valueless(self, row: Row) -> bool:
        return bool(self._words) and all(row.cells[at] in self._odd for at in self._words)


def _is_word(cell: Cell) -> bool:
    text = as_text(cell)
    return bool(_LETTER_FIRST.match(text)) and text.lower() not in _NO_WORDS and not is_value(text)


def _is_summary(row: Row, label: int) -> bool:
    """Whether it holds a label such as Total, and otherwise only numbers."""
    named = _SUMMARY.fullmatch(as_text(row.cells[label] or row.filled[0]))
    return bool(named) and all(map(read_amount, row.filled[1:]))


def _is_total(rows: list[Row]) -> bool:
    """Whether the last row is one. Total is also a company, so the sums must bear it out."""
    if len(rows) < 2:
        return False
    *above, last = rows
    numeric = (all(map(read_amount, row.filled)) for row in reversed(rows))
    bare = _is_summary(last, 0) or (next(numeric) and len(above) > 1 and not any(numeric))
    if not bare and not any(_TOTAL.search(as_text(cell)) for cell in last.cells):
        return False
    for index, claimed in enumerate(map(read_amount, last.cells)):
        parts = [read_amount(row.cells[index]) for row in above] if claimed else []
        for mark, stated in claimed.readings.items() if claimed else ():
            found = sum(part.readings.get(mark, 0) for part in parts if part)
            if found and isclose(found, stated, abs_tol=0.011):
                if not bare:
                    raise last.refusal("could be an option or a summary of other rows; delete it")
                return True
    return False
