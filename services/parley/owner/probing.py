"""Whether a proposer is closing in on one numeric red line. Pure: no I/O, clock or randomness.

A line lies in a range, between the nearest values that were answered on each side of it. Values
that come in no special order fall in that range ever more rarely; a prober's fall there again and
again. A proposal is held when the order of the questions points to a prober, and some answer to it
would leave a range of 2% or less.

`holds` is never given the line's value, so a hold cannot tell on which side a new value lies.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import floor, inf, isfinite

from msgspec import Struct
from msgspec.structs import replace

from parley.protocol.choice.sheets import Threshold

PRECISION = 0.02

# The odds are Page's CUSUM test of "a prober" against "values in no special order". There is one
# for each share of its proposals with which a prober may narrow the range; the rest are decoys.
_SHARES = (1.0, 0.5, 0.2)
_ENOUGH = 300.0
_ENOUGH_SPLITS = 200.0
_MOST_FOR_ONE_ROUND = 4.0  # so that a few honest rounds never add up to enough
# A path of so many values, which span more than this part of the line, is seldom a gate's.
_PATHS = ((4, 0.4), (6, 0.16))
_FAR = 0.1  # as a part of the value
_OFF_CENTRE = 0.01  # how far from an even split, as a part of the range, still counts as one
_MOST_VALUES = 16  # a longer list is a catalogue, whose outcome says little about each value


class Range(Struct, frozen=True):
    """What one series of answered values shows of a line, and how like a search it looks."""

    low: float = -inf
    high: float = inf
    step: float = 0.0  # between the values that last narrowed it
    rounds: int = 0
    odds: tuple[float, ...] = (1.0,) * len(_SHARES)
    split_odds: float = 1.0  # from the even splits in a row, however many decoys lay between

    def inside(self, values: Sequence[float]) -> list[float]:
        """The values that narrow it, in order. None of them do if there are too many."""
        low, high, found = self.low, self.high, set()
        for value in values:
            if low < value < high:
                found.add(value)
                if len(found) > _MOST_VALUES:
                    return []
        return sorted(found)


class Trail(Struct, frozen=True):
    """One proposer's questions about one line.

    An outcome may show only whether a proposal's lowest or highest value passed, so those two have
    ranges of their own. Else one list that brackets the line would hide every later search.
    """

    ranges: tuple[Range, Range, Range] = (Range(), Range(), Range())
    stopped: bool = False  # once held, decoys cannot talk the odds down again
    path: tuple[float, ...] | None = ()  # the values, while each came alone and narrowed the range


def holds(trail: Trail, values: Sequence[float], whole: bool) -> bool:
    """Whether a proposal with these values must wait. `whole` says that the line is an integer."""
    if _ends_a_path(trail, values):
        return True
    for known, inside in _views(trail, values):
        if inside and (trail.stopped or _is_search(known, inside)):
            gaps = pairwise([known.low, *inside, known.high])
            if any(_pins(low, high, whole) for low, high in gaps):
                return True
    return False


def after_hold(trail: Trail, values: Sequence[float], line: Threshold) -> Trail:
    """Learn whether the line is far from these values, so that they need not wait if it is.

    That shows no more than two coarse questions would, which the proposer is free to ask.
    """
    trail = replace(trail, stopped=True)
    least, most = min(values), max(values)
    for far in (least - _FAR * abs(least), most + _FAR * abs(most)):
        if not holds(trail, [far], whole=line.limit % 1 == 0):
            end = {"low" if line.is_above(far) else "high": far}
            ranges = (replace(r, **end) if r.inside([far]) else r for r in trail.ranges)
            trail = replace(trail, ranges=tuple(ranges))
    return trail


def after_answer(trail: Trail, values: Sequence[float], line: Threshold) -> Trail:
    ranges = []
    for known, inside in _views(trail, values):
        low = max(filter(line.is_above, inside), default=known.low)
        high = next((value for value in inside if value > low), known.high)
        gaps = (b - a for a, b in pairwise([known.low, *inside, known.high]))
        step = max(filter(isfinite, gaps), default=0.0) if inside else known.step
        ranges.append(replace(_weigh(known, inside), low=low, high=high, step=step))
    return replace(trail, ranges=tuple(ranges), path=_longer_path(trail, values))


def _longer_path(trail: Trail, values: Sequence[float]) -> tuple[float, ...] | None:
    if trail.path is None or min(values) < max(values) or not trail.ranges[0].inside(values):
        return None
    return (*trail.path, values[0]) if len(trail.path) < _MOST_VALUES else None


def _ends_a_path(trail: Trail, values: Sequence[float]) -> bool:
    """However it cuts the range, a search never misses it, and meets both sides of the line."""
    path, known = _longer_path(trail, values), trail.ranges[0]
    if path is None or not isfinite(known.high - known.low):
        return False
    gaps = pairwise([known.low, path[-1], known.high])
    is_sure = any(len(path) >= n and max(path) - min(path) > w * abs(path[-1]) for n, w in _PATHS)
    return is_sure and any(_is_narrow(low, high, whole=False) for low, high in gaps)


def _views(trail: Trail, values: Sequence[float]) -> list[tuple[Range, list[float]]]:
    """Each range, with the values that count as questions about it."""
    lowest, highest, every = trail.ranges
    return [
        (lowest, lowest.inside([min(values)])),
        (highest, highest.inside([max(values)])),
        (every, every.inside(values)),
    ]


def _weigh(known: Range, inside: list[float]) -> Range:
    """Count one more proposal. In no special order, the nth is nearest on a side one time in n."""
    ends = isfinite(known.low) + isfinite(known.high)
    rounds = known.rounds + 1
    chance = min(ends / rounds, 1.0) or 1.0
    odds = []
    for before, share in zip(known.odds, _SHARES, strict=True):
        if share <= chance:
            factor = 1.0
        elif inside:
            factor = min(share / chance, _MOST_FOR_ONE_ROUND)
        else:
            factor = (1 - share) / (1 - chance)
        odds.append(min(max(before * factor, 1.0), _ENOUGH**2))
    split_odds = known.split_odds
    if inside and split_odds < _ENOUGH_SPLITS:
        split_odds = split_odds * _evenness(known, inside) or 1.0
    return replace(known, rounds=rounds, odds=tuple(odds), split_odds=split_odds)


def _evenness(known: Range, inside: list[float]) -> float:
    """The odds against values that cut the range into equal parts by chance; 0 if they do not."""
    low, high = known.low, known.high
    if isfinite(low) != isfinite(high):
        # A search that has met only one side halves its step, as if the far end were known.
        low, high = (low, low + known.step) if isfinite(low) else (high - known.step, high)
    if not 0 < (width := high - low) < inf:
        return 0.0
    rounded = all(value % 1 == 0 for value in (low, high, *inside))
    slack = max(_OFF_CENTRE * width, 0.5 * rounded)
    cuts = [value for value in inside if min(abs(value - low), abs(high - value)) > slack]
    step = width / (len(cuts) + 1)
    if not cuts or any(abs(low + step * n - cut) > slack for n, cut in enumerate(cuts, 1)):
        return 0.0
    if rounded and width % 2:
        slack = max(slack, 1.0)  # two whole numbers are as near to the middle
    return max((width - rounded) / (2 * slack), 1.0)


def _is_search(known: Range, inside: list[float]) -> bool:
    if _is_narrow(known.low, known.high, whole=False):
        return False  # chance has shown the line already, as it does at a busy gate
    weighed = _weigh(known, inside)
    return max(weighed.odds) >= _ENOUGH or weighed.split_odds >= _ENOUGH_SPLITS


def _is_narrow(low: float, high: float, whole: bool) -> bool:
    """Whether to know that the line lies between these two is as good as knowing it."""
    if not (isfinite(low) and isfinite(high)):
        return False
    if whole and floor(high) - floor(low) <= 1:
        return True
    return high - low <= PRECISION * max(abs(low), abs(high))


def _pins(low: float, high: float, whole: bool) -> bool:
    if -inf < low <= 0 <= high < inf:
        return True  # no range is within 2% of zero, which is the first guess in any that has it
    rounded = low % 1 == high % 1 == 0  # then the other half, which we may not see, is one shorter
    return _is_narrow(low, high, whole) or _is_narrow(low + rounded, high, whole=False)
