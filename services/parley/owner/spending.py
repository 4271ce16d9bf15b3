"""Keeps the ledger in step with the broker: it settles shares, and finds those that it lacks."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from parley.bus.bus import Bus
from parley.bus.driver import Driver, fetch_authentic
from parley.bus.names import is_id
from parley.files.membership import Membership
from parley.owner.ledger import Account, Amounts, Charge, dearest
from parley.owner.records import HistoryEntry, Records
from parley.protocol.choice.verdicts import RED_LINE, unpack
from parley.protocol.decision.trust import Superseded
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion, UnknownDecision
from parley.protocol.messages.ballots import unseal_own_ballot
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.shapes import OwnBallot
from parley.runtime.logs import log
from parley.runtime.recent import Recent
from parley.runtime.tasks import all_of

_AT_ONCE = 8  # so that the largest receipts stay under the broker's limit for a slow reader
_UNREADABLE = (CheckFailed, NewerVersion, UnknownDecision)


class Spending:
    def __init__(self, bus: Bus, membership: Membership, records: Records) -> None:
        self._bus, self._membership = bus, membership
        self._records, self._ledger = records, records.ledger
        self._counting, self._has_all_ballots = asyncio.Lock(), False
        self._counted: Recent[object] = Recent(1_000)

    async def reserve(
        self, account: Account, proposal: VerifiedProposal, amounts: Amounts, ok: Sequence[bool]
    ) -> Charge:
        await self.update(account, proposal, amounts, ok)
        return self._ledger.reserve(account, proposal, amounts, ok, self._membership.now())

    async def update(
        self, account: Account, proposal: VerifiedProposal, amounts: Amounts, ok: Sequence[bool]
    ) -> None:
        """Count what is missing, and let no share of a closed decision strike these options."""
        now = self._membership.now()
        start, _ = next(account.periods(now, now))
        await self._count_earlier(account, start)
        if dearest(amounts, ok) <= self._ledger.charge(account, proposal, amounts, now).left:
            return
        ids = self._ledger.reserved_since(account, start)
        for at in range(0, len(ids), _AT_ONCE):
            window = ids[at : at + _AT_ONCE]
            receipts = await asyncio.gather(*(self._bus.read("receipt", id) for id in window))
            for id, receipt in zip(window, receipts, strict=True):
                if receipt:
                    await settle(self._bus, self._membership, self._records, id)

    async def _count_earlier(self, account: Account, start: int) -> None:
        """Once for each version of a sheet, and again after another process has answered."""
        async with self._counting:
            version = (account, self._records.changes_by_others())
            if self._counted.get(account.topic or "") == version:
                return
            if not self._has_all_ballots:
                ids = await self._bus.ids("proposal")
                if await self._bus.archived.retention():
                    ids |= await self._bus.ids("audit")  # their proposals may have left
                lacking = [id for id in ids if is_id(id) and self._lacks_ballot(id)]
                for at in range(0, len(lacking), _AT_ONCE):
                    await all_of(map(self._recover_ballot, lacking[at : at + _AT_ONCE]))
                self._has_all_ballots = True
            for id in self._ledger.uncounted_since(account, start):
                with suppress(*_UNREADABLE):
                    await self._recover_share(account, id)
            self._counted.put(account.topic or "", version)

    def _lacks_ballot(self, id: str) -> bool:
        return not (self._records.has_ballot(id) or self._records.has_forgotten(id))

    async def _recover_ballot(self, id: str) -> None:
        """A folder that was lost, or restored from a backup, lacks ballots that the broker has."""
        bus, membership, records = self._bus, self._membership, self._records
        with suppress(*_UNREADABLE):
            if not self._lacks_ballot(id) or not (
                stored := await bus.read("ballot", id, bus.member)
            ):
                return
            proposal = await fetch_authentic(bus, membership, id)
            ballot = unseal_own_ballot(membership.identity(), proposal.digest, stored.data)
            await records.add(HistoryEntry.of(proposal, "missed"), membership.now())
            await records.adopt(id, ballot)

    async def _stored_ballot(self, id: str, digest: bytes) -> OwnBallot | None:
        stored = await self._bus.read("ballot", id, self._bus.member)
        return stored and unseal_own_ballot(self._membership.identity(), digest, stored.data)

    async def _recover_share(self, account: Account, id: str) -> None:
        proposal = await fetch_authentic(self._bus, self._membership, id)
        is_pruned = self._records.has_forgotten(id)
        ballot = (
            await self._stored_ballot(id, proposal.digest)
            if is_pruned
            else self._records.ballot(id)
        )
        if not (isinstance(proposal, VerifiedProposal) and ballot and ballot.opening):
            return
        if not is_pruned and proposal.time != self._records.find(id).asked:
            return  # proposed again after a restore, and yet to be answered
        verdicts = unpack(ballot.opening.verdicts, len(proposal.options))
        accepted = [verdict != RED_LINE for verdict in verdicts]
        self._ledger.recover(proposal, account.amounts(proposal.options), accepted)
        await settle(self._bus, self._membership, self._records, id)


async def settle(bus: Bus, membership: Membership, records: Records, id: str) -> bool:
    """Spend or free a decision's share by its confirmed outcome. False if that is yet to come.

    The share of an outcome that is refuted, or fails a check, stays reserved.
    """
    if not records.ledger.is_reserved(id):
        return True
    driver = Driver(bus, membership, "follow", id, own=records.ballot(id))
    try:
        if await driver.run():
            return False
    except Superseded as first:
        records.ledger.settle_unseen(id, agreed=first.status == "agreed")
    except _UNREADABLE as error:
        log().warning("share_kept", id=id, check=getattr(error, "code", type(error).__name__))
    else:
        if finding := driver.decision.finding:
            body = finding.receipt.body
            records.ledger.settle(id, body.proposal, finding.winner, body.closed)
    return True
