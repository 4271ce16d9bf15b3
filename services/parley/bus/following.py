"""Reads a stream in order of sequence, so that a failover never looks like a loss.

A leader that has just been elected can answer before it has applied the last writes. So whatever
should be there and is not is asked for again, after a pause.
"""

from collections.abc import Iterator
from functools import partial

from parley.bus.bus import Bounds, Bus, look_twice
from parley.bus.errors import NoStream
from parley.bus.stored import Stored
from parley.protocol.decision.slots import SECOND_LOOK
from parley.protocol.messages.shapes import Kind

WINDOW = 1024
PAUSE = 4 * SECOND_LOOK  # longer than for a slot, since a loss raises an alarm


async def read_bounds(bus: Bus, kind: Kind, *, expect: int = 0) -> Bounds:
    """`expect` is a sequence that the stream is known to have reached. A lost stream is empty."""

    async def look() -> Bounds:
        try:
            return await bus.bounds(kind)
        except NoStream:
            return Bounds(0, 0, 0)

    return await look_twice(look, lambda bounds: bounds.last >= expect, PAUSE)


async def read_window(bus: Bus, kind: Kind, bounds: Bounds, wanted: range) -> list[Stored]:
    """The messages with these sequences. Those outside `bounds` are not asked for."""
    first = max(wanted.start, bounds.first, 1)
    count = min(wanted.stop, bounds.last + 1) - first
    look = partial(bus.read_from, kind, first, count)
    return await look_twice(look, lambda got: len(got) >= count or not bounds.has_no_gaps, PAUSE)


def windows(bounds: Bounds, after: int = 0, size: int = WINDOW) -> Iterator[range]:
    """The stream's sequences past `after`, `size` at a time."""
    first, stop = max(after + 1, bounds.first), bounds.last + 1
    return (range(seq, min(seq + size, stop)) for seq in range(first, stop, size))
