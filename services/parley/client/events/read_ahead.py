"""Reads the large slots of many decisions in one round trip, before they are checked.

A message's size is not known until it comes, and the broker drops a reader that is 64 MiB behind.
So the number of decisions starts small, and follows the size of the last ones. If a run of large
ones breaks the connection all the same, it starts small again, and nothing is lost.
"""

import asyncio
from collections.abc import Sequence

from parley.bus.bus import Bus
from parley.bus.errors import Reconnected
from parley.bus.stored import Stored
from parley.protocol.decision.slots import PROPOSAL, RECEIPT, Slot
from parley.protocol.group.identity import Identity
from parley.protocol.limits import MIB
from parley.runtime.tasks import cancel_all

FEWEST = 4  # so many of the largest decisions fit in what the broker buffers
_MOST = 1024
_BUDGET = 16 * MIB


class ReadAhead:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self.count = FEWEST  # how many decisions to ask for next

    async def read(self, identity: Identity, ids: Sequence[str]) -> dict[str, list[Stored]] | None:
        """None if it was too much: ask again, for `count` decisions."""
        bus, slots, roles = self._bus, [PROPOSAL], set(identity.member.roles)
        slots += [RECEIPT] if roles != {"observer"} else []
        slots += [Slot("ballot", identity.name)] if "owner" in roles else []
        found: dict[str, list[Stored]] = {id: [] for id in ids}
        total = 0

        async def read_slot(id: str, slot: Slot) -> None:
            nonlocal total
            if stored := await bus.read(slot.kind, id, slot.member):
                total += len(stored.data)
                if total <= 2 * _BUDGET or len(ids) <= FEWEST:
                    found[id].append(stored)

        with bus.connection.pinned(bus.connection.reconnects):
            reads = [asyncio.create_task(read_slot(id, slot)) for id in ids for slot in slots]
        try:
            await asyncio.gather(*reads)
        except Reconnected:
            self.count = FEWEST
            return None if len(ids) > FEWEST else {id: [] for id in ids}
        finally:
            await cancel_all(reads)
        if total > 2 * _BUDGET and len(ids) > FEWEST:
            self.count = FEWEST
            return None
        largest = max(sum(len(stored.data) for stored in each) for each in found.values())
        self.count = max(FEWEST, min(_BUDGET // (largest + 1), 16 * len(ids), _MOST))
        return found
