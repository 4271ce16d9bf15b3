"""Finds the header among a file's rows, below any title, and fits the other rows to it."""

import re
from collections import Counter
from itertools import pairwise, takewhile, zip_longest
from operator import itemgetter

from parley.files.limits import MAX_COLUMNS, MAX_VALUES
from parley.files.notes import Notes
from parley.files.tables.numbers import is_value
from parley.files.tables.odd_rows import REMARK, option_rows
from parley.files.tables.rows import Heading, Row, Table
from parley.files.text import quote
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError
from parley.protocol.limits import MAX_OPTIONS, require_within

_TITLE_ROWS = 30  # how far down a header is looked for
_ANSWERS = ("yes", "Yes", "YES", "no", "TRUE", "FALSE")  # No is also a number's heading
_MARKED = re.compile(r"(?i)(.*?) ?(?:\[ ?(text)? ?\])?")


def find_table(rows: list[Row], transpose: bool, notes: Notes) -> Table:
    if not rows:
        raise InputError("there are no options: the table is empty")
    start = 0 if transpose else _header_position(rows)
    notes.remarks += (row.note("left_out", "is above the header") for row in rows[:start])
    header, *body = _transposed(rows, notes) if transpose else rows[start:]
    _fit_to_header(header, body)
    headings = _read_headings(header)
    body = option_rows(Table(headings, body), header, notes)
    _require_names(header, body)
    if not body:
        raise InputError(f"there are no options below the header in {header.name()}")
    require_within(len(body), MAX_OPTIONS, "options")
    return Table(headings, body)


def _has_values(row: Row) -> bool:
    return any(map(is_value, row.filled)) or any(c in _ANSWERS for c in row.cells[1:])


def _header_position(rows: list[Row]) -> int:
    """The first row as wide as the table, if what stands above it looks like a title."""
    sample = rows[: _TITLE_ROWS * 3]
    gaps = [row.number > above.number + 1 for above, row in pairwise(sample)]
    start = 0
    while start < min(_TITLE_ROWS, len(gaps)) and _is_preamble(*sample[start : start + 2]):
        start += 1
    widths = [len(row.filled) for row in sample]
    # The usual width is that of most cells, so that a short table outweighs a long title.
    counts = Counter(widths[start:])
    usual = max(counts, key=lambda width: (counts[width] * width, width))
    position = next(at for at in range(start, len(sample)) if widths[at] >= usual)
    if usual == 1 and not all(gaps[start:]) and gaps[start] and not _has_values(sample[start + 1]):
        cause = 'could be a title or the header; remove the gap below it, or start it with "# "'
        raise sample[start].refusal(cause)
    row, below = sample[position], sample[position + 1 : position + 4]
    is_apart = position > start and gaps[position - 1] and not all(gaps)
    if not _has_values(row) and (is_apart or any(map(_has_values, below))):
        return position
    # With no such sign, only a plain title is passed over: anything else may be the header.
    titles = (len(above.filled) == 1 and above.left == row.left for above in sample[start:position])
    return start + [*titles, False].index(False)


def _is_preamble(row: Row, below: Row) -> bool:
    """Whether it is a comment, or one of an export's details such as `Date:, 2027-03-16`."""
    first, *others = row.filled
    if first.endswith(":"):
        return len(others) == 1 and others[0][-1] != ":" if others else len(below.filled) > 1
    is_apart = row.number + 1 < below.number and not _has_values(below)
    return bool(REMARK.match(first)) and (is_apart or not others)


def _transposed(rows: list[Row], notes: Notes) -> list[Row]:
    """The file's columns as rows. The corner above the attributes' names may be empty."""
    left = min(row.left for row in rows)
    kept: list[Row] = []
    for row in rows:
        is_title = len(row.filled) == 1 and any(row.cells[: left + 1])
        if is_title and (not kept or REMARK.match(row.filled[0])):
            notes.remarks.append(row.note("left_out", "is a heading or a remark"))
        else:
            kept.append(row)
    rows = kept or rows
    _fit_to_header(rows[0], rows)
    for at, row in enumerate(takewhile(lambda row: not row.cells[left], rows), 1):
        row.cells[left] = f"option {at}" if at > 1 else "option"
    lines = tuple(row.number for row in rows)
    columns = enumerate(zip_longest(*(row.cells for row in rows), fillvalue=""), 1)
    return [Row(at, list(cells), lines) for at, cells in columns if any(cells)]


def _read_headings(header: Row) -> list[Heading]:
    require_within(len(header.filled), MAX_COLUMNS, "columns")
    headings: dict[str, Heading] = {}
    for index, cell in filter(itemgetter(1), enumerate(header.cells)):
        where, text = header.cell(index), " ".join(cell.split())
        marked = _MARKED.fullmatch(text)
        if is_value(cell) or not marked or not marked[1]:
            raise InputError(
                f"{where}: expected a column's name, got {quote(text)}; the table needs a header"
                " that names every column in words, or --transpose if its options are columns"
            )
        name, is_text = marked[1], bool(marked[2])
        if fold(name) in headings:
            other = header.cell(headings[fold(name)].column)
            raise InputError(f"{where}: the column {quote(name)} is repeated from {other}")
        headings[fold(name)] = Heading(index, name, name != text and not is_text, is_text)
    return list(headings.values())


def _fit_to_header(header: Row, rows: list[Row]) -> None:
    """A row that is longer than the header is at fault, unless all are."""
    needed = max(at for at, cell in enumerate(header.cells, 1) if cell)
    require_within((len(rows) + 1) * needed, MAX_VALUES, "cells")
    width, uneven = len(header.cells), len({len(row.cells) for row in rows}) > 1
    for row in rows:
        if len(row.cells) > width and uneven:
            raise InputError(
                f"{row.name()}: {len(row.cells)} cells, but the header in {header.name()} has"
                f" {width}; name every column, and quote any cell that holds the separator"
            )
        row.cells.extend([""] * (needed - len(row.cells)))


def _require_names(header: Row, rows: list[Row]) -> None:
    """Only the index that pandas and R write, which counts from 0 or 1, needs no name."""
    names = header.cells + [""] * (len(rows[0].cells) - len(header.cells) if rows else 0)
    counts = (all(r.cells[0] == str(n) for n, r in enumerate(rows, first)) for first in (0, 1))
    unnamed = [at for at, name in enumerate(names) if not name and (at or not any(counts))]
    for row in rows if unnamed else ():
        for at in filter(row.cells.__getitem__, takewhile(len(row.cells).__gt__, unnamed)):
            raise InputError(
                f"{header.cell(at)}: this column has no name, but {row.cell(at)} holds"
                f" {quote(row.cells[at])}; name it, quote any cell that holds the"
                " separator, or use --transpose if the options are columns"
            )
