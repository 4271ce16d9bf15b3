"""Times as a person types and reads them."""

from contextlib import suppress
from datetime import datetime
from typing import Literal

import click

from parley import clock
from parley.flags import Duration
from parley.protocol.times import to_instant, to_millis


def read_time(text: str, now: int, direction: Literal[-1, 1]) -> int | None:
    """An ISO time, `now`, or a duration such as `2h` before or after now. None for other text."""
    text = text.strip().upper()
    with suppress(ValueError):
        return to_millis(datetime.fromisoformat(text))
    with suppress(click.BadParameter):
        return now + direction * round(1000 * Duration().convert(text, None, None))
    return now if text == "NOW" else None


class Past(click.ParamType[int]):
    name = "time"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        if (time := read_time(str(value), clock.now(), -1)) is None:
            self.fail(f"{value!r} is no time such as 2030-06-01T09:00Z, or age such as 2h")
        return max(0, time)


def local_time(millis: int) -> str:
    return to_instant(millis).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def time_left(deadline: int, now: int) -> str:
    seconds = max(0, deadline - now) // 1000
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"
