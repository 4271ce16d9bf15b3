"""Does on the broker what a `Decision` wants: every read, second look, stamp and write."""

import asyncio
import os
from contextlib import suppress

from parley.bus.bus import Bus
from parley.bus.errors import Reconnected
from parley.bus.stored import Stored
from parley.files.membership import Membership
from parley.protocol.decision.procedure import Decision, State, Task
from parley.protocol.decision.slots import NextSeed, Publish, Read, Slot, Slots, Stamp, Wait, Want
from parley.protocol.messages.proposals import InvalidProposal, VerifiedProposal
from parley.protocol.messages.shapes import OwnBallot
from parley.runtime.lanes import cost_of, take_turn
from parley.runtime.logs import log
from parley.runtime.tasks import is_set_within, together

_AT_ONCE = 32  # so that the largest ballots stay under the broker's limit for a slow reader
_BLIND_AT_ONCE = 5


class Driver:
    """What its decision has seen holds only until the connection is lost.

    The broker may come back from a backup, so the decision then starts again.
    """

    def __init__(
        self,
        bus: Bus,
        membership: Membership,
        task: Task,
        id: str,
        *,
        proposal: VerifiedProposal | None = None,
        own: OwnBallot | None = None,
    ) -> None:
        self._bus, self._membership, self._own = bus, membership, own
        self._task, self.id = task, id
        self.news, self.done, self._running = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        self.start_again()
        self.decision.proposal = proposal

    def start_again(self) -> None:
        self._reconnects, group = self._bus.connection.reconnects, self._membership.identity().group
        self.decision = Decision(self.id, group, random=os.urandom, own=self._own, task=self._task)
        self.done.clear()

    def offer(self, stored: Stored) -> None:
        """A message of this decision that was delivered or announced."""
        if self._reconnects != self._bus.connection.reconnects:
            self.start_again()
        self.decision.slots.receive(self._slot_of(stored), stored)
        self.news.set()

    def _slot_of(self, stored: Stored) -> Slot:
        return Slot(stored.kind, self.decision.group.names_by_token.get(stored.member))

    async def run(self, until: State = "done") -> Wait | None:
        """Go on until the decision reaches `until`, or must wait. Several tasks may call this."""
        connection = self._bus.connection
        async with self._running:
            while True:
                if self.decision.proposal and self.decision.state != until:
                    await take_turn(cost_of(self.decision.proposal))
                await self._bus.keep_up()
                if self._reconnects != connection.reconnects:
                    self.start_again()
                want = self._next(until)
                if want is None or isinstance(want, Wait):
                    return want
                with suppress(Reconnected), connection.pinned(self._reconnects):
                    await self._do(want, self.decision.slots)

    def _next(self, until: State) -> Want | None:
        self.news.clear()
        decision = self.decision
        try:
            return decision.next(self._membership.identity(), self._membership.now(), until)
        finally:
            if decision.state == "done":
                self.done.set()
            while decision.ignored:
                slot, fault = decision.ignored.pop()
                if slot.kind == "ballot":
                    log().warning("invalid_ballot", id=self.id, owner=slot.member, check=fault.code)
                else:
                    log().warning("message_dropped", kind=slot.kind, id=self.id, check=fault.code)

    async def _do(self, want: Read | NextSeed | Publish | Stamp, slots: Slots) -> None:
        bus, id = self._bus, self.id
        if isinstance(want, Stamp):
            slots.stamped(await bus.stamp())
        elif isinstance(want, Publish):
            kind, member = want.slot
            slots.published(want, await bus.store(kind, id, want.message, member))
        elif isinstance(want, NextSeed):
            await asyncio.sleep(want.after)
            seed = await bus.read_next("seed", id, want.seq)
            slots.scanned((seed.seq, self._slot_of(seed), seed) if seed else None)
        elif not (want.after and await is_set_within(self.news, want.after)):
            await together(self._read(want, slots), self._until_needless(want, slots))

    async def _read(self, want: Read, slots: Slots) -> None:
        bus, id = self._bus, self.id
        found: list[Stored | None] = []
        at_once = _BLIND_AT_ONCE if self.decision.group.is_ever_blind else _AT_ONCE
        for start in range(0, len(want.slots), at_once):
            window = want.slots[start : start + at_once]
            found += await asyncio.gather(*(bus.read(kind, id, who) for kind, who in window))
        slots.answer(want, found)

    async def _until_needless(self, want: Read, slots: Slots) -> None:
        """News can overtake a read, which would otherwise hold it up for a round trip."""
        while True:
            await self.news.wait()
            if want.after or all(slot in slots.full for slot in want.slots):
                return
            self.news.clear()


async def fetch_authentic(
    bus: Bus, membership: Membership, id: str
) -> VerifiedProposal | InvalidProposal:
    """Read a proposal. Raises `UnknownDecision`, `NotARecipient` or another `CheckFailed`."""
    driver = Driver(bus, membership, "read", id)
    await driver.run()
    assert driver.decision.proposal is not None
    return driver.decision.proposal
