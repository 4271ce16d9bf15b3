"""Reads the large slots of many decisions in one round trip, before they are checked.

A message's size is not known until it comes, and the broker drops a reader that is 64 MiB behind.
So the number of decisions starts small, and follows the size of the last ones. If a run of large
ones breaks the connection all the same, it starts small again, and nothing is lost.
"""

from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import TypeVar

from parley.bus.bus import Bus
from parley.bus.errors import Reconnected
from parley.bus.names import is_id
from parley.bus.stored import Stored
from parley.protocol.decision.slots import PROPOSAL, RECEIPT, RECORD, Slot
from parley.protocol.group.identity import Identity
from parley.protocol.limits import MIB
from parley.runtime.tasks import all_of

FEWEST = 4  # so many of the largest decisions fit in what the broker buffers
_MOST = 1024
_BUDGET = 16 * MIB

Key = TypeVar("Key")
Keep = Callable[[Stored | None], None]


class ReadAhead:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self.count = FEWEST  # how many decisions to ask for next

    async def read(self, identity: Identity, ids: Sequence[str]) -> dict[str, list[Stored]] | None:
        """None if it was too much: ask again, for `count` decisions."""
        slots = [PROPOSAL, *_outcome_slots(identity)]
        return await self._within_budget(ids, lambda id, keep: self._read_slots(id, slots, keep))

    async def read_numbered(
        self, identity: Identity, numbers: Sequence[int]
    ) -> dict[int, list[Stored]] | None:
        """As `read`, by their proposals' sequences, and with the confirmations: two round trips."""
        confirmations = [Slot("confirm", name) for name in identity.roster.auditors]
        slots = [*(_outcome_slots(identity) or [RECORD]), *confirmations]

        async def read_one(number: int, keep: Keep) -> None:
            keep(proposal := await self._bus.read_seq("proposal", number))
            if proposal and is_id(proposal.id):
                await self._read_slots(proposal.id, slots, keep)

        return await self._within_budget(numbers, read_one)

    async def _read_slots(self, id: str, slots: Sequence[Slot], keep: Keep) -> None:
        async def read_slot(slot: Slot) -> None:
            keep(await self._bus.read(slot.kind, id, slot.member))

        await all_of(map(read_slot, slots))

    async def _within_budget(
        self, keys: Sequence[Key], read_one: Callable[[Key, Keep], Coroutine[object, object, None]]
    ) -> dict[Key, list[Stored]] | None:
        connection, total = self._bus.connection, 0
        found: dict[Key, list[Stored]] = {key: [] for key in keys}

        def keep(key: Key, stored: Stored | None) -> None:
            nonlocal total
            if stored:
                total += len(stored.data)
                if total <= 2 * _BUDGET or len(keys) <= FEWEST:
                    found[key].append(stored)

        try:
            with connection.pinned(connection.reconnects):
                await all_of(read_one(key, partial(keep, key)) for key in keys)
        except Reconnected:
            self.count = FEWEST
            return None if len(keys) > FEWEST else {key: [] for key in keys}
        if total > 2 * _BUDGET and len(keys) > FEWEST:
            self.count = FEWEST
            return None
        largest = max(sum(len(stored.data) for stored in each) for each in found.values())
        self.count = max(FEWEST, min(_BUDGET // (largest + 1), 16 * len(keys), _MOST))
        return found


def _outcome_slots(identity: Identity) -> list[Slot]:
    roles = set(identity.member.roles)
    own_ballot = [Slot("ballot", identity.name)] if "owner" in roles else []
    return [] if roles == {"observer"} else [RECEIPT, *own_ballot]
