"""Dates and times as spreadsheets show them. Each is read under every order, into ISO text."""

import re
from contextlib import suppress
from datetime import date, timedelta

from parley.protocol.choice.cells import Moment, read_cell

ORDERS = ("dmy", "mdy", "ymd")

_YEAR = "january february march april may june july august september october november december"
MONTHS = _YEAR.split()
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<m>[a-z]{3,9})\.?"
_SPELT = [
    re.compile(rf"{_WEEKDAY}{_DAY}[- /](?:of )?{_MONTH},?[- /](?P<y>\d{{4}}|\d\d)", re.ASCII),
    re.compile(rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- ](?P<y>\d{{4}})", re.ASCII),
]
_NUMERIC = re.compile(rf"{_WEEKDAY}(\d{{4}}|\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d?)", re.ASCII)
_CLOCK = re.compile(
    r"(?:(?P<date>.+?)(?:,? | at |t))??"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?P<utc> ?(?:utc|gmt|z))?",
    re.ASCII,
)


def read_moment(text: str) -> dict[str, str]:
    """The ISO text under each order that can read `text`. Empty for what is no date or time."""
    if len(text) > 60:
        return {}
    if text[:2].isdigit() and isinstance(read_cell(text), Moment):
        return dict.fromkeys(ORDERS, text)
    text = text.lower()
    clock = _CLOCK.fullmatch(text)
    if not clock or not (clock["minute"] or clock["half"]):
        return _read_date(text)
    if not (at := _read_clock(clock)):
        return {}
    if not clock["date"]:
        return dict.fromkeys(ORDERS, at)
    days = _read_date(clock["date"])
    if at.startswith("24"):
        after = {o: date.fromisoformat(d) + timedelta(1) for o, d in days.items() if d < "9999"}
        return {order: f"{day}T00{at[2:]}" for order, day in after.items()}
    return {order: f"{day}T{at}" for order, day in days.items()}


def _read_clock(clock: re.Match[str]) -> str | None:
    hour, minute, second = (int(part or 0) for part in clock.group("hour", "minute", "second"))
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p") if 1 <= hour <= 12 else 99
    if max(minute, second) > 59 or (hour, minute, second) > (24, 0, 0):
        return None
    return f"{hour:02}:{minute:02}" + (f":{second:02}" if second else "") + "Z" * bool(clock["utc"])


def _read_date(text: str) -> dict[str, str]:
    if numeric := _NUMERIC.fullmatch(text):
        first, separator, second, third = numeric.groups()
        if len(first) == 4:
            return _in_any_order(_iso_date(first, second, third))
        if separator == ".":  # day first wherever it is written; but 1.2.10 is a version
            is_date = len(third) == 4 or len(first) == len(second) == 2
            return _in_any_order(_iso_date(third, second, first)) if is_date else {}
        readings = (third, second, first), (third, first, second), (first, second, third)
        days = (_iso_date(*reading) for reading in readings)
        return {order: day for order, day in zip(ORDERS, days, strict=True) if day}
    for spelt in filter(None, (pattern.fullmatch(text) for pattern in _SPELT)):
        for number, month in enumerate(MONTHS, 1):
            if month.startswith(spelt["m"]):
                return _in_any_order(_iso_date(spelt["y"], str(number), spelt["d"]))
    return {}


def _in_any_order(day: str | None) -> dict[str, str]:
    return dict.fromkeys(ORDERS, day) if day else {}


def _iso_date(year: str, month: str, day: str) -> str | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as strptime's %y
    with suppress(ValueError):
        if len(year) > 1 and len(day) <= 2:
            return date(century + int(year), int(month), int(day)).isoformat()
    return None
