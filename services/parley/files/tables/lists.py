"""The cells of a list column, such as `allergens[]`."""

import re
from collections.abc import Callable, Iterable

from parley.files.tables.numbers import POINT, read_amount
from parley.files.tables.rows import DASHES, PLACEHOLDERS
from parley.protocol.choice.values import Json
from parley.protocol.errors import InputError
from parley.protocol.limits import MAX_LIST_VALUES

_SEPARATOR = re.compile(r"[,;|\n]")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?")
_NUMBERS_AND_COMMA = re.compile(r"(?=.*?[0-9],[0-9])[-0-9.,;| ]+")


def read_lists(cells: Iterable[str], refusal: Callable[[str, str], InputError]) -> dict[str, Json]:
    """Items are numbers when all in the column are. An unknown list is left out."""
    lists: dict[str, list[str]] = {}
    for cell in cells:
        parts = _SEPARATOR.split(cell, MAX_LIST_VALUES)
        if len(parts) > MAX_LIST_VALUES:
            raise refusal(cell, f"is past the limit of {MAX_LIST_VALUES:,} values in a list")
        if cell.startswith("[") and cell.endswith("]"):  # as JSON or Python writes a list
            parts = [part.strip().strip("\"'") for part in _SEPARATOR.split(cell[1:-1])]
        elif _NUMBERS_AND_COMMA.fullmatch(cell) and (
            read_amount(cell) or re.search("[;|]|, ", cell)
        ):
            raise refusal(
                cell, "has a comma that may be part of a number; write a list as 1.5; 1250"
            )
        if cell.lower() not in PLACEHOLDERS:
            lists[cell] = [str(item) for part in parts if (item := part.strip())]
        elif cell.lower() == "none" or cell in DASHES:
            lists[cell] = []
    values: dict[str, Json] = {item: item for items in lists.values() for item in items}
    if all(map(_NUMBER.fullmatch, values)):
        values = {item: n.readings[POINT] for item in values if (n := read_amount(item))}
    return {cell: [values[item] for item in items] for cell, items in lists.items()}
