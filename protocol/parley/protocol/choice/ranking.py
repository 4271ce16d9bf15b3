"""Every option's place under the rule. This only explains a winner: `pick_winner` decides."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from heapq import nlargest, nsmallest
from itertools import compress

from parley.protocol.choice.rules import Rule, compared, first_merits, merit


class Ranking:
    """Orders the rows of a verdict table, in a terminal or on a page."""

    def __init__(
        self, rule: Rule, verdicts: Mapping[str, Sequence[int]], winner: int | None
    ) -> None:
        self.rule, self.winner, self.owners = rule, winner, list(verdicts)
        self._verdicts = list(verdicts.values())
        self._competing, self._rows, self.top = compared(rule, self._verdicts)

    @cached_property
    def objections(self) -> list[int]:
        return [sum(verdict < 0 for verdict in each) for each in zip(*self._verdicts, strict=True)]

    @cached_property
    def values(self) -> dict[int, tuple[int, ...]]:
        """For each competing option, the value that the rule compares for each owner."""
        return dict(zip(self._competing, zip(*self._rows, strict=True), strict=True))

    def merit(self, option: int) -> list[float]:
        return merit(self.rule, self.values[option])

    def best(self, count: int) -> list[int]:
        """The leading options. The winner comes first, also where float noise settled a tie."""
        firsts = first_merits(self.rule, self._rows)
        least = min(nlargest(count, firsts), default=0)
        near = (place for place, first in enumerate(firsts) if first >= least)
        places = nlargest(count, near, key=lambda at: merit(self.rule, [r[at] for r in self._rows]))
        leaders = [self._competing[place] for place in places]
        if self.winner is None:
            return leaders
        return [self.winner, *(option for option in leaders if option != self.winner)][:count]

    def nearest_struck(self, count: int) -> list[int]:
        """The ruled-out options to which the fewest owners object."""
        struck = compress(range(len(self.objections)), self.objections)
        return nsmallest(count, struck, key=self.objections.__getitem__)

    def table(self, room: int, for_struck: int = 0) -> list[int]:
        """The leaders and then the ruled-out options, for which `for_struck` rows are kept."""
        leaders = self.best(room - min(for_struck, len(self._verdicts[0]) - len(self._competing)))
        return leaders + (self.nearest_struck(left) if (left := room - len(leaders)) else [])

    def share(self, value: float) -> float:
        return value / self.top if self.top else 1.0

    def spell(self, value: float, digits: int = 2) -> str:
        if self.rule == "ranked":
            return f"{1 + (self.top - value) / 2:,.1f}".removesuffix(".0")
        return f"{self.share(value):.{digits}f}"
