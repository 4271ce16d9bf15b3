"""Gathers the stored messages of one decision, and verifies each of them once."""

import asyncio

from parley.bus.bus import Bus
from parley.bus.stored import Stored
from parley.client.standing import Standing
from parley.files.membership import Membership
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.wire.attestations import (
    VerifiedConfirmation,
    is_attested,
    verify_audit_record,
    verify_confirmation,
)
from parley.protocol.wire.ballots import unseal_ballot
from parley.protocol.wire.conduct import check_ballot_time
from parley.protocol.wire.findings import Finding
from parley.protocol.wire.group import Roster
from parley.protocol.wire.messages import Opening
from parley.protocol.wire.proposals import InvalidProposal, VerifiedProposal, open_proposal
from parley.protocol.wire.receipts import VerifiedReceipt, open_receipt, verify_as_member
from parley.protocol.wire.sealing import NotARecipient
from parley.protocol.wire.times import to_millis
from parley.runtime.logs import log


class UnknownDecision(InputError):
    pass


class Trail:
    def __init__(
        self, bus: Bus, membership: Membership, id: str, proposal: VerifiedProposal | None = None
    ) -> None:
        self.id = id
        self.news = asyncio.Event()
        self._bus, self._seat = bus, membership.seat
        self._proposal: VerifiedProposal | InvalidProposal | None = proposal
        self._asked = proposal.time if proposal else None
        self._stored: dict[str, Stored] = {}  # by subject
        self._receipt: VerifiedReceipt | None = None
        self._confirmations: dict[str, VerifiedConfirmation | None] = {}  # by subject
        self._own: dict[str, Opening] = {}
        self._reconnects = bus.connection.reconnects

    def offer(self, stored: Stored) -> None:
        self._stored.setdefault(stored.subject, stored)
        self.news.set()

    def take_proposal(self, stored: Stored) -> None:
        self._asked, self._proposal = stored.time, None
        try:
            self._proposal = open_proposal(self._seat(), self.id, stored.data, stored.time)
        except NotARecipient:
            return

    async def refresh(self) -> None:
        """Read from the broker whatever has not been offered."""
        bus, names = self._bus, self._bus.names
        if self._reconnects != bus.connection.reconnects and self._asked is not None:
            await self._start_again()
        if self._asked is None:
            if (proposal := await bus.read("proposal", self.id)) is None:
                raise UnknownDecision(f"the broker holds no decision {self.id}")
            self.take_proposal(proposal)
        if self._closing is None:
            if not (closing := await bus.read("receipt" if self._proposal else "audit", self.id)):
                return
            self.offer(closing)
        for auditor in self._roster.auditors:
            if names.slot("confirm", self.id, auditor) not in self._stored and (
                confirmation := await bus.read("confirm", self.id, auditor)
            ):
                self.offer(confirmation)

    async def standing(self) -> Standing:
        """Raises `CheckFailed` for a wrong outcome, and `Refuted` if an auditor says so."""
        proposal, closing = self._proposal, self._closing
        if closing is None:
            readable = proposal if isinstance(proposal, VerifiedProposal) else None
            return Standing(self.id, proposal=readable)
        if proposal is None:
            return self._from_outside(closing)
        if self._receipt is None:
            try:
                opened = open_receipt(self._seat(), self.id, closing.data, closing.time)
                self._receipt = verify_as_member(self._seat(), proposal, *opened)
            except NotARecipient as hidden:
                return await self._rejection(hidden)
            except CheckFailed:
                if not await self._reread_proposal():
                    raise
                return await self.standing()
        if not await self._read_own_ballot(self._receipt):
            return Standing(self.id, proposal=Finding(self._receipt).proposal)
        return Standing.of(Finding(self._receipt, self._verified_confirmations(), self._own))

    @property
    def _closing(self) -> Stored | None:
        kind = "receipt" if self._proposal else "audit"
        return self._stored.get(f"{self._bus.names.root}.{kind}.{self.id}")

    @property
    def _roster(self) -> Roster:
        return self._seat().group.at(self._asked or 0)

    async def _start_again(self) -> None:
        """The broker was away, and may have come back from a backup."""
        reconnects = self._bus.connection.reconnects
        if (proposal := await self._bus.read_expected("proposal", self.id)) is None:
            raise UnknownDecision(
                f"the broker no longer holds decision {self.id}, as after a restore from a backup;"
                " propose it again"
            )
        self.take_proposal(proposal)
        self._stored, self._confirmations, self._own = {}, {}, {}
        self._receipt, self._reconnects = None, reconnects

    async def _reread_proposal(self) -> bool:
        """A proposer dates its own copy before it is stored. Say whether the broker's differs."""
        stored = await self._bus.read("proposal", self.id)
        if stored is None or stored.time == self._asked:
            return False
        self.take_proposal(stored)
        return True

    async def _read_own_ballot(self, receipt: VerifiedReceipt) -> bool:
        """False while the broker cannot give an owner the ballot that the receipt counts."""
        seat = self._seat()
        if self._own or not seat.holds("owner"):
            return True
        counted = receipt.ballots.get(seat.name)
        if counted is None and seat.name not in receipt.body.outcome.missing:
            return True
        stored = await self._bus.read("ballot", self.id, seat.name)
        if counted is None and stored:
            check_ballot_time(receipt, seat.name, stored.time)
        if counted is None or counted.commitment is None:
            return True
        if stored and (opening := unseal_ballot(seat, stored.data, seat.name).opening):
            self._own = {seat.name: opening}
        return bool(self._own)

    async def _rejection(self, hidden: NotARecipient) -> Standing:
        """A rejection is the only receipt that an owner is not sent."""
        if (record := await self._bus.read("audit", self.id)) is None:
            return Standing(self.id)
        if (standing := self._from_outside(record)).status != "rejected":
            raise hidden
        return standing

    def _from_outside(self, stored: Stored) -> Standing:
        record = verify_audit_record(self._seat().group, self.id, stored.signed, stored.time)
        status, digest = record.body.status, record.body.transcript_sha256
        confirmations = self._verified_confirmations()
        confirmed = is_attested(self._roster, record.coordinator, status, digest, confirmations)
        return Standing(self.id, status, confirmed, digest, to_millis(record.body.time))

    def _verified_confirmations(self) -> list[VerifiedConfirmation]:
        for subject, stored in self._stored.items():
            if stored.kind == "confirm" and subject not in self._confirmations:
                self._confirmations[subject] = self._verify_confirmation(stored)
        return [confirmation for confirmation in self._confirmations.values() if confirmation]

    def _verify_confirmation(self, stored: Stored) -> VerifiedConfirmation | None:
        try:
            return verify_confirmation(self._seat().group, self.id, stored.signed, stored.time)
        except CheckFailed as error:
            log().warning("message_dropped", kind="confirm", id=self.id, check=error.code)
            return None
