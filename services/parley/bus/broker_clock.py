"""The broker's clock, which stamps every message and so decides what is in time.

It is read now and then, and carried forward by the monotonic clock. So telling the time costs no
request, and setting this machine's clock changes nothing.
"""

import asyncio
import math
import time
from contextlib import suppress

from parley import clock
from parley.bus import api
from parley.bus.connection import Connection
from parley.bus.errors import BusError
from parley.bus.names import Names
from parley.bus.stored import parse_time
from parley.runtime.logs import log
from parley.runtime.tasks import until_next

_READ_EVERY = 5.0
TRUSTED_FOR = 2 * _READ_EVERY
_FRESH = 1.0
_SKEW_WORTH_A_WARNING = 2_000


class BrokerClock:
    """Tells the broker's time, in milliseconds, and warns if this machine's is far from it."""

    _skew_told = 0  # shared, since one command may connect several times

    def __init__(self, connection: Connection, names: Names) -> None:
        self._connection, self._names = connection, names
        self._offset = self._own_offset = _own_offset()
        self._read_at, self._reconnects = -math.inf, connection.reconnects
        self._reading = asyncio.Lock()
        self.stream_config: dict[str, object] = {}  # the proposal stream's, at the last reading

    def now(self) -> int:
        return int(self._offset + 1000 * time.monotonic())

    async def is_past(self, deadline: int) -> bool:
        """Yes only on a fresh reading, since the broker's clock may have been set back."""
        if deadline < self.now():
            await self.check(_FRESH)
        return deadline < self.now()

    async def check(self, max_age: float = TRUSTED_FOR) -> None:
        """Ask the broker, unless the last reading is recent and nothing casts doubt on it."""
        if self._is_doubtful(max_age):
            async with self._reading:
                if self._is_doubtful(max_age):
                    await self._read()

    def correct(self, reading: int, asked_at: float) -> None:
        """The broker's clock showed `reading` at some moment since the monotonic `asked_at`."""
        earliest, latest = reading - 1000 * time.monotonic(), reading + 1 - 1000 * asked_at
        if not earliest <= self._offset <= latest:
            self._offset = earliest

    async def follow(self) -> None:
        """Runs until cancelled."""
        while True:
            await asyncio.sleep(until_next(_FRESH))
            with suppress(BusError):  # whoever needs the broker reports that
                await self.check(_READ_EVERY)

    def _is_doubtful(self, max_age: float) -> bool:
        return (
            time.monotonic() - self._read_at > max_age
            or self._reconnects != self._connection.reconnects
            # This machine's clock was set, or it slept, which stops the monotonic one.
            or abs(_own_offset() - self._own_offset) > 1000 * _FRESH
        )

    async def _read(self) -> None:
        asked_at = time.monotonic()
        reading, self.stream_config = await _describe(self._connection, self._names)
        self.correct(reading, asked_at)
        self._read_at, self._own_offset = time.monotonic(), _own_offset()
        self._reconnects = self._connection.reconnects
        if self._read_at - asked_at < _FRESH:  # a slow reply says little about the skew
            self._report(round(self._own_offset - self._offset))

    def _report(self, skew: int) -> None:
        if abs(skew) < _SKEW_WORTH_A_WARNING:
            BrokerClock._skew_told = 0
        elif abs(skew - self._skew_told) >= _SKEW_WORTH_A_WARNING:
            BrokerClock._skew_told = skew
            how = f"{abs(skew) / 1000:,.0f} s {'ahead of' if skew > 0 else 'behind'}"
            log().warning("clock_skew", cause=f"this clock is {how} the broker's, which counts")


async def read_time(connection: Connection, names: Names) -> int:
    return (await _describe(connection, names))[0]


async def _describe(connection: Connection, names: Names) -> tuple[int, dict[str, object]]:
    if not (reply := await api.call(connection, names.api("STREAM.INFO", "proposal"))).ts:
        raise BusError("the broker does not tell its time; it needs nats-server 2.10.27 or later")
    return parse_time(reply.ts), reply.config


def _own_offset() -> float:
    return clock.now() - 1000 * time.monotonic()
