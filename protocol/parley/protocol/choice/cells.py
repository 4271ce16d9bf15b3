"""What a value means when a sheet compares it.

Two cells are `==` exactly when their values count as equal, so sets and dicts of cells compare
rightly too. Cells of different kinds are never equal, and neither are they known to differ:
they are not comparable. A missing, null or blank value is the cell `None`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import repeat
from operator import sub
from typing import Any, TypeAlias, TypeVar, cast

from msgspec import Struct

from parley.protocol.choice.values import Json, fold
from parley.protocol.choice.zones import DAY, EPOCH, to_wall

T = TypeVar("T")


class Moment(Struct, frozen=True, gc=False):
    kind: str
    microseconds: int


# A boolean is held as the bytes of its JSON spelling, because in Python True == 1.
Cell: TypeAlias = (
    "int | float | str | bytes | Moment | tuple[Cell, ...] | frozenset[tuple[str, Cell]] | None"
)
TRUE, FALSE = b"true", b"false"
NUMBER, TEXT, LIST = "number", "text", "list"
DATE, TIME, WALL, INSTANT = "date", "time", "date and time", "date and time with an offset"

_NUMBER_TYPES = {int, float}
_KINDS = {
    int: NUMBER,
    float: NUMBER,
    str: TEXT,
    bytes: "boolean",
    tuple: LIST,
    frozenset: "object",
    type(None): "blank",
}
# Narrower than `fromisoformat`, which takes "0700" for a time and varies between Pythons.
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"(?:[01]\d|2[0-3]):\d\d(?::\d\d(?:[.,]\d+)?)?(?:z|[+-]\d\d(?::?[0-5]\d)?)?"
_SLOT = r"\d\d:\d\d-\d\d:\d\d"  # "09:00-11:00" is two hours, not nine o'clock in Samoa
_MOMENT = re.compile(rf"(?:({_DATE})t|(?:({_DATE}) )?(?!{_SLOT}))({_TIME})|({_DATE})", re.ASCII)
_PLAIN_INSTANT = re.compile(
    rf"{_DATE}T(?:[01]\d|2[0-3]):\d\d(?::\d\d)?(?:Z|[+-]\d\d:[0-5]\d)", re.ASCII
)
_LATE_TIME = re.compile(r"((?:[01]\d|2[0-3]):\d\d(?::\d\d)?) next day", re.ASCII)
_WESTERN_TIME = re.compile(rf"((?:{_DATE} )?(\d\d:\d\d))-((?:0\d|1[0-2]):[03]0)", re.ASCII)
_SECOND = 1_000_000
_WALL_EPOCH = EPOCH.replace(tzinfo=None)
# Commas and semicolons, their Arabic and CJK forms, and what else parts a spreadsheet's list.
_SEPARATORS = re.compile("[,;\u060c\u061b\u3001\uff0c\uff1b|\r\n]")


def read_cell(value: Json) -> Cell:
    if isinstance(value, str):
        text = fold(value)
        return (text[:2].isdigit() and _read_moment(text)) or text or None
    if isinstance(value, bool):
        return TRUE if value else FALSE
    if isinstance(value, list):
        return tuple(map(read_cell, value))
    if isinstance(value, dict):
        return frozenset((fold(key), read_cell(item)) for key, item in value.items())
    return value


def read_cells(values: list[Json]) -> list[Cell]:
    """A column of one plain type, as most are, is read without a call for each cell."""
    types = set(map(type, values))
    if types <= _NUMBER_TYPES:
        return cast("list[Cell]", values)
    if types <= {str, bool, type(None)}:  # of which none equals another, as 1 does True
        if 2 * len(distinct := set(values)) > len(values):
            return (types == {str} and _read_instants(values)) or list(map(read_cell, values))
        cells = {value: read_cell(value) for value in distinct}
        return [cells[value] for value in values]
    return list(map(read_cell, values))


def _read_instants(texts: list[Any]) -> list[Cell] | None:
    """None unless all are times with an offset, written as programs write them."""
    with suppress(ValueError):
        if all(map(_PLAIN_INSTANT.fullmatch, texts)):
            elapsed = map(sub, map(datetime.fromisoformat, texts), repeat(EPOCH))
            return [Moment(INSTANT, time.days * DAY + time.seconds * _SECOND) for time in elapsed]
    return None


def _read_moment(text: str) -> Moment | None:
    match = _MOMENT.fullmatch(text)
    if match is None:
        return _read_late_time(text)
    before_t, before_space, time, alone = match.groups()
    day = before_t or before_space or alone
    try:
        moment = datetime.fromisoformat(text.upper() if day else f"1970-01-01T{text.upper()}")
    except ValueError:
        return None
    if moment.tzinfo is None:
        kind, since = WALL if day and time else DATE if day else TIME, moment - _WALL_EPOCH
    else:
        kind, since = INSTANT if day else "time with an offset", moment - EPOCH
    return Moment(kind, since.days * DAY + since.seconds * _SECOND + since.microseconds)


def _read_late_time(text: str) -> Moment | None:
    """`24:00` and `01:30 next day` are times that come after every other."""
    late = _LATE_TIME.fullmatch("00:00 next day" if text == "24:00" else text)
    time = late and _read_moment(late[1])
    return Moment(TIME, DAY + time.microseconds) if time else None


def parts_of(text: str) -> list[Cell]:
    """The items of text such as "milk, egg". Text without a separator is its own one part."""
    if not _SEPARATORS.search(text):
        return [text]
    return [part for part in map(read_cell, _SEPARATORS.split(text)) if part is not None]


def as_day(cell: Cell, zone: tzinfo | None) -> Cell:
    """A date and time as its date. With an offset, that is known only in some zone."""
    if isinstance(cell, tuple):
        return tuple(as_day(item, zone) for item in cell)
    moment = as_ordered(cell)
    if not isinstance(moment, Moment):
        return cell
    if moment.kind == WALL:
        return Moment(DATE, moment.microseconds // DAY * DAY)
    if moment.kind == INSTANT and zone is not None:
        return Moment(DATE, to_wall(moment.microseconds, zone) // DAY * DAY)
    return cell


def as_ordered(cell: Cell) -> Cell:
    """Where a cell is put in order, "09:00-05:00" is nine o'clock in New York.

    It stays text for equality, or the shifts "22:00-06:00" and "23:00-05:00" would be the same.
    One that runs forwards, as "09:00-11:00" does, is a slot here too.
    """
    if isinstance(cell, str) and (match := _WESTERN_TIME.fullmatch(cell)) and match[3] <= match[2]:
        return _read_moment(f"{match[1]}:00-{match[3]}") or cell
    return cell


def is_slot(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(re.fullmatch(f"(?:{_DATE} )?{_SLOT}", cell))


def kind_of(cell: Cell) -> str:
    return cell.kind if isinstance(cell, Moment) else _KINDS[type(cell)]


def position(cell: Cell) -> int | float | None:
    """Where a cell stands among those of its kind; None for the kinds that have no order."""
    if isinstance(cell, Moment):
        return cell.microseconds
    return cell if isinstance(cell, (int, float)) else None


def spelling(cell: Cell) -> str | None:
    """The JSON spelling of a number or boolean. As 1 equals 1.0, both are "1"."""
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, (int, float)):
        return repr(int(cell) if cell == int(cell) else cell)
    return None


class Column:
    """One attribute of every option, read once for all sheets.

    Each cell stands for `run` options in a row, and the cells repeat until the options end. So a
    grid's column is only as long as its axis.
    """

    __slots__ = ("_distinct", "_positions", "cells", "run")

    def __init__(self, cells: list[Cell], run: int = 1) -> None:
        self.cells = cells
        self.run = run
        self._distinct: set[Cell] | None = None
        self._positions: dict[str, list[int | float | None]] = {}

    def distinct(self) -> set[Cell]:
        if self._distinct is None:
            self._distinct = set(self.cells)
        return self._distinct

    def apply(self, judge: Callable[[Cell], T]) -> list[T]:
        """`judge` of every cell, asked once for each distinct one."""
        answers = {cell: judge(cell) for cell in self.distinct()}
        return [answers[cell] for cell in self.cells]

    def days(self, zone: tzinfo | None) -> "Column":
        return Column(self.apply(lambda cell: as_day(cell, zone)), self.run)

    def positions(self, kind: str) -> list[int | float | None]:
        """The position of every cell, and None for a cell of another kind."""
        if kind not in self._positions:
            if kind == NUMBER and set(map(type, self.cells)) <= _NUMBER_TYPES:
                found = cast("list[int | float | None]", self.cells)
            else:
                cells = map(as_ordered, self.cells)
                found = [position(cell) if kind_of(cell) == kind else None for cell in cells]
            self._positions[kind] = found
        return self._positions[kind]
