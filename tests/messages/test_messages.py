"""Properties of the messages themselves, with no broker."""

import random
from contextlib import suppress

import msgspec
import pytest
from msgspec.structs import replace

from parley.protocol.choice.rules import SCALE
from parley.protocol.decision.checks import verify_receipt
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.faults import NewerVersion
from parley.protocol.group.roster import parse_group
from parley.protocol.messages.proposals import verify_proposal
from parley.protocol.messages.receipts import authenticate_receipt
from parley.protocol.messages.shapes import Signed
from parley.protocol.messages.signing import sign
from tests.decision.scenes import OBSERVER, VERDICTS, judge
from tests.messages import vectors
from tests.messages.mutations import flipped, mutants
from tests.messages.vectors import identity


def test_no_size_depends_on_the_verdicts_or_the_winner():
    def sizes(favourite, others):
        row = [SCALE if index == favourite else others for index in range(300)]
        scene = vectors.scene("sizes", options={"grid": {"n": list(range(300))}})
        scene.propose().vote(dict.fromkeys(VERDICTS, row)).close().confirm()
        assert scene.receipt.body.outcome.winner == favourite
        return tuple(len(getattr(sent.message, "body", sent.message)) for sent in scene.sent)

    assert len({sizes(0, 0), sizes(0, -1), sizes(130, 1), sizes(299, SCALE - 1)}) == 1


def test_a_damaged_message_fails_a_check_or_changes_nothing():
    scene, _ = vectors.honest_decisions()["agreed"]
    rng = random.Random(1)
    for position, sent in enumerate(scene.sent):
        name = OBSERVER if sent.kind == "audit" else sent.member or "auditor"
        honest, failures = judge(identity(name), scene.id, scene.sent), 0
        for _ in range(60):
            if isinstance(sent.message, Signed):
                damaged = replace(sent.message, body=flipped(sent.message.body, rng))
            else:
                damaged = flipped(sent.message, rng)
            messages = [*scene.sent]
            messages[position] = sent._replace(message=damaged)
            try:
                found = judge(identity(name), scene.id, messages)
            except (CheckFailed, NewerVersion):
                failures += 1
            else:
                failures += not found.confirmations  # one that does not verify is left out
                assert (found.receipt.body, found.own) == (honest.receipt.body, honest.own)
        assert failures > 20


def test_whatever_a_proposer_signs_is_judged_without_a_crash():
    scene, group = vectors.scene("proposer"), identity("Ana").group
    kinds = set()
    for _, body in mutants(msgspec.msgpack.decode(scene.proposal.signed.body)):
        signed = sign(identity("proposer").keys, "proposal", msgspec.msgpack.encode(body))
        with suppress(CheckFailed):
            kinds.add(type(verify_proposal(group, scene.id, signed)).__name__)
    assert kinds == {"VerifiedProposal", "InvalidProposal"}


def test_whatever_a_coordinator_signs_a_reader_accepts_only_the_true_outcome():
    scene, group = vectors.scene("coordinator").vote().sign_receipt(), identity("Ana").group
    accepted = set()
    for _, body in mutants(msgspec.msgpack.decode(scene.receipt.signed.body)):
        signed = sign(identity("coordinator").keys, "receipt", msgspec.msgpack.encode(body))
        with suppress(CheckFailed):
            receipt = authenticate_receipt(group, scene.id, signed)
            accepted.add(
                verify_receipt(group, scene.proposal, receipt, scene.openings).body.outcome
            )
    assert accepted == {scene.receipt.body.outcome}


def test_a_key_that_starts_like_a_rivals_is_refused():
    ana, bob, *others = (group := identity("Ana").group).members
    alike = replace(bob.keys, encrypt=ana.keys.encrypt[:8] + bob.keys.encrypt[8:])
    document = msgspec.to_builtins(replace(group, members=(ana, replace(bob, keys=alike), *others)))
    with pytest.raises(InputError, match="'Ana' and 'Bob' have the same key"):
        parse_group(document)
