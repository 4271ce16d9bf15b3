"""One worksheet of an .xlsx workbook, as its author sees it."""

import re
import zlib
from datetime import date, datetime, time, timedelta
from math import isfinite
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from parley.files.limits import MAX_VALUES
from parley.files.notes import TableReading
from parley.files.tables.columns import FORMULA_ERROR, read_options
from parley.files.tables.layout import find_table
from parley.files.tables.package import TEXTS, Package
from parley.files.tables.rows import Row, Stored, require_rows, tidy
from parley.files.tables.scan import WorksheetScan
from parley.files.text import blaming, iso_text, quote
from parley.protocol.choice.options import Option
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError
from parley.protocol.limits import require_within

_HAS_VALUE = re.compile(rb"<(?:\w+:)?(?:v|is)[\s>]")
_NOTES = re.compile(r"notes?|read ?me|about|info|instructions|cover|legend|help")
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, RuntimeError),  # the last is an encrypted zip's
    *(ParseError, ExpatError, CalamineError, LookupError, ValueError, OverflowError),
)


def parse_workbook(data: bytes, place: str, table: TableReading) -> list[Option]:
    with blaming(place):
        try:
            package = Package(data)
            name, part = _choose(package, table.worksheet)
            with blaming(f"worksheet {quote(name)}"):
                rows = _read_rows(package, name, part)
        except InputError:
            raise
        except _DAMAGE:
            raise InputError("the workbook is damaged; save it again, as .xlsx or CSV") from None
    with blaming(f"{place}: worksheet {quote(name)}"):
        return read_options(find_table(rows, table.transpose, table.notes), table.notes)


def _choose(package: Package, wanted: str | None) -> tuple[str, str]:
    sheets = package.worksheets()
    for name, part in sheets.items():
        if fold(name) == fold(wanted or "options"):
            return name, part
    used = {part for part in set(sheets.values()) if _HAS_VALUE.search(package.part(part))}
    names = [name for name, part in sheets.items() if part in used]
    if not names:
        raise InputError("there are no options: every visible worksheet is empty")
    listed = ", ".join(map(quote, names[:10]))
    if wanted:
        raise InputError(f"no visible worksheet is named {quote(wanted)}; there are {listed}")
    names = [name for name in names if not _NOTES.fullmatch(fold(name))] or names
    if len(names) > 1:
        remedy = 'add #NAME after the file\'s name, or name one "Options"'
        raise InputError(f"the options could be in any of the worksheets {listed}; {remedy}")
    return names[0], sheets[names[0]]


def _read_rows(package: Package, name: str, part: str) -> list[Row]:
    scan = WorksheetScan(package.part(part), package.part(TEXTS), package.padding())
    with CalamineWorkbook.from_filelike(package.repacked(part)) as workbook:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    timed = {at for row in values for at, value in enumerate(row) if type(value) is datetime}
    grid = [[_cell(value, at in timed) for at, value in enumerate(row)] for row in values]
    for (row, column), digits in scan.padded.items():
        if grid[row][column].isdigit():
            grid[row][column] = grid[row][column].zfill(digits)
    _fill_merged(grid, sheet)
    require_rows(sum(map(any, grid)))
    return [Row(at, cells) for at, cells in enumerate(grid, 1) if any(cells)]


def _cell(value: object, among_times: bool) -> str:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float):
        # A spreadsheet shows 15 digits, so its 0.1 + 0.2 must not cross a red line at 0.3.
        shown = float(f"{value:.15g}")
        return Stored(repr(shown).removesuffix(".0")) if isfinite(value) else "#NUM!"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        sign = "-" if value < timedelta(0) else ""
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")
    if isinstance(value, date | time):
        # The reader gives midnight as a bare date, which would not compare with a time.
        return iso_text(value) + ("T00:00" if among_times and type(value) is date else "")
    if isinstance(value, CellError):
        return value.value if FORMULA_ERROR.fullmatch(value.value) else "#ERROR!"
    return ""


def _fill_merged(grid: list[list[str]], sheet: CalamineSheet) -> None:
    """A cell merged down a column speaks for each row beside it that holds something."""
    used, covered = list(map(any, grid)), 0
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if top >= len(grid) or left >= len(grid[top]):
            continue
        rows, columns = range(top, min(bottom + 1, len(grid))), grid[top][left : right + 1]
        covered += len(rows) * len(columns)
        require_within(covered, MAX_VALUES, "merged cells")
        # Merged across a row with other cells in it, it speaks for each column too. Alone in its
        # row it is a title or a remark, and stays one cell.
        across = len(columns) if grid[top].count("") < len(grid[top]) - 1 else 1
        for row in filter(used.__getitem__, rows):
            grid[row][left : left + across] = [columns[0]] * across
