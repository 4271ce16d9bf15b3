"""The auditor: replays each closed decision, and signs one confirmation or refutation for it."""

import asyncio
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from parley.audit_log.copy import LogCopy
from parley.audit_log.mirror import keep_copy
from parley.bus.bus import Bus
from parley.bus.consumer import backoff
from parley.bus.driver import Driver
from parley.bus.endpoint import Servers
from parley.bus.stored import Stored
from parley.daemon.changes import joined
from parley.daemon.lifecycle import daemon
from parley.files.disk import StrPath
from parley.files.membership import Membership
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import LostKey, NewerVersion, NotARecipient, UnknownKey
from parley.protocol.limits import MIB
from parley.protocol.messages.attestations import make_confirmation
from parley.protocol.messages.proposals import VerifiedProposal, open_proposal
from parley.protocol.messages.receipts import AuthenticReceipt
from parley.protocol.messages.shapes import Signed
from parley.runtime import counters
from parley.runtime.database import Format, GroupCommit, open_database
from parley.runtime.logs import log
from parley.runtime.recent import Recent

_SCHEMA = "CREATE TABLE confirmations (id TEXT NOT NULL UNIQUE, key, body, signature)"
_FORMAT = Format("auditor.db", 0x50_4C_41_55, [_SCHEMA])
_REMEMBERED_BYTES = MIB


class Auditor:
    """Signs one word for each id, which is on disk before it is sent and is only ever resent."""

    def __init__(self, bus: Bus, membership: Membership, database: sqlite3.Connection) -> None:
        self._bus, self._membership, self._identity = bus, membership, membership.identity
        self._database, self._commit = database, GroupCommit(database)
        self._proposals: Recent[VerifiedProposal] = Recent(_REMEMBERED_BYTES)

    async def on_proposal(self, stored: Stored) -> None:
        """Verify it while the owners vote, so that the confirmation need not wait for that."""
        with suppress(CheckFailed, NewerVersion):
            proposal = open_proposal(self._identity(), stored.id, stored.data, stored.time)
            if isinstance(proposal, VerifiedProposal):
                self._proposals.put(stored.id, proposal, len(stored.data))

    async def on_receipt(self, stored: Stored) -> float | None:
        id, fault = stored.id, None
        if (confirmation := self._saved(id)) is None:
            checked = self._proposals.pop(id)
            driver = Driver(self._bus, self._membership, "audit", id, proposal=checked)
            driver.offer(stored)
            try:
                if await driver.run():
                    return backoff(stored.deliveries)  # the broker no longer shows the receipt
            except CheckFailed as error:
                if driver.decision.receipt is None and isinstance(error, NotARecipient):
                    return None  # proposed before this auditor joined
                may_pass = isinstance(error, UnknownKey) and stored.waits_for_key
                if driver.decision.receipt is None or may_pass or isinstance(error, LostKey):
                    raise
                fault = error
            assert driver.decision.receipt is not None
            confirmation = await self._sign_once(driver.decision.receipt, fault)
        await self._bus.store("confirm", id, confirmation, self._bus.member)
        return None

    async def _sign_once(self, receipt: AuthenticReceipt, fault: CheckFailed | None) -> Signed:
        id = receipt.body.id
        signed = make_confirmation(self._identity(), receipt, fault.code if fault else None)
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
    membership = await joined("auditor", server, group, key)
    identity = membership.identity()
    identity.require("auditor")
    database = open_database(Path(data), _FORMAT, identity.group.id, identity.name)
    with closing(database), LogCopy.open(Path(data), identity) as copy:
        async with daemon("auditor", server, membership, metrics) as running:
            auditor = Auditor(running.bus, membership, database)
            await running.work(
                running.bus.consume("proposal", "auditor", auditor.on_proposal),
                running.bus.consume("receipt", "auditor", auditor.on_receipt),
                keep_copy(running.bus, membership, copy),
                ready=ready,
            )
