"""Finds the member that writes faster than the disk, without waiting for the answers.

A stream delivers nothing while it works through such a queue, so the meter is silent just when it
is needed. Only then is each write counted as it arrives, which costs a copy of it.
"""

import time
from collections import Counter
from collections.abc import Callable

from parley.broker.quotas.meter import writer_of
from parley.bus.connection import Connection
from parley.bus.link import Frame
from parley.bus.names import Names
from parley.bus.quotas import COUNTED
from parley.protocol.limits import MIB

MESSAGES_A_SECOND = 2_048
BYTES_A_SECOND = 256 * MIB


async def watch_arrivals(
    connection: Connection, names: Names, pause: Callable[[str], None]
) -> None:
    """Until the connection is closed, call `pause` with the token of any member that floods."""
    arrived, since = Counter[str](), time.monotonic()

    def count(frame: Frame) -> None:
        nonlocal since
        if time.monotonic() > since + 1:
            arrived.clear()
            since = time.monotonic()
        writer, size = writer_of(frame), len(frame.head) + len(frame.data)
        arrived[writer] += max(size, BYTES_A_SECOND // MESSAGES_A_SECOND)
        if writer and arrived[writer] > BYTES_A_SECOND:
            pause(writer)

    for kind in COUNTED:
        await connection.subscribe(names.slots(kind), count)
