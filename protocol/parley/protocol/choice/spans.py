"""`within` and `free_in`: a time, or the span from it up to another, against windows or a calendar.

A span holds its start and not its end, so it may end as a window closes or an event begins. A date
is its whole day. A time without an offset is on the owner's clock.
"""

from bisect import bisect_right
from datetime import tzinfo
from functools import lru_cache
from itertools import accumulate

from parley.protocol.choice.cells import DATE, INSTANT, TIME, WALL, Cell, Moment, as_ordered
from parley.protocol.choice.logic import Answer
from parley.protocol.choice.scope import Calendar
from parley.protocol.choice.windows import Windows
from parley.protocol.choice.zones import DAY, reading_at, to_instant, wall_range

# Repeating events are worked out up to the time asked about, which the proposer chooses.
_YEARS = range(1970, 2100)


@lru_cache(4096)
def _years(first_day: int, last_day: int) -> tuple[int, ...]:
    """The years that these days span, or none if either is out of range."""
    first, last = (reading_at(day * DAY).year for day in (first_day, last_day))
    return tuple(range(first, last + 1)) if first in _YEARS and last in _YEARS else ()


def _read_span(start: Cell, end: Cell) -> tuple[str, int, int] | None:
    """The span's kind, and its first and last microsecond."""
    if type(start) is not Moment or type(end) is not Moment:
        start, end = as_ordered(start), as_ordered(end)
        if type(start) is not Moment or type(end) is not Moment:
            return None
    kind, first, stop = start.kind, start.microseconds, end.microseconds
    if kind != end.kind or (stop < first and kind != TIME):
        return None
    if stop < first or kind == DATE:
        stop += DAY
    return kind, first, stop - (stop > first)


def is_within(windows: Windows, zone: tzinfo | None, start: Cell, end: Cell) -> Answer:
    if (span := _read_span(start, end)) is None:
        return None
    kind, first, last = span
    if kind == INSTANT:
        if zone is None:
            return None
        first, last = wall_range(first, last, zone)
    if kind in (INSTANT, WALL):
        return windows.hold(first, last)
    if kind == DATE:  # it does not say whether its hours would fit
        return windows.hold(first, last) or (None if windows.have_hours else False)
    if kind == TIME:  # known only if the day makes no difference
        answers = {windows.hold(first + day * DAY, last + day * DAY) for day in range(7)}
        return answers.pop() if len(answers) == 1 else None
    return None


class BusyTimes:
    """A calendar as it stands during one assessment, asked about a year at a time."""

    def __init__(self, calendar: Calendar, zone: tzinfo | None) -> None:
        self._calendar, self._zone = calendar, zone
        self._years: dict[int, tuple[list[int], list[int]]] = {}

    def is_free(self, start: Cell, end: Cell) -> Answer:
        if (span := _read_span(start, end)) is None:
            return None
        kind, first, last = span
        if kind in (WALL, DATE) and self._zone is not None:
            ends = to_instant(first, self._zone), to_instant(last, self._zone)
            first, last = min(ends), max(ends)
        elif kind != INSTANT:
            return None
        if not (years := _years(first // DAY, last // DAY)):
            return None
        for year in years:
            starts, latest_ends = self._years.get(year) or self._read(year)
            if (begun := bisect_right(starts, last)) and latest_ends[begun - 1] > first:
                return False
        return True

    def _read(self, year: int) -> tuple[list[int], list[int]]:
        """The starts of its events in order, and the latest end of any up to each."""
        busy = sorted(span for span in self._calendar.busy(year, self._zone) if span[0] < span[1])
        self._years[year] = [s for s, _ in busy], list(accumulate((e for _, e in busy), max))
        return self._years[year]
