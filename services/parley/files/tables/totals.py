"""A row of totals is no option. But Total is also a company, so the sums must bear it out."""

import re
from math import isclose

from parley.files.tables.numbers import read_amount
from parley.files.tables.rows import Cell, Row, as_text
from parley.files.text import quote
from parley.protocol.errors import InputError

_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt(?:summe)?|totale|totaal|suma|somme"
    r"|average|avg|mean)(?: ?\(.*\))? ?:?"
)


def without_totals(rows: list[Row]) -> list[Row]:
    if len(rows) > 1:
        *above, last = rows
        unlabelled = len(above) > 1 and _lacks_label(last, above)
        bare = unlabelled or _is_summary(last)
        if (bare or any(map(_mentions_total, last.filled))) and _adds_up(last, above):
            if not bare:
                raise _refusal(last)
            rows = above
    for row in rows:
        if _is_summary(row) and (row is rows[-1] or _mentions_total(row.filled[0])):
            raise _refusal(row)
    return rows


def _refusal(row: Row) -> InputError:
    return InputError(
        f"row {row.number}: {quote(as_text(row.filled[0]))} could be an option or a summary of"
        " other rows; delete the row, or keep it by adding [text] to the first column's name"
    )


def _mentions_total(cell: Cell) -> bool:
    return bool(re.search(r"(?i)totals?\b", as_text(cell)))


def _is_summary(row: Row) -> bool:
    """Whether it holds a label such as Total, and otherwise only numbers."""
    label = as_text(row.cells[0] or row.filled[0])
    return bool(_TOTAL.fullmatch(label)) and all(map(read_amount, row.filled[1:]))


def _lacks_label(row: Row, above: list[Row]) -> bool:
    """Whether it holds only numbers, where the rows above have words too."""
    return all(map(read_amount, row.filled)) and not any(
        all(map(read_amount, other.filled)) for other in above
    )


def _adds_up(total: Row, above: list[Row]) -> bool:
    for index, cell in enumerate(total.cells):
        if not (claimed := read_amount(cell)):
            continue
        cells = (row.cells[index] for row in above if index < len(row.cells))
        parts = [amount.readings for amount in map(read_amount, cells) if amount]
        for mark, stated in claimed.readings.items():
            found = sum(part.get(mark, 0) for part in parts)
            if found and isclose(found, stated, abs_tol=0.011):
                return True
    return False
