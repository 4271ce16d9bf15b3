"""A row unlike the rest is left out if it is no option, refused if it may be none, or noted."""

import re
from itertools import pairwise, takewhile
from math import isclose

from parley.files.notes import Notes
from parley.files.tables.numbers import is_value, read_amount
from parley.files.tables.rows import BOOLEANS, PLACEHOLDERS, Row, Table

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
    total = rows[-1] if not vouched and len(rows) > 1 and _adds_up(rows[-1], rows[:-1]) else None
    if total and (_is_summary(total, label) or all(map(read_amount, total.filled))):
        notes.remarks.append(rows.pop().note("left_out", "is the total of the rows above"))
    usual = _Usual(table, rows, apart)
    for row in rows:
        could_be, is_unlike = usual.compare(row, row.number in apart)
        is_summary = _is_summary(row, label) and (row is rows[-1] or _TOTAL.search(row.filled[0]))
        if is_summary or (row is total and any(map(_TOTAL.search, row.cells))):
            could_be = "a summary of other rows"
        if could_be and not vouched:
            remedy = f"delete it, or keep it by adding [text] to the name in {header.cell(label)}"
            raise row.refusal(f"could be an option or {could_be}; {remedy}")
        if is_unlike or row is total or row.number in apart:
            how = "does not look like" if is_unlike or row is total else "is set apart from"
            notes.remarks.append(row.note("odd_row", f"{how} the rest, but is read as an option"))
    return rows


def _without_remarks(header: Row, rows: list[Row], notes: Notes) -> tuple[list[Row], set[int]]:
    """The rows to keep, and the numbers of those that follow a gap."""
    step = min((row.number - above.number for above, row in pairwise([header, *rows])), default=1)
    last_full = next((row.number for row in reversed(rows) if len(row.filled) > 1), 0)
    kept, apart, gap, footer, wide = [], set[int](), False, False, len(header.filled) > 1
    for above, row in pairwise([header, *rows]):
        gap = gap or (row.number - above.number > step and above is not header)
        lone = row.filled[0] if wide and row.cells.count("") == len(row.cells) - 1 else ""
        footer = footer or (gap and row.number > last_full and lone.count(" ") >= 3)
        if row.cells == header.cells or footer or (lone and REMARK.match(lone)):
            notes.remarks.append(row.note("left_out", "is a heading or a remark"))
        else:
            kept.append(row)
            apart.update([row.number] if gap else ())
            gap = False
    return kept, apart


class _Usual:
    """Which columns the first rows fill, and which of them hold values and not words."""

    def __init__(self, table: Table, rows: list[Row], apart: set[int]) -> None:
        self._label, self._width = table.headings[0].column, len(table.headings)
        first = takewhile(lambda row: row.number not in apart, rows[:_SAMPLE])
        block = [row for row in first if len(row.filled) > 1]
        self._filled, self._words, self._names = [], {}, []
        for column, name, *_ in table.headings:
            cells = [row.cells[column] for row in block if row.cells[column] != ""]
            is_ticks = cells and {*map(str.lower, cells)} <= {name.lower(), *_NO_WORDS}
            if len(name) > 1 and not is_ticks:
                weight = 2 if column == self._label or any(map(is_value, cells)) else 1
                self._names.append((column, name.lower(), weight))
            if len(cells) * 2 > len(block) and set(cells) - {*"xX*✓✔•"}:  # no tick may mean no
                self._filled.append(column)
            if column != self._label and 0 < len(cells) >= 2 * sum(map(_is_word, cells)):
                self._words[column] = set(filter(_is_word, {row.cells[column] for row in rows}))
        self._odd = {""}.union(*self._words.values())
        made_up = sum(bool(_MADE_UP_NAME.fullmatch(name)) for _, name, *_ in table.headings)
        self._is_named = any(row.cells[self._label] for row in rows[:2])
        self._first, self._is_made_up = rows[:1], made_up * 2 >= self._width
        self._in_capitals = all(row.filled[0].isupper() for row in block)

    def compare(self, row: Row, is_apart: bool) -> tuple[str | None, bool]:
        """What else the row could be, and whether it differs from the rest."""
        echoes = sum([weight for at, name, weight in self._names if row.cells[at].lower() == name])
        is_real = self._is_made_up and row in self._first and all(map(_is_word, row.filled))
        if is_real or echoes > 1:  # a column's name among words may be chance
            return "a second header", True
        if self._odd.isdisjoint(row.cells) or self._width == 1:
            return None, False
        words = [row.cells[at] for at, odd in self._words.items() if row.cells[at] in odd]
        faults = len(words) + sum(not row.cells[at] for at in self._filled)
        no_values = self._words and all(row.cells[at] in self._odd for at in self._words)
        is_lone, is_unnamed = len({*row.filled}) == 1, self._is_named and not row.cells[self._label]
        if len(words) == len(self._words) and len(set(words)) > 1:
            return "a second header (if the options are columns, use --transpose)", True
        stands_out = is_apart or words or (row.filled[0].isupper() and not self._in_capitals)
        if is_lone and (stands_out or (self._width > 2 and (faults or row in self._first))):
            return "a heading or a unit", True
        few = 1 if is_apart and self._width <= 3 else 2
        if (is_apart or is_unnamed) and (faults >= few or no_values):
            return "part of another table or of the header", True
        return None, is_lone or is_unnamed or faults * 2 >= self._width


def _is_word(cell: str) -> bool:
    return bool(_LETTER_FIRST.match(cell)) and cell.lower() not in _NO_WORDS and not is_value(cell)


def _is_summary(row: Row, label: int) -> bool:
    """Whether it holds a label such as Total, and otherwise only numbers."""
    named = _SUMMARY.fullmatch(row.cells[label] or row.filled[0])
    return bool(named) and all(map(read_amount, row.filled[1:]))


def _adds_up(last: Row, above: list[Row]) -> bool:
    """Total is also a company, so the sums must bear out the word, or the lack of a label."""
    numbers = (all(map(read_amount, row.filled)) for row in (last, *above))
    is_unlabelled = (is_bare := next(numbers)) and len(above) > 1 and not any(numbers)
    is_likely = is_unlabelled or _is_summary(last, 0) or any(map(_TOTAL.search, last.cells))
    cells = last.cells if is_likely or (len(above) < _SAMPLE and not is_bare) else []
    for at, claimed in enumerate(map(read_amount, cells)):
        for mark, stated in claimed.readings.items() if claimed else ():
            parts = (read_amount(row.cells[at]) for row in above if at < len(row.cells))
            found = [number for part in parts if part and (number := part.readings.get(mark))]
            if (is_likely or found[2:]) and stated and isclose(sum(found), stated, abs_tol=0.011):
                return True
    return False
