"""Every option's place under the rule. This only explains a winner: `pick_winner` decides."""

from collections.abc import Mapping, Sequence
from heapq import nlargest, nsmallest
from itertools import compress
from math import prod

from parley.protocol.choice.rules import SCALE, Rule, mid_ranks, stretch

_EXACT = 2**60


class Ranking:
    def __init__(
        self, rule: Rule, verdicts: Mapping[str, Sequence[int]], winner: int | None
    ) -> None:
        self.rule, self.winner = rule, winner
        self.owners = list(verdicts)
        self.objections = [
            sum(verdict < 0 for verdict in column)
            for column in zip(*verdicts.values(), strict=True)
        ]
        competes = [not count for count in self.objections]
        competing = list(compress(range(len(competes)), competes))
        rows: list[Sequence[int]] = [list(compress(row, competes)) for row in verdicts.values()]
        self.top = SCALE  # the best value that an option can have
        if competing and rule == "relative":
            rows, self.top = [stretch(row, _EXACT) for row in rows], _EXACT
        elif competing and rule == "ranked":
            rows, self.top = [mid_ranks(row) for row in rows], 2 * (len(competing) - 1)
        # For each competing option, the value that the rule compares for each owner.
        self.values: dict[int, tuple[int, ...]] = dict(
            zip(competing, zip(*rows, strict=True), strict=True)
        )

    def merit(self, option: int) -> list[int]:
        """What the rule compares, in the order in which it does."""
        values = self.values[option]
        if self.rule == "egalitarian":
            return [min(values), sum(values)]
        return [prod(values), sum(values)] if self.rule == "nash" else sorted(values)

    def best(self, count: int) -> list[int]:
        """The leading options. The winner comes first, also where float noise settled a tie."""
        leaders = nlargest(count, self.values, key=self.merit)
        if self.winner is None:
            return leaders
        return [self.winner, *(option for option in leaders if option != self.winner)][:count]

    def nearest_struck(self, count: int) -> list[int]:
        """The ruled-out options to which the fewest owners object."""
        struck = compress(range(len(self.objections)), self.objections)
        return nsmallest(count, struck, key=self.objections.__getitem__)

    def share(self, value: int) -> float:
        return value / self.top if self.top else 1.0

    def spell(self, value: int, digits: int = 2) -> str:
        if self.rule == "ranked":
            return f"{1 + (self.top - value) / 2:,.1f}".removesuffix(".0")
        return f"{self.share(value):.{digits}f}"
