"""Finds the proposals that have no receipt, without reading the group's closed decisions."""

import asyncio

from parley.bus.bus import Bus
from parley.bus.names import is_id

_NEWEST = 8


async def count_open(bus: Bus) -> int:
    """By the streams' sizes. Junk that a proposer stored in place of a proposal counts too."""
    # Receipts first: a decision that opens or closes meanwhile can then only raise the count.
    receipts, proposals = await bus.bounds("receipt"), await bus.bounds("proposal")
    return max(proposals.messages - receipts.messages, 0)


async def open_ids(bus: Bus) -> set[str]:
    """The streams' sizes say how many are open. Mostly that is none, or a few of the newest."""
    # Receipts first: a decision that opens or closes meanwhile can then only raise the count.
    receipts, proposals = await bus.bounds("receipt"), await bus.bounds("proposal")
    if not (count := proposals.messages - receipts.messages):
        return set()
    if 0 < count <= _NEWEST:
        first = max(proposals.first, proposals.last - _NEWEST + 1)
        newest = await bus.read_from("proposal", first, proposals.last - first + 1)
        ids = [stored.id for stored in newest if is_id(stored.id)]
        closed = await asyncio.gather(*(bus.read("receipt", id) for id in ids))
        found = {id for id, receipt in zip(ids, closed, strict=True) if receipt is None}
        if len(found) == count:
            return found
    return set(filter(is_id, await bus.ids("proposal") - await bus.ids("receipt")))
