"""Weekly windows on a wall clock, such as "Mon-Fri 09:00-17:00" or "Sat 22:30-01:30"."""

import re
from math import inf

from parley.protocol.choice.values import clean_text, fold, show
from parley.protocol.choice.zones import DAY, MINUTE
from parley.protocol.errors import SheetError

_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAYS = {name[:end]: day for day, name in enumerate(_NAMES) for end in range(3, 10)}
_THURSDAY = 3  # 1970-01-01
_CLOCK = r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)"
_WINDOW = re.compile(rf"([a-z][a-z, -]*?)?[,: ]*(?:{_CLOCK}-{_CLOCK})?", re.ASCII)
_DASH = re.compile(" ?[-\u2010-\u2015\u2212] ?")


class Windows:
    """A window's days are those on which it opens. It holds its opening, and not its closing."""

    def __init__(self, written: list[object], place: str) -> None:
        if not written:
            raise SheetError(f"{place}: give one or more windows, such as 'Mon-Fri 09:00-17:00'")
        self.have_hours = False
        # For each weekday, the windows that reach into it, counted from its midnight.
        self._on: list[set[tuple[int, float]]] = [set() for _ in _NAMES]
        for index, text in enumerate(written):
            self._add(clean_text(text, f"{place}[{index}]"), f"{place}[{index}]")

    def hold(self, first: int, last: int) -> bool:
        """Whether one window holds both of these readings of the clock."""
        day, first_at = divmod(first, DAY)
        for opens, closes in self._on[(day + _THURSDAY) % 7]:
            if opens <= first_at and last - day * DAY < closes:
                return True
        return False

    def _add(self, text: str, place: str) -> None:
        match = _WINDOW.fullmatch(_DASH.sub("-", " ".join(fold(text[:200]).split())))
        days = None if match is None else _read_days(match[1] or "mon-sun")
        if match is None or not days or not match[0] or len(text) > 200:
            raise SheetError(
                f"{place}: cannot read the window {show(text)}; write days, 24-hour times or"
                " both, as in 'Mon-Fri 09:00-17:00', 'Sat,Sun' or '22:30-01:30'"
            )
        if match[2] is None:
            for day in days:
                in_a_row = next((n for n in range(7) if (day + n) % 7 not in days), inf)
                self._on[day].add((0, in_a_row * DAY))
            return
        opens, closes = ((int(match[n]) * 60 + int(match[n + 1])) * MINUTE for n in (2, 4))
        if opens in (closes, DAY):
            raise SheetError(f"{place}: {show(text)} has no length; a whole day is 00:00-24:00")
        self.have_hours = True
        for day in days:
            self._on[day].add((opens, closes + DAY * (closes < opens)))
            if closes < opens:
                self._on[(day + 1) % 7].add((opens - DAY, closes))


def _read_days(text: str) -> set[int] | None:
    days: set[int] = set()
    for run in text.replace(",", " ").split():
        ends = run.split("-")
        if len(ends) > 2 or not _WEEKDAYS.keys() >= set(ends):
            return None
        first, last = _WEEKDAYS[ends[0]], _WEEKDAYS[ends[-1]]
        days.update((first + n) % 7 for n in range((last - first) % 7 + 1))
    return days
