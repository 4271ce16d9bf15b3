"""Finds the table among a file's rows: below any title, and without its totals and notes.

A row is left out only on evidence that it is no option. A row that could be either is refused.
"""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from parley.files.tables.dates import read_moment
from parley.files.tables.numbers import read_amount
from parley.files.tables.rows import Cell, Row, as_text, cell_name, require_area
from parley.files.tables.totals import without_totals
from parley.files.text import quote
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError
from parley.protocol.limits import MAX_OPTIONS, require_within

_TITLE_ROWS = 30  # how far down a header is looked for
_MARKED = re.compile(r"(?i)(.*?) ?(?:\[ ?(text)? ?\])?")
_NOTE = re.compile(
    r"(?i)[#*]+ |\*\w|// |(?:notes?|sources?|totals?) ?:|(?:generated|exported|printed) "
    r"|end of |page \d|\(?\d+ (?:rows?|records?)\b"
)


class Heading(NamedTuple):
    column: int
    name: str
    is_list: bool
    is_text: bool


class Table(NamedTuple):
    headings: list[Heading]
    rows: list[Row]  # none is shorter than the header


def find_table(rows: list[Row]) -> Table:
    if not rows:
        raise InputError("there are no options: the table is empty")
    start = _header_position(rows)
    header = rows[start]
    require_area(len(rows) - start, len(_trimmed(header)))
    headings = _read_headings(header)
    body = _without_notes(header, rows[start + 1 :])
    _fit_to_header(header, body)
    if not headings[0].is_text:
        body = without_totals(body)
    _require_names(header, body)
    if not body:
        raise InputError(f"there are no options below the header in row {header.number}")
    require_within(len(body), MAX_OPTIONS, "options")
    return Table(headings, body)


def _is_value(cell: Cell) -> bool:
    return bool(read_amount(cell) or read_moment(as_text(cell)))


def _has_values(row: Row) -> bool:
    return any(map(_is_value, row.filled))


def _trimmed(row: Row) -> list[Cell]:
    return row.cells[: max(at for at, cell in enumerate(row.cells) if cell != "") + 1]


def _is_spaced(rows: list[Row]) -> bool:
    """Whether an empty row follows every row, so that none sets anything apart."""
    return all(row.number > above.number + 1 for above, row in pairwise(rows))


def _header_position(rows: list[Row]) -> int:
    """The first row as wide as the table, if what stands above it looks like a title."""
    sample = rows[: _TITLE_ROWS * 3]
    start = 0
    while start < min(_TITLE_ROWS, len(sample) - 1) and _is_preamble(*sample[start : start + 2]):
        start += 1
    widths = [len(row.filled) for row in sample]
    # The usual width is that of most cells, so that a short table outweighs a long title.
    counts = Counter(widths[start:])
    usual = max(counts, key=lambda width: (counts[width] * width, width))
    if max(counts) == 1:
        _require_no_title(sample[start:])
    position = next(at for at in range(start, len(sample)) if widths[at] >= usual)
    if position == start:
        return start
    above, row = sample[position - 1 : position + 1]
    over_values = not _has_values(row) and any(map(_has_values, sample[position + 1 :][:3]))
    if over_values or (row.number > above.number + 1 and not _is_spaced(sample)):
        return position
    # With no such sign, only a plain title is passed over: anything else may be the header.
    left = row.cells.index(row.filled[0])
    others = (
        at
        for at in range(start, position)
        if sample[at].cells[left : left + 1] != sample[at].filled
    )
    return next(others, position)


def _is_preamble(row: Row, below: Row) -> bool:
    """Whether it is a comment, or one of an export's details such as `Date:, 2027-03-16`."""
    first, *others = map(as_text, row.filled)
    if _NOTE.match(first) and not others:
        return True
    if first.endswith(":") and len(others) == 1 and not others[0].endswith(":"):
        return True
    return bool(_NOTE.match(first)) and row.number + 1 < below.number and not _has_values(below)


def _require_no_title(rows: list[Row]) -> None:
    """Above a single column of words, a title looks just like the header."""
    if rows[2:] and _is_spaced(rows[:2]) and not _is_spaced(rows) and not _has_values(rows[1]):
        raise InputError(
            f"row {rows[0].number}: {quote(as_text(rows[0].filled[0]))} could be a title or the"
            ' header; remove the empty row below it, or start a title with "# "'
        )


def _read_headings(header: Row) -> list[Heading]:
    headings: dict[str, Heading] = {}
    for index, cell in enumerate(header.cells):
        if cell == "":
            continue
        where, text = cell_name(header.number, index), " ".join(as_text(cell).split())
        marked = _MARKED.fullmatch(text)
        if _is_value(cell) or not marked or not marked[1]:
            raise InputError(
                f"{where}: expected a column's name, got {quote(text)};"
                " the table needs a header row that names every column in words"
            )
        name, is_text = marked[1], bool(marked[2])
        if fold(name) in headings:
            other = cell_name(header.number, headings[fold(name)].column)
            raise InputError(f"{where}: the column {quote(name)} is repeated from {other}")
        headings[fold(name)] = Heading(index, name, name != text and not is_text, is_text)
    return list(headings.values())


def _without_notes(header: Row, rows: list[Row]) -> list[Row]:
    """Leave out remarks, and the header where pasting or paging has repeated it."""
    wide = len(header.filled) > 1
    last_full = next((row.number for row in reversed(rows) if len(row.filled) > 1), 0)
    spaced = len(rows) > 2 and _is_spaced([header, *rows])
    kept, in_footer = [], False
    for above, row in pairwise([header, *rows]):
        if row.cells == header.cells:
            continue
        if wide and len(row.cells) - row.cells.count("") == 1:
            text, below_all = as_text(row.filled[0]), row.number > last_full
            set_apart = row.number > above.number + 1 and not spaced
            in_footer = in_footer or (below_all and set_apart and text.count(" ") >= 3)
            if in_footer or _NOTE.match(text):
                continue
            if set_apart or len(row.cells) == 1:
                raise InputError(
                    f"row {row.number}: {quote(text)} could be an option or a remark;"
                    ' fill in its other cells, or start it with "# "'
                )
        kept.append(row)
    return kept


def _fit_to_header(header: Row, rows: list[Row]) -> None:
    width = len(header.cells)
    uneven = len({len(row.cells) for row in rows}) > 1
    needed = len(_trimmed(header))
    for row in rows:
        if len(row.cells) > width and (uneven or any(row.cells[width:])):
            raise InputError(
                f"row {row.number}: {len(row.cells)} cells, but the header in row {header.number}"
                f" has {width}; name every column, and put quotes around a cell that holds the"
                " separator"
            )
        if len(row.cells) < needed:
            row.cells.extend([""] * (needed - len(row.cells)))


def _require_names(header: Row, rows: list[Row]) -> None:
    unnamed = [index for index, cell in enumerate(header.cells) if cell == ""]
    if unnamed[:1] == [0] and _numbers_the_rows(rows):
        del unnamed[0]
    if not unnamed:
        return
    for row in rows:
        for index in unnamed:
            if index >= len(row.cells):
                break
            if row.cells[index] != "":
                raise InputError(
                    f"{cell_name(row.number, index)}: {quote(as_text(row.cells[index]))} is in a"
                    f" column with no name; give it one in {cell_name(header.number, index)}"
                )


def _numbers_the_rows(rows: list[Row]) -> bool:
    """Whether the first column is the index that pandas and R write."""
    return any(
        all(as_text(row.cells[0]) == str(number) for number, row in enumerate(rows, start))
        for start in (0, 1)
    )
