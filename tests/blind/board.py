"""One blind decision in memory, in which each member takes the real steps of a `Decision`."""

import os
from unittest.mock import patch

from parley import clock
from parley.protocol.decision.methods import method_of
from parley.protocol.decision.procedure import Decision
from parley.protocol.decision.slots import PROPOSAL, RECEIPT, NextSeed, Publish, Read, Slot
from parley.protocol.garbling import shares
from parley.protocol.messages import attestations, ballots, proposals, receipts
from tests.decision.scenes import OPTIONS, VERDICTS, Sent
from tests.groups import Table

PARTICIPANTS = ("proposer", *VERDICTS)


class Board(Table):
    """`slots` is the broker, in the order of writing."""

    def __init__(self, options=OPTIONS, owners=tuple(VERDICTS), **settings):
        super().__init__(owners, ballots="blind", **settings)
        self.slots, self.own = {}, {}
        self.proposal = self.propose(options, "Pick a venue")
        self.put(PROPOSAL, proposals.seal_proposal(self["proposer"], self.proposal, os.urandom))

    def put(self, slot, message):
        self.slots[slot] = Sent(slot.kind, slot.member, clock.now(), message)

    def run(self, name, task, **given):
        me, id = self[name], self.proposal.id
        decision = Decision(id, self.group, random=os.urandom, task=task, **given)
        while True:
            match want := decision.next(me, clock.now()):
                case Read():
                    decision.slots.answer(want, [self.slots.get(slot) for slot in want.slots])
                case Publish():
                    if (earlier := self.slots.get(want.slot)) is None:
                        self.put(*want)
                    decision.slots.published(want, earlier)
                case NextSeed():
                    decision.slots.scanned(self.next_seed(want.seq))
                case _:
                    return decision

    def next_seed(self, past):
        stream = [(seq, *item) for seq, item in enumerate(self.slots.items(), 1)]
        return next((each for each in stream[past:] if each[1].kind == "seed"), None)

    def cast(self, owner, verdicts, seed=None, corrupt=lambda garbling: garbling):
        """`corrupt` changes the owner's garbling before the owner signs it."""
        found, garble = self.run(owner, "seed"), shares.garble
        method = method_of(found.proposal.roster.mode)
        with patch.object(shares, "garble", lambda *given: corrupt(garble(*given))):
            return method.cast(
                self[owner], found.proposal, verdicts, seed or found.seed, os.urandom
            )

    def vote(self, verdicts=VERDICTS, **how):
        for owner, row in verdicts.items():
            own = self.own[owner] = self.cast(owner, row, **how)
            self.put(Slot("ballot", owner), ballots.seal_ballot(self[owner], own, os.urandom))
        return self

    def close(self):
        self.receipt = self.run("coordinator", "close").receipt
        return self.receipt.body

    def forge(self, **changes):
        """The coordinator signs another receipt, in place of the one that `close` stored."""
        body, me = self.receipt.body, self["coordinator"]
        said = {"ballots": body.ballots, "outcome": body.outcome, "labels": body.labels} | changes
        self.receipt = receipts.make_receipt(me, self.proposal, now=body.closed, **said)
        self.put(RECEIPT, receipts.seal_receipt(me, self.proposal, self.receipt, {}, os.urandom))

    def confirm(self):
        """Raises what the auditor would refute it for."""
        receipt = self.run("auditor", "audit").receipt
        signed = attestations.make_confirmation(self["auditor"], receipt, None)
        self.put(Slot("confirm", "auditor"), signed)

    def finding(self, name):
        return self.run(name, "follow").finding


def flip(data, index):
    changed = bytearray(data)
    changed[index] ^= 0x10
    return bytes(changed)
