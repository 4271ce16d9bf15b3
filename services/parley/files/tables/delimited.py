"""CSV and TSV, separated by commas, semicolons, tabs or bars."""

import csv
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from io import StringIO
from itertools import islice

from parley.files.limits import MAX_LINES, MAX_VALUES
from parley.files.notes import TableReading
from parley.files.tables.columns import read_options
from parley.files.tables.layout import find_table
from parley.files.tables.rows import Row, require_rows, tidy
from parley.files.text import blaming
from parley.protocol.choice.options import Option
from parley.protocol.errors import InputError
from parley.protocol.limits import require_within

_DELIMITERS = "\t;,|"  # the earlier wins a tie: commas also stand inside numbers and names
_DECLARATION = re.compile(r'(?i)"?sep=([^\w"\r\n])"?[,;\t ]*(?=[\r\n])')
_reader = partial(csv.reader, skipinitialspace=True)


def parse_delimited(text: str, place: str, table: TableReading) -> list[Option]:
    with blaming(place):
        if declared := _DECLARATION.match(text):
            delimiter, text = declared[1], text[declared.end() :]
        else:
            sample = text[:262_144]
            delimiter = max(_DELIMITERS, key=lambda candidate: _regularity(sample, candidate))
        require_within(max(text.count("\n"), text.count("\r")), MAX_LINES, "lines")
        require_within(text.count(delimiter), MAX_VALUES, "cells")
        found = find_table(_read_rows(text, delimiter), table.transpose, table.notes)
        return read_options(found, table.notes, comma_separated=delimiter == ",")


def _regularity(sample: str, delimiter: str) -> int:
    """A point for each early row that `delimiter` splits, and two if into the usual width."""
    widths: Counter[int] = Counter()
    records = _reader(StringIO(sample, newline=""), delimiter=delimiter)
    with suppress(csv.Error):
        widths.update(len(record) for record in islice(records, 1_000) if len(record) > 1)
    return max(widths.values(), default=0) + widths.total()


def _read_rows(text: str, delimiter: str) -> list[Row]:
    # Strict reading catches a quote that swallows rows, but allows no space after a closing one.
    text = re.sub(rf'"[ \xa0]++(?={re.escape(delimiter)}|[\r\n]|\Z)', '"', text)
    records = _reader(StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows, number = [], 0
    try:
        for number, record in enumerate(records, 1):
            if any(record):
                rows.append(Row(number, list(map(tidy, record))))
                require_rows(len(rows))
    except csv.Error as error:
        cause = 'a quote is not closed where its cell ends; inside quotes, write " as ""'
        if "field limit" in str(error):
            cause = f"a cell is past the limit of {csv.field_size_limit():,} characters"
        raise InputError(f"row {number + 1}: {cause}") from None
    return [row for row in rows if any(row.cells)]
