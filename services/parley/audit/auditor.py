"""The auditor: replays each closed decision, and signs one confirmation or refutation for it."""

import asyncio
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from parley.audit.copy import Copy
from parley.audit.mirror import keep_copy
from parley.bus.bus import SECOND_LOOK, Bus
from parley.bus.consumer import waits_for_key
from parley.bus.endpoint import Servers
from parley.bus.errors import Unreachable
from parley.bus.stored import Stored
from parley.daemon.lifecycle import daemon
from parley.files.disk import StrPath
from parley.files.membership import Membership
from parley.protocol.errors import CheckFailed
from parley.protocol.limits import MIB
from parley.protocol.wire.attestations import make_confirmation
from parley.protocol.wire.conduct import check_conduct, slots_in_question, time_left_to_vote
from parley.protocol.wire.messages import Sealed, Signed
from parley.protocol.wire.proposals import InvalidProposal, VerifiedProposal, open_proposal
from parley.protocol.wire.receipts import AuthenticReceipt, open_receipt, verify_as_member
from parley.protocol.wire.sealing import NotARecipient
from parley.runtime import counters
from parley.runtime.database import Format, GroupCommit, open_database
from parley.runtime.lanes import cost_of, take_turn
from parley.runtime.logs import log
from parley.runtime.recent import Recent

_SCHEMA = "CREATE TABLE confirmations (id TEXT NOT NULL UNIQUE, key, body, signature)"
_FORMAT = Format("auditor.db", 0x50_4C_41_55, [_SCHEMA])
_FROM_AN_EMPTY_SLOT = ("unreadable_proposal", "late_ballot")
_REMEMBERED_BYTES = MIB
_BEFORE_REFUTING = 4 * SECOND_LOOK  # a refutation is final


class Auditor:
    def __init__(self, bus: Bus, membership: Membership, database: sqlite3.Connection) -> None:
        self._bus, self._seat = bus, membership.seat
        self._database, self._commit = database, GroupCommit(database)
        self._proposals: Recent[VerifiedProposal] = Recent(_REMEMBERED_BYTES)

    async def on_proposal(self, stored: Stored) -> None:
        """Verify it while the owners vote, so that the confirmation need not wait for that."""
        with suppress(CheckFailed):
            proposal = open_proposal(self._seat(), stored.id, stored.data, stored.time)
            if isinstance(proposal, VerifiedProposal):
                self._proposals.put(stored.id, proposal, len(stored.data))

    async def on_receipt(self, stored: Stored) -> None:
        if (confirmation := self._saved(stored.id)) is None:
            try:
                receipt, openings = open_receipt(self._seat(), stored.id, stored.data, stored.time)
            except NotARecipient:
                return  # proposed before this auditor joined
            reconnects = self._bus.connection.reconnects
            fault = await self._find_fault(stored, receipt, openings)
            if fault and fault.code in _FROM_AN_EMPTY_SLOT:
                await asyncio.sleep(_BEFORE_REFUTING)
                fault = await self._find_fault(stored, receipt, openings)
            if reconnects != self._bus.connection.reconnects:
                raise Unreachable("the broker was away, and may no longer hold this receipt")
            confirmation = await self._sign_once(receipt, fault)
        await self._bus.store("confirm", stored.id, confirmation, self._bus.member)

    async def _find_fault(
        self, stored: Stored, receipt: AuthenticReceipt, openings: Sealed | None
    ) -> CheckFailed | None:
        """Raises, and so signs nothing, where the fault may lie in this auditor's own files."""
        seat, id = self._seat(), stored.id
        try:
            proposal: VerifiedProposal | InvalidProposal | None = self._proposals.pop(id)
            # The one in hand may be from before a restore.
            if proposal is None or proposal.digest != receipt.body.proposal:
                proposal = await self._read_proposal(id)
        except CheckFailed as error:
            if error.code == "lost_key" or waits_for_key(stored, error):
                raise
            if isinstance(error, NotARecipient) and receipt.body.outcome.status == "rejected":
                return None  # leaving out an auditor is a ground for rejection
            return CheckFailed("unreadable_proposal", error.detail)
        if proposal is None:
            return receipt.fault("unreadable_proposal", "no proposal is stored")
        await take_turn(cost_of(proposal))
        try:
            verified = verify_as_member(seat, proposal, receipt, openings)
            if left := time_left_to_vote(verified, stored.time):
                await asyncio.sleep(left / 1000)
            times = {}
            for owner in slots_in_question(verified, stored.time):
                ballot = await self._bus.read("ballot", id, owner)
                times[owner] = ballot.time if ballot else None
            check_conduct(verified, stored.time, times)
        except CheckFailed as error:
            if waits_for_key(stored, error):
                raise
            return error
        return None

    async def _read_proposal(self, id: str) -> VerifiedProposal | InvalidProposal | None:
        if (stored := await self._bus.read("proposal", id)) is None:
            return None
        if (seat := self._seat()).lacks_key_of(stored.time):
            raise CheckFailed("lost_key", "the key file lacks the key that the proposal is for")
        return open_proposal(seat, id, stored.data, stored.time)

    async def _sign_once(self, receipt: AuthenticReceipt, fault: CheckFailed | None) -> Signed:
        id = receipt.body.id
        signed = make_confirmation(self._seat(), receipt, fault.code if fault else None)
        row = (id, signed.key, signed.body, signed.signature)
        if not await self._commit.write(
            "INSERT OR IGNORE INTO confirmations VALUES (?,?,?,?)", row
        ):
            return self._saved(id) or signed
        counters.add("confirmations", "refuted" if fault else "confirmed")
        if fault:
            log().error(
                "refuted", id=id, check=fault.code, cause=fault.detail, culprit=fault.culprit
            )
        else:
            log().info("confirmed", id=id, status=receipt.body.outcome.status)
        return signed

    def _saved(self, id: str) -> Signed | None:
        query = "SELECT key, body, signature FROM confirmations WHERE id = ?"
        row = self._database.execute(query, (id,)).fetchone()
        return Signed(*row) if row else None


async def run_auditor(
    server: Servers,
    *,
    group: StrPath,
    key: StrPath,
    data: StrPath,
    metrics: str | None = None,
    ready: asyncio.Event | None = None,
) -> None:
    """Run an auditor until the task is cancelled."""
    membership = Membership(group, key, early=True)
    seat = membership.seat()
    seat.require("auditor")
    database = open_database(Path(data), _FORMAT, seat.group.id, seat.name)
    with closing(database), Copy.open(Path(data), seat) as copy:
        async with daemon("auditor", server, membership, metrics) as running:
            auditor = Auditor(running.bus, membership, database)
            await running.work(
                running.bus.consume("proposal", "auditor", auditor.on_proposal),
                running.bus.consume("receipt", "auditor", auditor.on_receipt),
                keep_copy(running.bus, membership, copy),
                ready=ready,
            )
