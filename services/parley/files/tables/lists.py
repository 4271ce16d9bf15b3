"""The cells of a list column, such as `allergens[]`."""

import re
from collections.abc import Mapping

from parley.files.tables.numbers import POINT, read_amount
from parley.files.tables.rows import DASHES, PLACEHOLDERS, Cell
from parley.protocol.choice.values import Json
from parley.protocol.errors import InputError
from parley.protocol.limits import MAX_LIST_VALUES

_SEPARATOR = re.compile(r"[,;|\n]")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]{1,15})?")
_NUMBERS_AND_COMMA = re.compile(r"(?=.*?[0-9],[0-9])[-0-9.,;| ]+")


def split_items(text: str) -> list[str] | None:
    """The items, or None where the cell says that they are not known."""
    if text.lower() == "none" or text in DASHES:
        return []
    if text.lower() in PLACEHOLDERS:
        return None
    parts = _SEPARATOR.split(text, MAX_LIST_VALUES)
    if len(parts) > MAX_LIST_VALUES:
        raise InputError(f"is past the limit of {MAX_LIST_VALUES:,} values in a list")
    if text.startswith("[") and text.endswith("]"):  # as JSON or Python writes a list
        parts = [part.strip().strip("\"'") for part in _SEPARATOR.split(text[1:-1])]
    elif _NUMBERS_AND_COMMA.fullmatch(text) and (read_amount(text) or re.search("[;|]|, ", text)):
        raise InputError("has a comma that may be part of a number; write a list as 1.5; 1250")
    return [item for part in parts if (item := part.strip())]


def type_items(lists: Mapping[Cell, list[str] | None]) -> dict[Cell, Json]:
    """Items are numbers when all in the column are, and text otherwise."""
    distinct = {item for items in lists.values() for item in items or ()}
    values: dict[str, Json] = {item: item for item in distinct}
    if all(map(_NUMBER.fullmatch, distinct)):
        values = {item: n.readings[POINT] for item in distinct if (n := read_amount(item))}
    return {
        cell: None if items is None else [values[item] for item in items]
        for cell, items in lists.items()
    }
