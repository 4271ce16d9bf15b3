"""Checks each receipt against the owner's own ballot, and keeps one that fails as evidence."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from parley.bus.bus import Bus
from parley.bus.consumer import backoff
from parley.bus.driver import Driver, fetch_authentic
from parley.bus.errors import BusError
from parley.bus.stored import Stored
from parley.files.disk import write_bytes
from parley.files.membership import Membership
from parley.owner.notices import Notices
from parley.owner.records import HistoryEntry, Records
from parley.owner.spending import settle
from parley.protocol.decision.procedure import Decision
from parley.protocol.decision.saved import save_disputed
from parley.protocol.errors import CheckFailed, ParleyError
from parley.protocol.faults import (
    BrokenDeadline,
    NotARecipient,
    RedLineCrossed,
    UnknownDecision,
    UnknownKey,
)
from parley.protocol.messages.proposals import VerifiedProposal
from parley.runtime import counters
from parley.runtime.logs import log

_SHORTEST_PAUSE, _LONGEST_PAUSE = 5.0, 3600.0


class Review:
    """Handles an owner's receipts: records each outcome, or raises the alarm."""

    def __init__(
        self,
        bus: Bus,
        membership: Membership,
        records: Records,
        notices: Notices,
        data: Path,
        was_left_out: Callable[[str], bool],
    ) -> None:
        self._bus, self._membership, self._records = bus, membership, records
        self._notices, self._data, self._was_left_out = notices, data, was_left_out

    async def on_receipt(self, stored: Stored) -> float | None:
        id, records = stored.id, self._records
        if not records.knows(id) and not await self._record_missed(id):
            return None
        saved = records.ballot(id)
        driver = Driver(self._bus, self._membership, "review", id, own=saved)
        driver.offer(stored)
        try:
            if await driver.run():
                return backoff(stored.deliveries)
            receipt = driver.decision.receipt
            # After a restore an id can close again, and the first outcome stands.
            outcome = records.find(id).outcome or (
                receipt.body.outcome.status if receipt else "rejected"
            )
        except UnknownDecision:
            return None  # a restored broker has lost it
        except CheckFailed as fault:
            if isinstance(fault, UnknownKey) and stored.waits_for_key:
                raise
            outcome, evidence = fault.code, await self._keep_evidence(driver.decision, fault)
            counters.add("alarms", fault.code)
            facts = {"check": fault.code, "culprit": fault.culprit, "evidence": evidence}
            self._notices.tell("bad_receipt", None, id=id, **facts)
        if (sent := driver.decision.own) and sent != saved:
            await records.adopt(id, sent)
        await records.release(id, outcome)
        is_settled = await settle(self._bus, self._membership, records, id)
        return None if is_settled else backoff(stored.deliveries)

    async def follow_archive(self) -> None:
        """Runs until cancelled. Reviews the receipts that were archived before their delivery."""
        archived, now = self._bus.archived, self._membership.now
        while True:
            pause = _SHORTEST_PAUSE
            with suppress(BusError):  # whoever needs the broker now reports that
                if retention := await archived.retention():
                    for id in self._records.unsettled(now() - retention.keep):
                        await self._review_archived(id)
                    pause = min(max(retention.keep / 1000, pause), _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _review_archived(self, id: str) -> None:
        if stored := await self._bus.archived.read("receipt", id, None):
            try:
                await self.on_receipt(stored._replace(waits_for_key=True))
            except ParleyError as error:
                log().warning("will_retry", kind="receipt", id=id, cause=str(error))

    async def _record_missed(self, id: str) -> bool:
        """For a decision that closed before this daemon answered. False if it was not asked."""
        if self._was_left_out(id) or id in self._records.pruned:
            return False
        try:
            proposal = await fetch_authentic(self._bus, self._membership, id)
        except (NotARecipient, UnknownDecision):
            return False
        if not isinstance(proposal, VerifiedProposal) or self._bus.member not in proposal.owners:
            return False
        entry = HistoryEntry.of(proposal, "missed", "it closed first")
        await self._records.add(entry, self._membership.now())
        return True

    async def _keep_evidence(self, decision: Decision, fault: CheckFailed) -> str | None:
        """The file's path. The alarm is raised with or without one."""
        if decision.receipt is None or isinstance(fault, BrokenDeadline):
            return None
        opening = decision.own and isinstance(fault, RedLineCrossed) and decision.own.opening
        own = {self._bus.member: opening} if opening else {}
        path = self._data.absolute() / f"evidence-{decision.id}.json"
        try:
            signed = (await fetch_authentic(self._bus, self._membership, decision.id)).signed
            write_bytes(path, msgspec.json.encode(save_disputed(signed, decision.receipt, own)))
        except ParleyError as error:
            log().error("evidence_not_saved", id=decision.id, cause=str(error))
            return None
        return str(path)
