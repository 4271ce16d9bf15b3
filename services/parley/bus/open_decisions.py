"""Finds the proposals that have no receipt, without reading the group's closed decisions."""

from collections.abc import Callable, Collection

from parley.bus.bus import Bounds, Bus
from parley.bus.names import is_id
from parley.runtime.tasks import all_of

_NEWEST = 8
_MOST_LIKELY = 256
_AT_ONCE = 256


async def count_open(bus: Bus) -> int:
    """By the streams' sizes. Junk that a proposer stored in place of a proposal counts too."""
    return max((await _count(bus))[0], 0)


async def open_ids(bus: Bus, likely: Callable[[], Collection[str]] = tuple) -> set[str]:
    """The streams' sizes say how many are open. Every id is listed only if some are not found.

    Mostly none is open, or a few of the newest. `likely` gives other ids to try, all of which were
    proposed before this call.
    """
    count, proposals = await _count(bus)
    found: set[str] = set()
    if count > 0:
        first = max(proposals.first, proposals.last - _NEWEST + 1)
        newest = await bus.read_from("proposal", first, proposals.last - first + 1)
        found = await _open_among(bus, [stored.id for stored in newest if is_id(stored.id)])
    if len(found) < count and len(others := set(likely()) - found) <= _MOST_LIKELY:
        found |= await _open_among(bus, others)
    if len(found) == count:
        return found
    listed = list(filter(is_id, await bus.ids("proposal") - await bus.ids("receipt")))
    closed: list[bool] = []
    for start in range(0, len(listed), _AT_ONCE):
        closed += await all_of(_is_long_closed(bus, id) for id in listed[start : start + _AT_ONCE])
    return {id for id, is_closed in zip(listed, closed, strict=True) if not is_closed}


async def _count(bus: Bus) -> tuple[int, Bounds]:
    # Receipts first: a decision that opens or closes meanwhile can then only raise the count.
    receipts, proposals = await bus.bounds("receipt"), await bus.bounds("proposal")
    return proposals.messages - receipts.messages, proposals


async def _is_long_closed(bus: Bus, id: str) -> bool:
    """An archived proposal can stay in its stream after its receipt has left."""
    return await bus.archived.closed_long_ago("receipt", id) is not None


async def _open_among(bus: Bus, ids: Collection[str]) -> set[str]:
    async def is_open(id: str) -> bool:
        if await bus.holds("receipt", id) or await _is_long_closed(bus, id):
            return False
        return await bus.holds("proposal", id)

    states = await all_of(map(is_open, ids))
    return {id for id, state in zip(ids, states, strict=True) if state}
