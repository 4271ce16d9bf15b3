"""Audit records and confirmations, read by sequence and merged into one order of time."""

import asyncio
from collections.abc import Mapping
from itertools import takewhile
from typing import NamedTuple

from parley.bus.bus import Bounds, Bus
from parley.bus.errors import Unreachable
from parley.bus.following import read_window, windows
from parley.bus.stored import Stored
from parley.protocol.messages.shapes import Kind
from parley.runtime.logs import log

STREAMS: tuple[Kind, ...] = ("audit", "confirm")
WINDOW = 1024


class Place(NamedTuple):
    """The last message read. Its subject tells whether the stream is still the same one."""

    seq: int
    subject: str


class Batch(NamedTuple):
    messages: list[Stored]
    places: dict[Kind, Place]
    is_last: bool


async def read_batch(bus: Bus, places: Mapping[Kind, Place], since: int) -> Batch:
    reads = await asyncio.gather(*(_read_next(bus, k, places.get(k), since) for k in STREAMS))
    # Neither stream runs ahead of the other, so that events keep the order in which they closed.
    ends = [max(stored.time for stored in window) for window, more in reads if more]
    messages, moved = [], {}
    for kind, (window, _) in zip(STREAMS, reads, strict=True):
        if taken := list(takewhile(lambda stored: not ends or stored.time <= min(ends), window)):
            messages += [stored for stored in taken if stored.time >= since]
            moved[kind] = Place(taken[-1].seq, taken[-1].subject)
    return Batch(sorted(messages, key=lambda stored: stored.time), moved, not ends)


async def _read_next(
    bus: Bus, kind: Kind, place: Place | None, since: int
) -> tuple[list[Stored], bool]:
    """The next messages, and whether more follow them."""
    bounds, in_place = await asyncio.gather(bus.bounds(kind), _is_in_place(bus, kind, place))
    if place and not in_place and bounds.messages:
        log().warning("stream_changed", kind=kind, effect="reading it again")
    after = place.seq if place and in_place else await _first_at(bus, kind, bounds, since) - 1
    for window in windows(bounds, after, WINDOW):
        found = await read_window(bus, kind, bounds, window)
        if len(found) < len(window) and bounds.has_no_gaps:
            raise Unreachable(f"the broker cannot read all of its {kind} stream yet")
        if found:
            return found, window.stop <= bounds.last
    return [], False


async def _is_in_place(bus: Bus, kind: Kind, place: Place | None) -> bool:
    """False after a restore from backup, which gives old sequences to new messages."""
    found = await bus.read_seq(kind, place.seq) if place else None
    return found is not None and Place(found.seq, found.subject) == place


async def _first_at(bus: Bus, kind: Kind, bounds: Bounds, since: int) -> int:
    """A sequence with nothing from `since` or later before it."""
    low, high = max(bounds.first, 1), bounds.last
    while since and low < high:
        middle = (low + high) // 2
        if (stored := await bus.read_seq(kind, middle)) and stored.time < since:
            low = middle + 1
        else:
            high = middle
    return low
