"""When an iCalendar file (RFC 5545) says that its owner is busy.

An event that cannot be read refuses the whole file, since to skip it would book over it.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from parley.files.text import quote
from parley.protocol.choice.zones import EPOCH, MICROSECOND
from parley.protocol.errors import InputError

_FOLD = re.compile(r"\n[ \t]")
_EVENT = re.compile(r"^BEGIN:VEVENT$(.*?)^END:VEVENT$\n?", re.I | re.M | re.S)
_ALARM = re.compile(r"^BEGIN:VALARM$.*?^END:VALARM$", re.I | re.M | re.S)
_BOUNDARY = re.compile(r"^(?:BEGIN|END):VEVENT$", re.I | re.M)
# Parsing is slow, so an event keeps only the lines that say when it is and whether it counts.
_TIMING = re.compile(
    r"^(?!STATUS:CONFIRMED$|TRANSP:OPAQUE$|SEQUENCE:0$)[ \t]*((?:DTSTART|DTEND|DURATION|RRULE|RDATE"
    r"|EXDATE|RECURRENCE-ID|SEQUENCE|STATUS|TRANSP)[;:].*)",
    re.I | re.M,
)
_UID = re.compile(r"^UID(?:;[^:\n]*)?:(.*)", re.I | re.M)
_REPEATS = re.compile(r"^(?:RRULE|RDATE|EXDATE|RECURRENCE-ID)", re.I | re.M)
_TOO_OFTEN = re.compile(r"^RRULE.*FREQ=(?:SECONDLY|MINUTELY)", re.I | re.M)
_MARGIN = timedelta(days=2)  # a day or a floating time may lie in any zone

Span = tuple[date, date]


class Events:
    """A parsed calendar. Its repeating events are worked out a year at a time."""

    def __init__(self, text: str) -> None:
        self._single: list[Span] = []
        self._years: dict[tuple[int, tzinfo | None], list[tuple[int, int]]] = {}
        text, uids = _trim(text)
        with _reading():
            calendars = icalendar.Calendar.from_ical(text.encode(), multiple=True)
            self._series = [self._take(calendar, uids) for calendar in calendars]

    def busy(self, year: int, zone: tzinfo | None) -> list[tuple[int, int]]:
        if (year, zone) not in self._years:
            first, last = (datetime(y, 1, 1, tzinfo=UTC) for y in (year, year + 1))
            spans = [s for s in self._single if s[0].year - 1 <= year <= s[1].year + 1]
            with _reading():
                for series in self._series:
                    spans += _busy_spans(series.between(first - _MARGIN, last + _MARGIN))
                pairs = [(_instant(start, zone), _instant(end, zone)) for start, end in spans]
            # An event that ends before it starts is busy between the two.
            self._years[year, zone] = [(min(pair), max(pair)) for pair in pairs]
        return self._years[year, zone]

    def _take(self, calendar: Any, uids: Iterator[tuple[str, bool]]) -> Any:
        """Keep the events that happen once, and return a query for the rest."""
        once: dict[str, list[Any]] = {}
        repeating = []
        for event in calendar.walk("VEVENT"):
            uid, repeats = next(uids)
            _require_sound(event, uid)
            if repeats:
                event["UID"] = uid
                repeating.append(event)
            else:
                once.setdefault(uid, []).append(event)
        single: list[Span] = []
        for versions in once.values():
            latest = max(event.get("SEQUENCE", 0) for event in versions)
            single += _busy_spans(e for e in versions if e.get("SEQUENCE", 0) == latest)
        if name := calendar.get("X-WR-TIMEZONE"):  # as the library does for repeating events
            zone = ZoneInfo(name)
            single = [(_in_zone(start, zone), _in_zone(end, zone)) for start, end in single]
        self._single += single
        for component in calendar.walk("VFREEBUSY"):
            _require_sound(component, "")
            periods = _listed(component.get("FREEBUSY"))
            self._single += [(p.start, p.end) for p in periods if p.params.get("FBTYPE") != "FREE"]
        calendar.subcomponents = repeating
        return recurring_ical_events.of(calendar)


def _trim(text: str) -> tuple[str, Iterator[tuple[str, bool]]]:
    """The text without what is no matter here; and each event's UID, and whether it repeats."""
    lines = _FOLD.sub("", text.strip().replace("\r\n", "\n").replace("\r", "\n")).split("\n")
    text = "\n".join(filter(None, map(str.rstrip, lines)))
    if not text[:15].upper().startswith("BEGIN:VCALENDAR"):
        raise InputError("this is not an iCalendar file, which starts with BEGIN:VCALENDAR")
    ends = [boundary[0] in "Ee" for boundary in _BOUNDARY.findall(text)]
    if text[-13:].upper() != "END:VCALENDAR" or ends != [False, True] * (len(ends) // 2):
        raise InputError("the calendar is cut short: an END:VEVENT or END:VCALENDAR is missing")
    uids: list[str] = []
    repeating: set[str] = set()

    def trim(event: re.Match[str]) -> str:
        body = _ALARM.sub("", event[1])
        uid = found[1] if (found := _UID.search(body)) else f"number {len(uids) + 1}"
        timing = "\n".join(_TIMING.findall(body))
        uids.append(uid)
        if _REPEATS.search(timing):
            repeating.add(uid)
            if _TOO_OFTEN.search(timing):
                raise InputError(f"the event {quote(uid)} repeats more often than hourly")
        return f"BEGIN:VEVENT\n{timing}\nEND:VEVENT\n"

    return _EVENT.sub(trim, text), ((uid, uid in repeating) for uid in uids)


def _require_sound(event: Any, uid: str) -> None:
    if event.errors:
        name, why = event.errors[0]
        raise InputError(f"the event {quote(uid)} has a bad {name or 'line'}: {quote(why)}")
    if event.name == "VEVENT" and "DTSTART" not in event:
        raise InputError(f"the event {quote(uid)} has no DTSTART")
    for value in (event.get("DTSTART"), event.get("DTEND")):
        moment = value and value.dt
        if isinstance(moment, datetime) and moment.tzinfo is None and "TZID" in value.params:
            zone = quote(value.params["TZID"])
            raise InputError(f"the event {quote(uid)} is in the unknown time zone {zone}")


def _busy_spans(events: Iterable[Any]) -> Iterator[Span]:
    for event in events:
        if event.get("STATUS", "").upper() == "CANCELLED":
            continue
        if event.get("TRANSP", "").upper() == "TRANSPARENT":
            continue
        start = event["DTSTART"].dt
        end = event["DTEND"].dt if "DTEND" in event else _end(start, event.get("DURATION"))
        if end == start and not isinstance(start, datetime):
            end += timedelta(days=1)
        yield start, end


def _end(start: date, duration: Any) -> date:
    """A duration's days go by the calendar, and its hours by elapsed time."""
    length: timedelta = duration.dt if duration else timedelta()
    if not isinstance(start, datetime) or start.tzinfo is None:
        return start + length
    days = timedelta(length.days)
    return (start + days).astimezone(UTC) + (length - days)


def _in_zone(moment: date, zone: tzinfo) -> date:
    return moment.replace(tzinfo=moment.tzinfo or zone) if isinstance(moment, datetime) else moment


def _instant(moment: date, zone: tzinfo | None) -> int:
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    if moment.tzinfo is None:
        if zone is None:
            raise InputError("it has all-day events or times in no zone, so give the sheet a zone")
        moment = moment.replace(tzinfo=zone)
    return (moment - EPOCH) // MICROSECOND


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


@contextmanager
def _reading() -> Iterator[None]:
    """The libraries raise errors of many kinds on a malformed file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"cannot read the calendar: {quote(str(error))}") from None
