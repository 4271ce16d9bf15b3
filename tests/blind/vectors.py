"""Makes docs/vectors/blind.json from fixed seeds: `python -m tests.blind.vectors`."""

import json
from functools import cache
from types import SimpleNamespace

import msgspec
from msgspec.structs import replace

from parley.protocol.choice.options import Options
from parley.protocol.decision.methods import method_of
from parley.protocol.decision.tally import Tally
from parley.protocol.group.identity import Identity
from parley.protocol.messages import attestations, proposals, receipts, seeds
from tests.decision.scenes import OPTIONS, VERDICTS, Sent, judge
from tests.messages import vectors as sealed
from tests.messages.vectors import FOLDER, NOW

PATH = FOLDER / "blind.json"


@cache
def identity(name):
    """The members of the sealed vectors, in a blind group."""
    member = sealed.identity(name)
    return Identity(replace(member.group, ballots="blind", rule="ranked"), member.secret, NOW)


def decision(name, verdicts, astray=None):
    """The owner that is `astray` garbles from a seed of its own."""
    random, sent = sealed.seeded(f"blind {name}"), []
    proposer, coordinator, bob = map(identity, ("proposer", "coordinator", "Bob"))

    def store(kind, member, message):
        sent.append(Sent(kind, member, NOW + len(sent), message))
        return message

    question = proposals.Question("Pick a venue", Options.parse(OPTIONS))
    proposal = proposals.make_proposal(proposer, question, random(32), NOW, 30, random)
    store("proposal", None, proposals.seal_proposal(proposer, proposal, random))
    drawn = store("seed", "Bob", seeds.draw_seed(bob, proposal, random))
    seed = seeds.open_seed(bob, proposal, "Bob", drawn)
    tally, method = Tally(proposal), method_of(proposal.roster.mode)
    for owner, row in verdicts.items():
        used = random(32) if owner == astray else seed
        own = method.cast(identity(owner), proposal, row, used, random)
        tally.admit(coordinator, owner, store("ballot", owner, own.blind), NOW)
    outcome, labels = tally.count()
    receipt = receipts.make_receipt(coordinator, proposal, tally.counted(), outcome, NOW, labels)
    store("receipt", None, receipts.seal_receipt(coordinator, proposal, receipt, {}, random))
    store("audit", None, attestations.make_audit_record(coordinator, receipt))
    store("confirm", "auditor", attestations.make_confirmation(identity("auditor"), receipt, None))
    return {
        "status": outcome.status,
        "id": proposal.id,
        "digest": proposal.digest.hex(),
        "verdicts": verdicts,
        "winner": judge(proposer, proposal.id, sent).winner,
        "transcript_sha256": receipt.transcript_sha256,
        "messages": sealed._messages(SimpleNamespace(id=proposal.id, sent=sent)),
    }


def blind():
    return {
        "format": "parley-vectors/1",
        "group": json.loads(msgspec.json.encode(identity("Ana").group)),
        "decisions": [
            decision("agreed", VERDICTS),
            decision("deadlock", VERDICTS | {"Ana": [1, -1, -1]}),
            decision("declined", VERDICTS, astray="Cara"),
        ],
    }


if __name__ == "__main__":
    PATH.write_bytes(f"{json.dumps(blind(), indent=1, ensure_ascii=False)}\n".encode())
