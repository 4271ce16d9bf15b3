"""Times as a person types and reads them."""

from datetime import UTC, datetime

import click

from parley import clock
from parley.cli.shared import Duration
from parley.protocol.times import to_instant, to_millis


class Past(click.ParamType[int]):
    """Milliseconds, written as `now`, an age such as `2h`, or an ISO time that defaults to UTC."""

    name = "time"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        text = str(value).strip().upper()
        try:
            instant = datetime.fromisoformat(text)
        except ValueError:
            try:
                age = 0 if text == "NOW" else Duration().convert(text, param, ctx)
            except click.BadParameter:
                self.fail(f"{value!r} is no time such as 2030-06-01T09:00Z, or age such as 2h")
            return max(0, clock.now() - round(1000 * age))
        return max(0, to_millis(instant if instant.tzinfo else instant.replace(tzinfo=UTC)))


def local_time(millis: int) -> str:
    return to_instant(millis).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def time_left(deadline: int, now: int) -> str:
    seconds = max(0, deadline - now) // 1000
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"
