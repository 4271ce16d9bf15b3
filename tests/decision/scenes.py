"""One decision written message by message, by members who need not keep to the protocol."""

from typing import NamedTuple

from msgspec.structs import replace

from parley.protocol.choice.options import Options
from parley.protocol.choice.rules import SCALE
from parley.protocol.choice.verdicts import unpack
from parley.protocol.decision.methods import decide
from parley.protocol.decision.procedure import Decision
from parley.protocol.decision.slots import Read, Slot
from parley.protocol.messages import attestations, ballots, proposals, receipts
from parley.protocol.messages.sealing import seal
from parley.protocol.messages.shapes import Outcome, Signed, encode
from parley.protocol.messages.signing import sign

OBSERVER = "Zoë"
OPTIONS = [
    {"venue": "rooftop", "cost": 900},
    {"venue": "garden", "cost": 600},
    {"venue": "diner", "cost": 300},
]
ROOFTOP, GARDEN, DINER = range(3)
VERDICTS = {
    "Ana": [SCALE, SCALE // 2, SCALE // 4],
    "Bob": [-1, SCALE * 2 // 5, SCALE * 7 // 10],
    "Cara": [SCALE // 5, SCALE, SCALE * 3 // 10],
}


class Sent(NamedTuple):
    kind: str
    sender: str  # who fills the slot, whoever signed
    time: int
    message: bytes | Signed

    data = signed = property(lambda self: self.message)

    @property
    def member(self):
        return self.sender if self.kind in ("seed", "ballot", "confirm") else None


class Scene:
    """`identity` gives an identity by name. Each step is honest unless told otherwise."""

    def __init__(self, identity, random, now, timeout=30, options=OPTIONS):
        self.identity, self.random, self.now = identity, random, now
        self.sent, self.parcels = [], {}
        question = proposals.Question("Pick a venue", Options.parse(options))
        self.proposal = proposals.make_proposal(
            identity("proposer"), question, random(32), now, timeout, random
        )
        self.id, self.deadline = self.proposal.id, self.proposal.body.deadline

    def another(self, **settings):
        return Scene(self.identity, self.random, self.now, **settings)

    def send(self, kind, sender, message):
        self.sent.append(Sent(kind, sender, self.now, message))
        return self

    def after_the_deadline(self):
        self.now = self.deadline + 100
        return self

    def reword(self, **changes):
        """The proposer signs another body under the same id."""
        body = replace(self.proposal.body, **changes)
        signed = sign(self.identity("proposer").keys, "proposal", encode(body))
        read = proposals.verify_proposal(self.identity("proposer").group, self.id, signed, self.now)
        known = (self.id, "proposer", read.signed, read.digest, self.now, read.roster)
        owners = tuple(owner.name for owner in body.terms.owners)
        self.proposal = proposals.VerifiedProposal(
            *known, body, owners, self.proposal.count, self.proposal.content
        )
        return self

    def propose(self, signed=None, to=None):
        to = to or proposals.audience(self.proposal)
        data = encode(signed or self.proposal.signed)
        return self.send(
            "proposal", "proposer", encode(seal(self.identity("proposer"), data, to, self.random))
        )

    def vote(self, verdicts=VERDICTS):
        """None in place of an owner's verdicts declines."""
        for owner, row in verdicts.items():
            identity = self.identity(owner)
            if row is None:
                self.parcels[owner] = ballots.make_decline(identity, self.proposal)
            else:
                self.parcels[owner] = ballots.make_ballot(identity, self.proposal, row, self.random)
            self.send(
                "ballot", owner, ballots.seal_ballot(identity, self.parcels[owner], self.random)
            )
        return self

    def sign_receipt(self, outcome=None, **swapped):
        """By owner, `swapped` gives a parcel to count instead, or None to leave it out."""
        parcels = {name: parcel for name, parcel in (self.parcels | swapped).items() if parcel}
        self.openings = {name: p.opening for name, p in parcels.items() if p.opening}
        if outcome is None:
            count = len(self.proposal.options)
            rows = {name: unpack(o.verdicts, count) for name, o in self.openings.items()}
            outcome = decide(self.proposal, rows)
        signed = [parcel.ballot for parcel in parcels.values()]
        identity = self.identity("coordinator")
        self.receipt = receipts.make_receipt(identity, self.proposal, signed, outcome, self.now)
        return self

    def send_receipt(self):
        identity, proposal = self.identity("coordinator"), self.proposal
        if self.receipt.body.outcome.status == "rejected":
            known = (self.id, "proposer", proposal.signed, proposal.digest, proposal.time)
            proposal = proposals.InvalidProposal(*known, proposal.roster, "")
        data = receipts.seal_receipt(identity, proposal, self.receipt, self.openings, self.random)
        return self.send("receipt", "coordinator", data)

    def send_record(self):
        record = attestations.make_audit_record(self.identity("coordinator"), self.receipt)
        return self.send("audit", "coordinator", record)

    def close(self, outcome=None, **swapped):
        return self.sign_receipt(outcome, **swapped).send_receipt().send_record()

    def confirm(self, refutation=None, auditor="auditor"):
        signed = attestations.make_confirmation(self.identity(auditor), self.receipt, refutation)
        return self.send("confirm", auditor, signed)


def agreed(winner=GARDEN):
    return Outcome("agreed", winner)


def judge(identity, id, sent):
    """A member's checks of stored messages. A `Finding`, or for an outsider whether attested."""
    slots = {Slot(item.kind, item.member): item for item in sent}
    for task in ("audit", "follow") if identity.holds("auditor") else ("follow",):
        decision = Decision(id, identity.group, task=task)
        while isinstance(want := decision.next(identity), Read):
            decision.slots.answer(want, [slots.get(slot) for slot in want.slots])
    return decision.finding or decision.trust == "attested"
