"""A budget's calendar periods. Each begins at midnight in its zone, and a week on Monday."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo

from parley.protocol.choice.budgets import Period
from parley.protocol.times import to_instant

_MONTHS = {"month": 1, "quarter": 3, "year": 12}


def periods(per: Period, zone: tzinfo, first: int, last: int) -> Iterator[tuple[int, int]]:
    """The start and end of each period from that of `first` to that of `last`, and at least one."""
    day = to_instant(first).astimezone(zone).date()
    while True:
        start, day = _days(per, day)
        end = _midnight(day, zone)
        yield _midnight(start, zone), end
        if end > last:
            return


def _days(per: Period, day: date) -> tuple[date, date]:
    """The first day of the period that holds `day`, and that of the next."""
    if per == "day":
        return day, day + timedelta(1)
    if per == "week":
        monday = day - timedelta(day.weekday())
        return monday, monday + timedelta(7)
    start = (day.month - 1) // _MONTHS[per] * _MONTHS[per]
    years, end = divmod(start + _MONTHS[per], 12)
    return date(day.year, start + 1, 1), date(day.year + years, end + 1, 1)


def _midnight(day: date, zone: tzinfo) -> int:
    return int(datetime.combine(day, time(), zone).timestamp()) * 1000
