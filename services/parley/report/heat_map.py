"""Options by owners, cut to a size that a browser and a printer can take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

from parley.protocol.choice.labels import Label, Labels
from parley.protocol.choice.ranking import Ranking
from parley.protocol.choice.rules import SCALE

MAX_ROWS = 1_000
MAX_CELLS = 30_000
_FIRST_ROWS = 20
_SHADES = 10


class Cell(NamedTuple):
    kind: str  # its style: a shade from s0 to s10, `red` or `accepts`
    text: str


class Row(NamedTuple):
    number: int  # counted from 1, in the order proposed
    label: Label
    cells: list[Cell]
    wins: bool
    struck: bool


@dataclass(frozen=True)
class HeatMap:
    owners: Sequence[str]
    red_lines: Sequence[int]  # how many options each owner ruled out
    first: list[Row]
    rest: list[Row]
    omitted: int


def heat_map(
    count: int,
    labels: Labels,
    verdicts: Mapping[str, Sequence[int]],
    winner: int | None,
    ranking: Ranking | None,
    places: range | None = None,
) -> HeatMap:
    """`ranking` is None unless `verdicts` has every owner's. `places` picks one page of rows."""

    def leading(room: int, for_struck: int = 0) -> list[int]:
        if ranking:
            return ranking.table(room, for_struck)
        return nlargest(room, range(count), key=lambda option: option == winner)

    if places is None:
        room = min(MAX_ROWS, MAX_CELLS // max(len(verdicts), 1))
        first, shown = leading(_FIRST_ROWS, _FIRST_ROWS // 4), leading(room, room // 4)
    else:
        first = shown = leading(places.stop)[places.start :]

    def row(option: int) -> Row:
        given = [column[option] for column in verdicts.values()]
        cells = _cells(option, given, ranking)
        struck = any(verdict < 0 for verdict in given)
        return Row(option + 1, labels.label(option, 8, 80), cells, option == winner, struck)

    return HeatMap(
        owners=list(verdicts),
        red_lines=[sum(verdict < 0 for verdict in column) for column in verdicts.values()],
        first=[row(option) for option in first],
        rest=[row(option) for option in shown if option not in first],
        omitted=count - len(shown) if places is None else 0,
    )


def _cells(option: int, given: Sequence[int], ranking: Ranking | None) -> list[Cell]:
    if ranking and option in ranking.values:
        values = ranking.values[option]
        return [_shaded(ranking.share(value), ranking.spell(value)) for value in values]
    # These two rules measure an option against those that compete, which this one does not.
    unmeasured = ranking is not None and ranking.rule in ("relative", "ranked")
    return [_as_given(verdict, unmeasured) for verdict in given]


def _as_given(verdict: int, unmeasured: bool) -> Cell:
    if verdict < 0:
        return Cell("red", "✕")
    return (
        Cell("accepts", "ok") if unmeasured else _shaded(verdict / SCALE, f"{verdict / SCALE:.2f}")
    )


def _shaded(share: float, text: str) -> Cell:
    return Cell(f"s{round(share * _SHADES)}", text)
