"""Decisions stored message by message, so that a test chooses who says what, and when."""

import asyncio
import os
from contextlib import asynccontextmanager

from msgspec.structs import replace

from parley import clock
from parley.files.membership import load_group, save_group, save_secret
from parley.protocol.choice.rules import SCALE
from parley.protocol.decision.tally import Tally
from parley.protocol.group.keys import Secret
from parley.protocol.group.roster import Member
from parley.protocol.messages import attestations, ballots, proposals, receipts
from parley.protocol.messages.shapes import Outcome

VERDICTS = {"Ana": [SCALE, 5, 0], "Bob": [-1, 5, 0], "Cara": [0, 5, 0]}
ROOFTOP, GARDEN, DINER = range(3)


class Stage:
    """The venue group with an observer, and no daemons."""

    def __init__(self, net, confirmations=None):
        self.net, self._clients, self._seats = net, {}, {}
        secret, group = Secret([os.urandom(32)]), load_group(net.group_path)
        members = (*group.members, Member("observer", ("observer",), secret.public))
        save_group(net.group_path, replace(group, members=members, confirmations=confirmations))
        net.trial.stems["observer"] = "observer"
        save_secret(net.trial.key("observer"), secret)
        self.data = net.trial.folder / "watched"

    async def client(self, name="proposer"):
        if name not in self._clients:
            self._clients[name] = await self.net.client(name)
        return self._clients[name]

    def identity(self, name):
        if name not in self._seats:
            self._seats[name] = self.net.identity(name)
        return self._seats[name]

    async def store(self, name, kind, id, message):
        slot = name if kind in ("ballot", "confirm") else None
        await (await self.client(name)).bus.store(kind, id, message, slot)

    async def close(self, winner=GARDEN):
        """A decision up to its audit record. The honest winner is the garden."""
        proposer, coordinator, random = (
            self.identity("proposer"),
            self.identity("coordinator"),
            os.urandom,
        )
        question = proposals.Question("Pick a venue", self.net.spec.options)
        proposal = proposals.make_proposal(proposer, question, random(32), clock.now(), 60, random)
        id, tally = proposal.id, Tally(proposal)
        sealed = proposals.seal_proposal(proposer, proposal, random)
        await self.store("proposer", "proposal", id, sealed)
        for owner, verdicts in VERDICTS.items():
            parcel = ballots.make_ballot(self.identity(owner), proposal, verdicts, random)
            sealed = ballots.seal_ballot(self.identity(owner), parcel, random)
            await self.store(owner, "ballot", id, sealed)
            tally.admit(coordinator, owner, sealed, proposal.time)
        outcome = Outcome("agreed", winner)
        receipt = receipts.make_receipt(
            coordinator, proposal, tally.counted(), outcome, clock.now()
        )
        sealed = receipts.seal_receipt(coordinator, proposal, receipt, tally.openings, random)
        await self.store("coordinator", "receipt", id, sealed)
        record = attestations.make_audit_record(coordinator, receipt)
        await self.store("coordinator", "audit", id, record)
        return receipt

    async def confirm(self, receipt, auditor="auditor", refutation=None):
        signed = attestations.make_confirmation(self.identity(auditor), receipt, refutation)
        await self.store(auditor, "confirm", receipt.body.id, signed)
        return receipt.body.id

    async def decide(self, count):
        return [await self.confirm(await self.close()) for _ in range(count)]

    async def events(self, name="proposer", data=None, **settings):
        client = await self.client(name)
        return [event async for event in client.watch(data, follow=False, **settings)]

    async def resumed(self, name="proposer", **settings):
        """The ids of the events past the cursor."""
        return [event["id"] for event in await self.events(name, self.data, **settings)]


def confirmed(*ids):
    return [f"{id}.confirmed" for id in ids]


@asynccontextmanager
async def running(*words, env=None, stderr=None):
    process = await asyncio.create_subprocess_exec(
        *words, stdout=asyncio.subprocess.PIPE, stderr=stderr, env={**os.environ, **(env or {})}
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()
