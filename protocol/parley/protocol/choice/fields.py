"""Strict reading of the objects in a sheet, where an ignored key could erase a red line."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

from parley.protocol.choice.cells import Cell, as_ordered, is_slot, kind_of, position
from parley.protocol.choice.values import clean_json, clean_text, fold, show, suggestion
from parley.protocol.errors import SheetError
from parley.protocol.limits import MAX_NAME_LENGTH, require_within


def read_fields(
    document: object, place: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Mapping[str, object]:
    if not isinstance(document, Mapping):
        raise SheetError(f"{place}: expected an object, got {show(document)}")
    known = (*required, *optional)
    for key in document:
        if key not in known:
            hint = suggestion(key, known) or f" (expected {', '.join(known)})"
            raise SheetError(f"{place}: unknown key {show(key)}{hint}")
    for key in required:
        if document.get(key) is None:
            raise SheetError(f"{place}: {key!r} is missing or null")
    return document


def read_name(value: object, place: str) -> str:
    name = clean_text(value, place)
    if not fold(name):
        raise SheetError(f"{place}: the name is blank")
    return name


def read_owner(value: object, place: str) -> str:
    owner = read_name(value, place)
    require_within(len(owner), MAX_NAME_LENGTH, f"characters in the name at {place}")
    return owner


def read_number(value: object, place: str) -> int | float:
    number = clean_json(value, place)
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise SheetError(f"{place}: expected a number, got {show(value)}")
    return number


def read_zone(value: object, place: str) -> tzinfo:
    from zoneinfo import ZoneInfo, available_timezones

    name = read_name(value, place).strip()
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, available_timezones()) or ", such as Europe/Oslo"
        raise SheetError(f"{place}: {show(name)} is not an IANA time zone{hint}") from None


def read_bound(cell: Cell, written: object, place: str) -> tuple[str, int | float]:
    """The kind and position of a value that cells will be ordered against."""
    cell = as_ordered(cell)
    if is_slot(cell):
        raise SheetError(
            f"{place}: {show(written)} reads as a span of time, which has no order; give one"
            " time, and if it has an offset add the seconds, as in 07:00:00-08:00"
        )
    at = position(cell)
    if at is None:
        raise SheetError(
            f"{place}: expected a number (without quotes) or an ISO date or time such as"
            f" 2027-03-16, 09:30 or 2027-03-16T09:30Z, got {show(written)}"
        )
    return kind_of(cell), at
