"""Whether red lines can never all hold, whatever the options are.

It tries each way through the conditions, and looks for comparisons of one attribute that exclude
one another. It gives up on a large search, so it may miss a conflict.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from parley.protocol.choice.cells import Cell, as_ordered, kind_of, position, read_cell
from parley.protocol.choice.comparisons import ORDERINGS, Comparison
from parley.protocol.choice.conditions import Condition
from parley.protocol.choice.values import fold
from parley.protocol.choice.versions import read_version

_MAX_STEPS = 2_000
_MAX_PER_ATTRIBUTE = 16
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class _Demand(NamedTuple):
    """A comparison that must hold, or must fail."""

    comparison: Comparison
    holds: bool

    def describe(self) -> str:
        text = self.comparison.describe()
        return text if self.holds else f"not ({text})"


_Goal = tuple[Condition, bool]
_Demands = dict[str, list[_Demand]]  # by attribute


def find_conflict(red_lines: Sequence[Condition]) -> list[str]:
    """Describe the comparisons that together leave no way through. Empty if none was found."""
    blamed: dict[str, None] = {}
    ways: list[tuple[list[_Goal], list[list[_Goal]], _Demands]]
    ways = [([(line, True) for line in reversed(red_lines)], [], {})]
    steps = 0
    while ways:
        goals, choices, demands = ways.pop()
        while goals:
            if (steps := steps + 1) > _MAX_STEPS:
                return []
            condition, holds = goals.pop()
            if isinstance(condition, Comparison):
                name = fold(condition.attr)
                met = [*demands.get(name, ())[-_MAX_PER_ATTRIBUTE:], _Demand(condition, holds)]
                demands = demands | {name: met}
                if len(met) > 1 and isinstance(condition.value, list):
                    steps += len(condition.value)
                if _exclude_each_other(met):
                    blamed |= dict.fromkeys(demand.describe() for demand in _fewest(met))
                    break
                continue
            parts = [(p, holds != condition.negates(n)) for n, p in enumerate(condition.parts)]
            if (condition.op == "all") == holds:
                goals += parts
            else:
                choices = [*choices, parts]
        else:
            if not choices:
                return []
            rest = choices[1:]
            ways += [([goal], rest, demands) for goal in choices[0]]
    return list(blamed)


def _fewest(demands: list[_Demand]) -> list[_Demand]:
    for demand in list(demands):
        if _exclude_each_other(rest := [each for each in demands if each is not demand]):
            demands = rest
    return demands


def _exclude_each_other(demands: list[_Demand]) -> bool:
    held = [comparison for comparison, holds in demands if holds]
    failed = [comparison for comparison, holds in demands if not holds]
    if any(_key(one) == _key(other) for one, other in product(held, failed)):
        return True
    ops = {comparison.op for comparison in held}
    if "blank" in ops and ops & {"in", "has", "within", "free_in", *ORDERINGS}:
        return True
    limits = list(_limits(demands))
    for (op, kind, at), (other_op, other_kind, other_at) in product(limits, limits):
        if kind == other_kind and op[0] == ">" and other_op[0] == "<":  # noqa: SIM102
            if at > other_at or (at == other_at and (op, other_op) != (">=", "<=")):
                return True
    return any(_leaves_none(each, held, limits) for each in held if each.op in ("==", "in"))


def _key(comparison: Comparison) -> tuple[str, str | None, Cell]:
    return comparison.op, comparison.until, read_cell(comparison.value)


def _limits(demands: list[_Demand]) -> Iterator[tuple[str, str, Any]]:
    for comparison, holds in demands:
        if (op := comparison.op) in ORDERINGS:
            yield op if holds else _OPPOSITES[op], *_place(read_cell(comparison.value))


def _place(cell: Cell) -> tuple[str, Any]:
    cell = as_ordered(cell)
    return kind_of(cell), read_version(cell) or position(cell)


def _leaves_none(
    listing: Comparison, held: list[Comparison], limits: list[tuple[str, str, Any]]
) -> bool:
    """Whether the other comparisons rule out every value that `listing` allows."""
    left = _values(listing)
    if any(isinstance(cell, tuple) for cell in left):
        return False
    for other in held:
        if other is not listing and other.op in ("==", "in"):
            allowed = _values(other)
            kinds = set(map(kind_of, allowed))
            left = {cell for cell in left if cell in allowed or kind_of(cell) not in kinds}
        elif other.op in ("!=", "not_in"):
            left -= _values(other)
    return not any(
        all(kind != of or at is None or ORDERINGS[op](at, limit) for op, of, limit in limits)
        for kind, at in map(_place, left)
    )


def _values(comparison: Comparison) -> set[Cell]:
    cell = read_cell(comparison.value)
    return set(cell) if isinstance(cell, tuple) and comparison.op.endswith("in") else {cell}
