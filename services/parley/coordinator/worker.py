"""One coordinator worker. Any number may run, and any may be killed at any instant.

All state that matters is in the streams, and these rules keep it whole:

- A proposal is its decision's timer. It is acknowledged only once the receipt and the audit
  record are both stored; until then it keeps coming back, at the latest at its deadline.
- A ballot is a trigger. It is acknowledged only after a look at the other owners' slots, so the
  worker that is handed the last ballot finds them all.
- An empty slot is believed only at a second look, since a cluster can answer from the past.
- Workers may race to close a decision. The slot takes one receipt, and the audit record is always
  built from that one.
- What a worker remembers holds only until it reconnects, since the broker may have been restored.
"""

import asyncio
import os
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field

from parley.bus.bus import SECOND_LOOK, Bus
from parley.bus.consumer import Handler
from parley.bus.endpoint import Servers
from parley.bus.errors import Reconnected
from parley.bus.stored import Stored
from parley.daemon.lifecycle import daemon
from parley.files.disk import StrPath
from parley.files.membership import Membership
from parley.protocol.errors import CheckFailed
from parley.protocol.wire.attestations import make_audit_record
from parley.protocol.wire.messages import Outcome
from parley.protocol.wire.proposals import AuthenticProposal, InvalidProposal, admit, open_proposal
from parley.protocol.wire.receipts import (
    AuthenticReceipt,
    make_receipt,
    open_receipt,
    seal_receipt,
)
from parley.protocol.wire.tally import Tally
from parley.runtime import counters
from parley.runtime.lanes import cost_of, pace, take_turn
from parley.runtime.logs import log
from parley.runtime.recent import Recent
from parley.runtime.tasks import is_set_within

_HOLD = 0.5  # most decisions close this soon, and then the proposal need never come back
_LONGEST_PARK = 900.0
_EARLY = 1.0  # after a restart, the broker may return a parked message this much too soon
_QUIET = 0.01  # ballots come in bursts; look for other workers' only when one has ended
_IN_FLIGHT = 1024
_REMEMBERED_VERDICTS = 1_500_000


@dataclass(slots=True)
class _Decision:
    tally: Tally
    owners: dict[str, str]  # by subject token
    closed: asyncio.Event = field(default_factory=asyncio.Event)
    busy: asyncio.Lock = field(default_factory=asyncio.Lock)
    arrivals: int = 0
    next_sweep: asyncio.Task[None] | None = None


class Worker:
    def __init__(self, bus: Bus, membership: Membership) -> None:
        self._bus, self._seat, self._now = bus, membership.seat, membership.now
        self._open: Recent[_Decision] = Recent(_REMEMBERED_VERDICTS)
        self._closed: Recent[bool] = Recent(2 * _IN_FLIGHT)
        self._reconnects = bus.connection.reconnects
        self._stamp, self._stamped_at = 0, 0.0
        self._asking_time = asyncio.Lock()

    async def on_proposal(self, stored: Stored) -> float | None:
        return await self._handle(self._on_proposal, stored)

    async def on_ballot(self, stored: Stored) -> float | None:
        return await self._handle(self._on_ballot, stored)

    async def _handle(self, handler: Handler, stored: Stored) -> float | None:
        with suppress(Reconnected), self._on_this_link():
            return await handler(stored)
        # Finish from what the broker holds now. The message is not acknowledged, since a restored
        # broker may have given its sequence to another.
        with self._on_this_link():
            if proposal := await self._bus.read("proposal", stored.id):
                await self._on_proposal(proposal)
        return _HOLD

    def _on_this_link(self) -> AbstractContextManager[None]:
        connection = self._bus.connection
        if self._reconnects != connection.reconnects:
            self._reconnects = connection.reconnects
            self._open, self._closed = Recent(_REMEMBERED_VERDICTS), Recent(2 * _IN_FLIGHT)
        return connection.pinned(self._reconnects)

    async def _on_proposal(self, stored: Stored) -> float | None:
        if self._closed.get(stored.id):
            return None
        decision = self._recall(stored)
        if isinstance(decision, InvalidProposal):
            await self._store(decision, Outcome("rejected", reason=decision.reason))
            return None
        await take_turn(cost_of(decision.tally.proposal))
        if stored.deliveries == 1 and await is_set_within(decision.closed, _HOLD):
            return None
        deadline = decision.tally.proposal.body.deadline
        while not await self._settle(decision, due=await self._is_past(deadline)):
            remaining = (deadline - self._now()) / 1000
            if remaining > 1.5 * _EARLY:
                return min(remaining - _EARLY, _LONGEST_PARK)
            await is_set_within(decision.closed, max(remaining, _QUIET))
        return None

    async def _on_ballot(self, stored: Stored) -> float | None:
        if self._closed.get(stored.id):
            return None
        decision = self._open.get(stored.id)
        if decision is None:
            if (proposal := await self._bus.read_expected("proposal", stored.id)) is None:
                raise CheckFailed("wrong_decision", "the ballot answers no proposal")
            recalled = self._recall(proposal)
            if isinstance(recalled, InvalidProposal):
                return None
            decision = recalled
        await take_turn(cost_of(decision.tally.proposal))
        if owner := decision.owners.get(stored.member):
            self._admit(decision, owner, stored)
        if decision.tally.is_decisive:
            await self._close(decision)
        else:
            decision.arrivals += 1
            if decision.next_sweep is None:
                decision.next_sweep = asyncio.create_task(self._sweep_when_quiet(decision))
            await decision.next_sweep
            if decision.tally.unrecognised and not decision.closed.is_set():
                raise CheckFailed("unknown_key", "a ballot's key is not in the group file")
        return None

    def _recall(self, stored: Stored) -> _Decision | InvalidProposal:
        if decision := self._open.get(stored.id):
            return decision
        proposal = admit(open_proposal(self._seat(), stored.id, stored.data, stored.time))
        if isinstance(proposal, InvalidProposal):
            return proposal
        owners = {self._bus.names.token(owner): owner for owner in proposal.owners}
        decision = _Decision(Tally(proposal), owners)
        weight = 1000 + len(stored.data) // 2 + len(proposal.options) * len(owners)
        self._open.put(stored.id, decision, weight)
        return decision

    def _admit(self, decision: _Decision, owner: str, ballot: Stored) -> None:
        try:
            decision.tally.admit(self._seat(), owner, ballot.data, ballot.time)
        except CheckFailed as error:
            log().warning("invalid_ballot", id=ballot.id, owner=owner, check=error.code)

    async def _sweep_when_quiet(self, decision: _Decision) -> None:
        arrivals = None
        while arrivals != decision.arrivals and not decision.closed.is_set():
            arrivals = decision.arrivals
            await asyncio.sleep(_QUIET)
        decision.next_sweep = None  # a ballot that comes from now on needs a sweep of its own
        async with decision.busy:
            if not decision.closed.is_set():
                await self._sweep(decision, thorough=False)
        await self._sweep_again(decision, thorough=False)
        if decision.tally.is_decisive:
            await self._close(decision)

    async def _sweep_again(self, decision: _Decision, *, thorough: bool) -> None:
        """Until the slot that holds the decision up has been found empty twice."""
        tally, awaited = decision.tally, None
        while not tally.is_decisive and awaited not in tally.unheard:
            awaited = next(iter(tally.unheard))
            if await is_set_within(decision.closed, SECOND_LOOK):
                return
            async with decision.busy:
                await self._sweep(decision, thorough=thorough)

    async def _sweep(self, decision: _Decision, *, thorough: bool) -> None:
        """Read the slots not yet heard from. One that is empty is enough to know to wait."""
        tally, id = decision.tally, decision.tally.proposal.id
        owners, width = list(tally.unheard), 1
        while owners and not tally.is_decisive:
            window, owners = owners[:width], owners[width:]
            found = await asyncio.gather(*(self._bus.read("ballot", id, name) for name in window))
            for owner, ballot in zip(window, found, strict=True):
                if ballot:
                    self._admit(decision, owner, ballot)
            if not thorough and not all(found):
                return
            width = min(4 * width, 32)

    async def _is_past(self, deadline: int) -> bool:
        """By a stamp made after this call began, since the broker's clock can be set back."""
        if self._now() <= deadline:
            return False
        asked_at = time.monotonic()
        async with self._asking_time:
            if self._stamped_at <= asked_at:
                began = time.monotonic()
                self._stamp, self._stamped_at = await self._bus.broker_time(), began
        return deadline < self._stamp

    async def _settle(self, decision: _Decision, *, due: bool) -> bool:
        """Close the decision if that is possible, and say whether it is closed."""
        async with decision.busy:
            if not decision.closed.is_set():
                if stored := await self._bus.read("receipt", decision.tally.proposal.id):
                    await self._audit(self._opened(stored))
                    decision.closed.set()
                else:
                    await self._sweep(decision, thorough=due)
        if due:
            await self._sweep_again(decision, thorough=True)
        if due or decision.tally.is_decisive:
            await self._close(decision)
        return decision.closed.is_set()

    async def _close(self, decision: _Decision) -> None:
        async with decision.busy:
            if not decision.closed.is_set():
                await pace(cost_of(decision.tally.proposal))
                await self._store(decision.tally.proposal, decision.tally.outcome(), decision.tally)
                decision.closed.set()

    async def _store(
        self, proposal: AuthenticProposal, outcome: Outcome, tally: Tally | None = None
    ) -> None:
        seat = self._seat()
        ballots, openings = (tally.counted(), tally.openings) if tally else ([], {})
        receipt = make_receipt(seat, proposal, ballots, outcome, self._now())
        data = seal_receipt(seat, proposal, receipt, openings, os.urandom)
        earlier = await self._bus.store("receipt", proposal.id, data)
        if earlier and earlier.data != data:
            await self._audit(self._opened(earlier))
        else:
            await self._audit(receipt)
            counters.add("decisions", outcome.status)
            log().info("closed", id=proposal.id, status=outcome.status)

    def _opened(self, stored: Stored) -> AuthenticReceipt:
        return open_receipt(self._seat(), stored.id, stored.data, stored.time)[0]

    async def _audit(self, receipt: AuthenticReceipt) -> None:
        id = receipt.body.id
        await self._bus.store("audit", id, make_audit_record(self._seat(), receipt))
        self._open.pop(id)
        self._closed.put(id, True)


async def run_coordinator(
    server: Servers,
    *,
    group: StrPath,
    key: StrPath,
    metrics: str | None = None,
    ready: asyncio.Event | None = None,
) -> None:
    """Run a worker until the task is cancelled."""
    membership = Membership(group, key, early=True)
    async with daemon("coordinator", server, membership, metrics) as running:
        worker, consume = Worker(running.bus, membership), running.bus.consume
        await running.work(
            consume("proposal", "coordinator", worker.on_proposal, limit=_IN_FLIGHT),
            consume("ballot", "coordinator", worker.on_ballot, limit=_IN_FLIGHT),
            ready=ready,
        )
