"""One decision written message by message, by members who need not keep to the protocol."""

from typing import NamedTuple

from msgspec.structs import replace

from parley.protocol.choice.options import Options
from parley.protocol.choice.rules import SCALE
from parley.protocol.choice.verdicts import unpack
from parley.protocol.wire import attestations, ballots, conduct, proposals, receipts
from parley.protocol.wire.findings import Finding
from parley.protocol.wire.messages import Outcome, Signed, encode
from parley.protocol.wire.sealing import NotARecipient, seal
from parley.protocol.wire.signing import sign
from parley.protocol.wire.tally import decide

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

    @property
    def member(self):
        return self.sender if self.kind in ("ballot", "confirm") else None


class Scene:
    """`seat` gives a seat by name. Each step does the honest thing unless told otherwise."""

    def __init__(self, seat, random, now, timeout=30, options=OPTIONS):
        self.seat, self.random, self.now = seat, random, now
        self.sent, self.parcels = [], {}
        question = proposals.Question("Pick a venue", Options.parse(options))
        self.proposal = proposals.make_proposal(
            seat("proposer"), question, random(32), now, timeout, random
        )
        self.id, self.deadline = self.proposal.id, self.proposal.body.deadline

    def another(self, **settings):
        return Scene(self.seat, self.random, self.now, **settings)

    def send(self, kind, sender, message):
        self.sent.append(Sent(kind, sender, self.now, message))
        return self

    def after_the_deadline(self):
        self.now = self.deadline + 100
        return self

    def reword(self, **changes):
        """The proposer signs another body under the same id."""
        body = replace(self.proposal.body, **changes)
        signed = sign(self.seat("proposer").keys, "proposal", encode(body))
        read = proposals.verify_proposal(self.seat("proposer").group, self.id, signed, self.now)
        known = (self.id, "proposer", signed, read.digest, self.now, read.roster)
        owners = tuple(owner.name for owner in body.terms.owners)
        self.proposal = proposals.VerifiedProposal(*known, body, self.proposal.options, owners)
        return self

    def propose(self, signed=None, to=None):
        to = to or proposals.audience(self.proposal)
        data = encode(signed or self.proposal.signed)
        return self.send(
            "proposal", "proposer", encode(seal(self.seat("proposer"), data, to, self.random))
        )

    def vote(self, verdicts=VERDICTS):
        """None in place of an owner's verdicts declines."""
        for owner, row in verdicts.items():
            seat = self.seat(owner)
            if row is None:
                self.parcels[owner] = ballots.make_decline(seat, self.proposal)
            else:
                self.parcels[owner] = ballots.make_ballot(seat, self.proposal, row, self.random)
            self.send("ballot", owner, ballots.seal_ballot(seat, self.parcels[owner], self.random))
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
        seat = self.seat("coordinator")
        self.receipt = receipts.make_receipt(seat, self.proposal, signed, outcome, self.now)
        return self

    def send_receipt(self):
        seat, proposal = self.seat("coordinator"), self.proposal
        if self.receipt.body.outcome.status == "rejected":
            known = (self.id, "proposer", proposal.signed, proposal.digest, proposal.time)
            proposal = proposals.InvalidProposal(*known, proposal.roster, "")
        data = receipts.seal_receipt(seat, proposal, self.receipt, self.openings, self.random)
        return self.send("receipt", "coordinator", data)

    def send_record(self):
        record = attestations.make_audit_record(self.seat("coordinator"), self.receipt)
        return self.send("audit", "coordinator", record)

    def close(self, outcome=None, **swapped):
        return self.sign_receipt(outcome, **swapped).send_receipt().send_record()

    def confirm(self, refutation=None, auditor="auditor"):
        signed = attestations.make_confirmation(self.seat(auditor), self.receipt, refutation)
        return self.send("confirm", auditor, signed)


def agreed(winner=GARDEN):
    return Outcome("agreed", winner)


def judge(seat, id, sent):
    """Make `seat`'s checks on stored messages. A `Finding`, or for an outsider whether attested."""
    slots, group = {(item.kind, item.member): item for item in sent}, seat.group
    confirmations = [
        attestations.verify_confirmation(group, id, item.message, item.time)
        for item in sent
        if item.kind == "confirm"
    ]
    asked = slots["proposal", None]
    try:
        proposal = proposals.open_proposal(seat, id, asked.message, asked.time)
    except NotARecipient:
        logged = slots["audit", None]
        record = attestations.verify_audit_record(group, id, logged.message, logged.time)
        claim = (record.coordinator, record.body.status, record.body.transcript_sha256)
        return attestations.is_attested(group.at(asked.time), *claim, confirmations)
    closing = slots["receipt", None]
    opened = receipts.open_receipt(seat, id, closing.message, closing.time)
    receipt, own = receipts.verify_as_member(seat, proposal, *opened), {}
    if seat.holds("auditor"):
        owners = conduct.slots_in_question(receipt, closing.time)
        times = {owner: getattr(slots.get(("ballot", owner)), "time", None) for owner in owners}
        conduct.check_conduct(receipt, closing.time, times)
    if seat.name in receipt.ballots:
        parcel = ballots.unseal_ballot(seat, slots["ballot", seat.name].message, seat.name)
        own = {seat.name: parcel.opening} if parcel.opening else {}
    return Finding(receipt, confirmations, own)
