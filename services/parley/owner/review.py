"""The check of each receipt that needs no trust in anyone: our ballot is there, and accepts the
winner. A receipt that fails it is kept as evidence, since the broker may not show it twice.
"""

import asyncio
from pathlib import Path

import msgspec

from parley.bus.bus import Bus
from parley.bus.consumer import waits_for_key
from parley.bus.stored import Stored
from parley.files.disk import write_bytes
from parley.files.membership import Membership
from parley.owner.notices import Notices
from parley.owner.records import Entry, Records
from parley.owner.sending import adopt_stored
from parley.protocol.errors import CheckFailed, ParleyError
from parley.protocol.wire.conduct import check_ballot_time, time_left_to_vote
from parley.protocol.wire.messages import BallotParcel
from parley.protocol.wire.proposals import InvalidProposal, VerifiedProposal, open_proposal
from parley.protocol.wire.receipts import (
    AuthenticReceipt,
    check_own_ballot,
    open_receipt,
    verify_receipt,
)
from parley.protocol.wire.saved import save_disputed
from parley.protocol.wire.sealing import NotARecipient
from parley.runtime import counters
from parley.runtime.logs import log


class Review:
    def __init__(
        self, bus: Bus, membership: Membership, records: Records, notices: Notices, data: Path
    ) -> None:
        self._bus, self._seat, self._records = bus, membership.seat, records
        self._notices, self._data, self._now = notices, data, membership.now

    async def on_receipt(self, stored: Stored) -> None:
        id, receipt = stored.id, None
        if not self._records.knows(id) and not await self._record_missed(id):
            return
        ballot = self._records.ballot(id) or await self._recover_ballot(id)
        try:
            receipt, _ = open_receipt(self._seat(), id, stored.data, stored.time)
            if ballot and ballot.ballot not in receipt.body.ballots:
                ballot = await self._recover_ballot(id)
            check_own_ballot(receipt, ballot)
            await self._check_if_named(receipt, stored.time)
            # After a restore an id can close again, and the first outcome stands.
            outcome = self._records.find(id).outcome or receipt.body.outcome.status
        except CheckFailed as error:
            if waits_for_key(stored, error):
                raise
            # Owners are not sent a rejection. Once we have voted, a hidden receipt may hide worse.
            if isinstance(error, NotARecipient) and not (ballot and ballot.opening):
                await self._records.release(id, "rejected")
                return
            outcome = error.code
            evidence = await self._keep_evidence(receipt, ballot, error) if receipt else None
            counters.add("alarms", error.code)
            facts = {"check": error.code, "culprit": error.culprit, "evidence": evidence}
            self._notices.tell("bad_receipt", None, id=id, **facts)
        await self._records.release(id, outcome)

    async def _check_if_named(self, receipt: AuthenticReceipt, stored_at: int) -> None:
        """A stop that names this owner must fit what its slot holds."""
        id, name = receipt.body.id, self._bus.member
        if name not in receipt.body.outcome.missing or not (asked := await self._read_proposal(id)):
            return
        verified = verify_receipt(self._seat().group, asked, receipt, None)
        if name not in verified.ballots:
            await asyncio.sleep(time_left_to_vote(verified, stored_at) / 1000)
            # Only for a decline does the alarm rest on an empty slot.
            is_timeout = receipt.body.outcome.status == "timeout"
            sent = await (self._bus.read if is_timeout else self._bus.read_expected)(
                "ballot", id, name
            )
            check_ballot_time(verified, name, sent.time if sent else None)

    async def _record_missed(self, id: str) -> bool:
        """For a decision that closed before this daemon answered. False if it was not asked."""
        proposal = await self._read_proposal(id)
        if not isinstance(proposal, VerifiedProposal) or self._bus.member not in proposal.owners:
            return False
        await self._records.add(Entry.of(proposal, "missed", "it closed first"), self._now())
        return True

    async def _recover_ballot(self, id: str) -> BallotParcel | None:
        """The database may be newer than the ballot, or restored from before it."""
        sent = await self._bus.read("ballot", id, self._bus.member)
        if sent:
            await adopt_stored(self._seat(), self._records, sent)
        return self._records.ballot(id)

    async def _keep_evidence(
        self, receipt: AuthenticReceipt, ballot: BallotParcel | None, fault: CheckFailed
    ) -> str | None:
        """The file's path. The alarm is raised with or without one."""
        if fault.code in ("omitted_ballot", "late_ballot") and receipt.body.outcome.missing:
            return None  # it rests on the broker's timestamps, which no file can prove
        # Only a crossed red line takes this owner's verdicts to show.
        opening = ballot.opening if ballot and fault.code == "red_line_crossed" else None
        path = self._data.absolute() / f"evidence-{receipt.body.id}.json"
        try:
            if (proposal := await self._read_proposal(receipt.body.id)) is None:
                raise ParleyError("the broker does not show the proposal")
            own = {self._bus.member: opening} if opening else {}
            write_bytes(path, msgspec.json.encode(save_disputed(proposal.signed, receipt, own)))
        except ParleyError as error:
            log().error("evidence_not_saved", id=receipt.body.id, cause=str(error))
            return None
        return str(path)

    async def _read_proposal(self, id: str) -> VerifiedProposal | InvalidProposal | None:
        stored = await self._bus.read("proposal", id)
        try:
            return open_proposal(self._seat(), id, stored.data, stored.time) if stored else None
        except NotARecipient:
            return None
