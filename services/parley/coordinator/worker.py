"""One coordinator worker. Any number may run, and any may be killed at any instant.

All state that matters is in the streams. `protocol.decision.closing` says how a decision is closed,
and these rules see to it that some worker does so:

- A proposal is its decision's timer. It is acknowledged only once the receipt and the audit
  record are both stored; until then it keeps coming back, at the latest at its deadline.
- A ballot is a trigger. It is acknowledged only once its decision is closed, or must wait.
"""

import asyncio

from parley.bus.bus import Bus
from parley.bus.driver import Driver
from parley.bus.endpoint import Servers
from parley.bus.stored import Stored
from parley.daemon.changes import joined
from parley.daemon.lifecycle import daemon
from parley.files.disk import StrPath
from parley.files.membership import Membership
from parley.protocol.decision.slots import RECEIPT, Wait
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import UnknownDecision, UnknownKey
from parley.runtime import counters
from parley.runtime.lanes import cost_of, take_turn
from parley.runtime.logs import log
from parley.runtime.recent import Recent
from parley.runtime.tasks import is_set_within

_HOLD = 0.5  # most decisions close this soon, and then the proposal need never come back
_LONGEST_PARK = 900.0
_EARLY = 1.0  # after a restart, the broker may return a parked message this much too soon
_SHORTEST_WAIT = 0.01
_IN_FLIGHT = 1024
_REMEMBERED_VERDICTS = 1_500_000


class Worker:
    """Hands each proposal and ballot to its decision's driver, and says when it should return."""

    def __init__(self, bus: Bus, membership: Membership) -> None:
        self._bus, self._membership = bus, membership
        self._open: Recent[Driver] = Recent(_REMEMBERED_VERDICTS)
        # The connection on which each was seen closed: after the next, a backup may be in place.
        self._closed: Recent[int] = Recent(2 * _IN_FLIGHT)
        self._next_ballot = 0  # the sequence after the last that this worker was handed
        self._all_ballots_since = 0  # the broker's time from which it has been handed every one

    async def on_proposal(self, stored: Stored) -> float | None:
        if (driver := await self._driver_for(stored)) is None:
            return None
        is_new = stored.deliveries == 1 and driver.decision.valid_proposal
        if is_new and await is_set_within(driver.done, _HOLD):
            return None
        while True:
            driver.decision.is_only_worker = False
            driver.decision.slots.look_again()
            if (wait := await self._run(driver)) is None:
                return None
            remaining = ((wait.until or 0) - self._membership.now()) / 1000
            if remaining > 1.5 * _EARLY:
                return min(remaining - _EARLY, _LONGEST_PARK)
            await is_set_within(driver.done, max(remaining, _SHORTEST_WAIT))

    async def on_ballot(self, stored: Stored) -> None:
        if stored.seq != self._next_ballot:
            self._all_ballots_since = stored.time
        self._next_ballot = stored.seq + 1
        if (driver := await self._driver_for(stored)) is None:
            return
        driver.decision.is_only_worker = self._all_ballots_since < (driver.decision.asked or 0)
        if await self._run(driver):
            tally = driver.decision.tally
            if tally and tally.unrecognised:
                raise UnknownKey("unknown_key", "a ballot's key is not in the group file")

    def writer(self, stored: Stored) -> str | None:
        """Only one owner can write a ballot's slot. A proposal's names nobody."""
        names = self._membership.identity().group.names_by_token
        return names.get(stored.member) if stored.kind == "ballot" else None

    async def _driver_for(self, stored: Stored) -> Driver | None:
        """With the proposal verified and `stored` offered. None if the decision has closed."""
        id = stored.id
        if self._closed.get(id) == self._bus.connection.reconnects:
            return None
        if (driver := self._open.get(id)) is None:
            self._open.put(id, driver := Driver(self._bus, self._membership, "close", id))
        if stored.kind == "ballot" or driver.decision.proposal is None:
            driver.offer(stored)
        if driver.decision.state == "start":
            driver.decision.slots.look_again()  # an id that a restore lost can be proposed again
            try:
                await driver.run(until="proposed")
            except BaseException as error:
                self._open.pop(id)
                if isinstance(error, UnknownDecision):
                    cause = "the ballot answers no proposal"
                    raise CheckFailed("wrong_decision", cause, self.writer(stored)) from None
                raise
            if (proposal := driver.decision.proposal) and not driver.done.is_set():
                self._open.put(
                    id, driver, 1000 + cost_of(proposal) + len(proposal.signed.body) // 2
                )
        if driver.decision.proposal and stored.kind == "proposal":
            await take_turn(cost_of(driver.decision.proposal))
        return driver

    async def _run(self, driver: Driver) -> Wait | None:
        wait, decision = await driver.run(), driver.decision
        if wait is None:
            self._open.pop(driver.id)
            self._closed.put(driver.id, self._bus.connection.reconnects)
        if wait is None and decision.receipt and RECEIPT in decision.slots.written:
            decision.slots.written.remove(RECEIPT)  # several handlers end here, and one reports
            counters.add("decisions", status := decision.receipt.body.outcome.status)
            if decision.proposal:
                counters.time_decision(
                    (decision.receipt.body.closed - decision.proposal.time) / 1000
                )
            log().info("closed", id=driver.id, status=status)
        return wait


async def run_coordinator(
    server: Servers,
    *,
    group: StrPath,
    key: StrPath,
    metrics: str | None = None,
    ready: asyncio.Event | None = None,
) -> None:
    """Run a worker until the task is cancelled."""
    membership = await joined("coordinator", server, group, key)
    async with daemon("coordinator", server, membership, metrics) as running:
        worker, consume = Worker(running.bus, membership), running.bus.consume
        await running.work(
            consume("proposal", "coordinator", worker.on_proposal, limit=_IN_FLIGHT),
            consume(
                "ballot", "coordinator", worker.on_ballot, limit=_IN_FLIGHT, writer=worker.writer
            ),
            ready=ready,
        )
