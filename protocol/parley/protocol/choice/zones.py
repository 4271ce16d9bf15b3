"""Between instants and an owner's wall clock. Both count microseconds from 1970-01-01T00:00."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

MINUTE = 60_000_000
DAY = 24 * 60 * MINUTE
MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# `datetime` ends at the years 1 and 9999, and an offset must not carry a time past them.
_EARLIEST, _LATEST = -719_160 * DAY, 2_932_894 * DAY


def reading_at(microseconds: int) -> datetime:
    return EPOCH + min(max(microseconds, _EARLIEST), _LATEST) * MICROSECOND


def to_wall(instant: int, zone: tzinfo) -> int:
    offset = _steady_offset(instant // DAY, zone)
    return instant + (_offset(instant, zone) if offset is None else offset)


def to_instant(wall: int, zone: tzinfo) -> int:
    """Of a time that the clock shows twice, the first."""
    return wall - _microseconds(zone.utcoffset(reading_at(wall).replace(tzinfo=None)))


def wall_range(start: int, end: int, zone: tzinfo) -> tuple[int, int]:
    """The earliest and the latest that the clock shows from `start` to `end`, both included."""
    if (day := start // DAY) == end // DAY and (offset := _steady_offset(day, zone)) is not None:
        return start + offset, end + offset
    first, last = to_wall(start, zone), to_wall(end, zone)
    before, after = first - start, last - end
    if after >= before:
        return first, last
    # The clock goes back on the way, so its ends need not be its extremes.
    change = start + bisect_left(range(start, end), True, key=lambda t: _offset(t, zone) != before)
    return min(first, change + after), max(last, change - 1 + before)


@lru_cache(4096)
def _steady_offset(day: int, zone: tzinfo) -> int | None:
    """The offset throughout a UTC day, or None if the clock changes on it."""
    offset = _offset(day * DAY, zone)
    return offset if offset == _offset((day + 1) * DAY, zone) else None


def _offset(instant: int, zone: tzinfo) -> int:
    return _microseconds(reading_at(instant).astimezone(zone).utcoffset())


def _microseconds(offset: timedelta | None) -> int:
    return offset // MICROSECOND if offset else 0
