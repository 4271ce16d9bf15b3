"""The rules that pick a winner. Deciding and verifying both call `pick_winner`.

Verdicts are whole numbers, negative for a red line, and every comparison is exact. Only options
that nobody red-lines compete. The last tie-break is the earlier option.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from math import prod
from typing import Literal, get_args

from parley.protocol.choice.values import show
from parley.protocol.errors import InputError

Rule = Literal["egalitarian", "relative", "ranked", "nash"]
RULES: tuple[Rule, ...] = get_args(Rule)

# A score of 1. It is divisible by 1 to 16 and by 10,000, so everyday fractions are exact.
SCALE = 720_720_000

# Two different fractions with denominators up to SCALE differ by more than 2**-60.
_EXACT = 2**60


def parse_rule(name: object) -> Rule:
    for rule in RULES:
        if name == rule:
            return rule
    raise InputError(f"unknown rule {show(name)} (expected {', '.join(RULES)})")


def pick_winner(rule: Rule, verdicts: Sequence[Sequence[int]]) -> int | None:
    """The index of the winner, or None for a deadlock. `verdicts` has one row for each owner."""
    if parse_rule(rule) == "egalitarian":
        return max_min(verdicts)
    competing, rows, _ = compared(rule, verdicts)
    if not competing:
        return None
    return competing[_best(first_merits(rule, rows), rows, partial(merit, rule))]


def compared(
    rule: Rule, verdicts: Sequence[Sequence[int]]
) -> tuple[list[int], list[list[int]], int]:
    """The options that compete, each owner's values for them, and the best value there can be."""
    competes = [floor >= 0 for floor in _floors(verdicts)]
    competing = list(compress(range(len(competes)), competes))
    rows = [list(compress(row, competes)) for row in verdicts]
    if competing and rule == "relative":
        return competing, [stretch(row, _EXACT) for row in rows], _EXACT
    if competing and rule == "ranked":
        return competing, [mid_ranks(row) for row in rows], 2 * (len(competing) - 1)
    return competing, rows, SCALE


def merit(rule: Rule, values: Sequence[float]) -> list[float]:
    """What the rule compares for one option, in the order in which it does."""
    if rule in ("relative", "ranked"):
        return sorted(values)
    return [prod(values) if rule == "nash" else min(values), sum(values)]


def first_merits(rule: Rule, rows: Sequence[Sequence[int]]) -> list[float]:
    """The start of every option's `merit`, which is quicker and settles most."""
    return list(map(prod, zip(*rows, strict=True))) if rule == "nash" else _floors(rows)


def max_min(
    rows: Sequence[Sequence[float]], total: Callable[[list[float]], float] = sum
) -> int | None:
    """The egalitarian rule. It takes floats as well, to replay a record that was made on them."""
    floors = _floors(rows)
    return _best(floors, rows, total) if max(floors, default=-1) >= 0 else None


def stretch(values: Sequence[int], top: int) -> list[int]:
    """Map the least value to 0 and the greatest to `top`. Equal values all count as `top`."""
    least = min(values)
    span = max(values) - least
    return [(value - least) * top // span for value in values] if span else [top] * len(values)


def mid_ranks(values: Sequence[int]) -> list[int]:
    """Twice each value's rank from 0, so that the rank which ties share is whole too."""
    ranks: dict[int, int] = {}
    for below, value in enumerate(sorted(values)):
        ranks[value] = ranks[value] + 1 if value in ranks else 2 * below
    return [ranks[value] for value in values]


def _floors(rows: Sequence[Sequence[float]]) -> list[float]:
    return list(map(min, zip(*rows, strict=True)))


def _best(
    merits: Sequence[float],
    rows: Iterable[Sequence[float]],
    tie_break: Callable[[list[float]], float] | Callable[[list[float]], list[float]],
) -> int:
    """The earliest option with the highest merit and, among those, the highest tie-break."""
    highest = max(merits)
    leaders = [index for index, merit in enumerate(merits) if merit == highest]
    return max(leaders, key=lambda index: tie_break([row[index] for row in rows]))
