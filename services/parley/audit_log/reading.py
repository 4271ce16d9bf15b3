"""What the broker shows of the audit stream, read so that a failover never looks like a loss.

A leader that has just been elected can answer before it has applied the last writes. So whatever
should be there and is not is asked for again, after a pause.
"""

import asyncio
from collections.abc import Iterator

from parley.bus.bus import Bounds, Bus
from parley.bus.errors import NoStream
from parley.bus.stored import Stored
from parley.protocol.errors import CheckFailed
from parley.protocol.log.entries import Entry
from parley.protocol.messages.shapes import Kind

WINDOW = 1024
SECOND_LOOK_SECONDS = 2.0

_NOTHING = Bounds(0, 0, 0, "")


def entry_of(stored: Stored) -> Entry:
    try:
        signed = stored.signed
    except CheckFailed:
        signed = None
    return Entry.of(stored.seq, stored.id, stored.data, signed)


async def read_bounds(bus: Bus, kind: Kind = "audit", *, expect: int = 0) -> Bounds:
    """`expect` is a sequence that the stream is known to have reached."""
    bounds = await _bounds(bus, kind)
    if bounds.last < expect:
        await asyncio.sleep(SECOND_LOOK_SECONDS)
        bounds = await _bounds(bus, kind)
    return bounds


async def read_window(bus: Bus, bounds: Bounds, wanted: range) -> list[Stored]:
    """The audit messages with these sequences. Those outside `bounds` are not asked for."""
    first, stop = max(wanted.start, bounds.first, 1), min(wanted.stop, bounds.last + 1)
    if first >= stop:
        return []
    found = await bus.read_from("audit", first, stop - first)
    if len(found) < stop - first and bounds.messages == bounds.last + 1 - bounds.first:
        await asyncio.sleep(SECOND_LOOK_SECONDS)
        found = await bus.read_from("audit", first, stop - first)
    return found


def windows(first: int, last: int, size: int = WINDOW) -> Iterator[range]:
    return (range(seq, min(seq + size, last + 1)) for seq in range(max(first, 1), last + 1, size))


async def _bounds(bus: Bus, kind: Kind) -> Bounds:
    try:
        return await bus.bounds(kind)
    except NoStream:
        return _NOTHING
