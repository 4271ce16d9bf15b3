"""Red lines: `{attr, op, value}`.

A red line answers True (it holds), False (it is crossed) or None (the cell is missing, blank or
not comparable). Only True lets an option through, so every doubt fails closed.
"""

import json
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import Struct

from parley.protocol.choice.cells import (
    LIST,
    TEXT,
    Cell,
    Column,
    Moment,
    kind_of,
    read_cell,
    spelling,
)
from parley.protocol.choice.fields import read_bound, read_fields, read_name
from parley.protocol.choice.values import Json, clean_json, fold, show
from parley.protocol.errors import SheetError

OPS = ("==", "!=", "<", "<=", ">", ">=", "in", "not_in")

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# Commas and semicolons, their Arabic and CJK forms, and what else parts a spreadsheet's list.
_SEPARATORS = re.compile("[,;\u060c\u061b\u3001\uff0c\uff1b|\r\n]")
_DIGIT = re.compile(r"\d")


class RedLine(Struct, frozen=True):
    attr: str
    op: str
    value: Json
    name: str  # `attr`, folded
    judge: Callable[[Column], Sequence[bool | None]]

    def describe(self) -> str:
        return f"{self.attr} {self.op} {json.dumps(self.value, ensure_ascii=False)}"

    def to_document(self) -> dict[str, Json]:
        return {"attr": self.attr, "op": self.op, "value": self.value}


def parse_red_line(document: object, place: str) -> RedLine:
    fields = read_fields(document, place, required=("attr", "op", "value"))
    attr, op = read_name(fields["attr"], f"{place}.attr"), fields["op"]
    if not isinstance(op, str) or op not in OPS:
        raise SheetError(f"{place}.op: unknown op {show(op)} (expected {', '.join(OPS)})")
    value = clean_json(fields["value"], f"{place}.value")
    cell = read_cell(value)

    if op in _ORDERINGS:
        kind, limit = read_bound(cell, value, f"{place}.value")
        return RedLine(attr, op, value, fold(attr), partial(_order, _ORDERINGS[op], kind, limit))
    holds: Callable[[Cell], bool | None]
    if op == "==":
        holds = partial(_equals, cell)
    elif op == "!=":
        holds = _Ban([cell]).clears
    elif isinstance(cell, tuple):
        holds = _Allowance(cell).admits if op == "in" else _Ban(cell).clears
    else:
        raise SheetError(f"{place}.value: {op!r} needs a list, got {show(value)}")
    return RedLine(attr, op, value, fold(attr), operator.methodcaller("apply", holds))


def _order(
    compare: Callable[[float, float], bool], kind: str, limit: float, column: Column
) -> list[bool | None]:
    return [None if at is None else compare(at, limit) for at in column.positions(kind)]


def _equals(value: Cell, cell: Cell) -> bool | None:
    if cell is None:
        return None
    return cell == value or (False if kind_of(cell) == kind_of(value) else None)


def _all_hold(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return False if False in distinct else None if None in distinct else True


class _Allowance:
    def __init__(self, values: Iterable[Cell]) -> None:
        self._allowed = set(values) - {None}
        self._kinds = set(map(kind_of, self._allowed))

    def admits(self, cell: Cell) -> bool | None:
        if cell == ():
            return False
        if cell in self._allowed:
            return True
        if isinstance(cell, tuple):
            return _all_hold(map(self.admits, cell))
        return False if kind_of(cell) in self._kinds else None


class _Ban:
    """Clears a cell only when it is known to be none of the banned values."""

    def __init__(self, values: Iterable[Cell]) -> None:
        self._banned = set(values) - {None}
        self._kinds = set(map(kind_of, self._banned))
        self._spelt = set(map(spelling, self._banned)) - {None}
        # The kinds of date and time that are banned. Text with a digit may be one more of them.
        self._clocks = {
            kind_of(cell)
            for cell in self._banned
            if isinstance(cell, Moment) or (isinstance(cell, str) and _DIGIT.search(cell))
        }
        # A banned list bans its items in any other list: `!= ["peanut"]` can mean nothing else.
        self._items = self
        if LIST in self._kinds:
            lists = (cell if isinstance(cell, tuple) else (cell,) for cell in self._banned)
            self._items = _Ban(item for items in lists for item in items)

    def clears(self, cell: Cell) -> bool | None:
        if cell in self._banned:
            return False
        if isinstance(cell, tuple):
            return _all_hold(map(self._items.clears, cell))
        if isinstance(cell, str) and _SEPARATORS.search(cell):
            parts = [part for part in map(read_cell, _SEPARATORS.split(cell)) if part is not None]
            return _all_hold(map(self.clears, parts)) if parts else None
        return True if self._comparable(cell) else None

    def _comparable(self, cell: Cell) -> bool:
        if cell is None or not self._banned:
            return cell is not None
        if isinstance(cell, Moment):
            return self._clocks == {cell.kind} if self._clocks else TEXT in self._kinds
        # Against a list of mixed kinds, "13" is still too like a banned 13 to pass.
        if cell in self._spelt or spelling(cell) in self._banned:
            return False
        return kind_of(cell) in self._kinds
