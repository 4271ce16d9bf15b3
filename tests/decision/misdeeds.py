"""Decisions that are wrong in one way each, with who must catch them, how, and whom they blame.

They are the invalid test vectors, and tests/system/misconduct plays them on a real broker.
"""

from collections.abc import Callable
from dataclasses import replace as changed
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from parley.protocol.choice.verdicts import pack
from parley.protocol.group.keys import Keys
from parley.protocol.messages.attestations import make_audit_record
from parley.protocol.messages.shapes import Outcome, encode
from parley.protocol.messages.signing import sign
from tests.decision.scenes import DINER, OBSERVER, OPTIONS, ROOFTOP, VERDICTS, Scene, agreed

STRANGER = Keys(bytes(32))
EVERYONE = ("proposer", "Ana", "auditor")
AUDITOR = ("auditor",)
WITHOUT_BOB = {name: row for name, row in VERDICTS.items() if name != "Bob"}


class Misdeed(NamedTuple):
    play: Callable[[Scene], object]
    code: str
    culprit: str | None
    caught_by: tuple[str, ...]
    timeout: float


MISDEEDS: dict[str, Misdeed] = {}


def caught(code, by=EVERYONE, culprit="coordinator", timeout=30):
    def register(play):
        MISDEEDS[play.__name__] = Misdeed(play, code, culprit, by, timeout)
        return play

    return register


def _resigned(parcel, keys):
    return replace(parcel, ballot=sign(keys, "ballot", parcel.ballot.body))


def _with_terms(scene, **changes):
    return scene.reword(terms=replace(scene.proposal.body.terms, **changes))


def _with_receipt(scene, signed):
    scene.receipt = changed(scene.receipt, signed=signed)
    scene.send_receipt()


# The coordinator miscounts.


@caught("wrong_winner", by=AUDITOR)
def swapped_winner(scene):
    scene.propose().vote().close(agreed(DINER))


@caught("wrong_winner", by=AUDITOR)
def false_deadlock(scene):
    scene.propose().vote().close(Outcome("deadlock"))


@caught("wrong_status")
def winner_that_is_no_option(scene):
    scene.propose().vote().close(agreed(len(OPTIONS)))


@caught("wrong_proposal")
def dropped_option(scene):
    scene.propose().vote().reword(choices=Raw(encode({"options": OPTIONS[::2]}))).close(agreed(1))


@caught("missing_ballot")
def dropped_ballot(scene):
    scene.propose().vote().close(agreed(ROOFTOP), Bob=None)


@caught("missing_ballot")
def decline_taken_for_consent(scene):
    scene.propose().vote(VERDICTS | {"Bob": None}).close(agreed(ROOFTOP))


@caught("bad_ballot")
def ballot_counted_twice(scene):
    scene.propose().vote().close(agreed(ROOFTOP), Bob=scene.parcels["Ana"])


@caught("bad_ballot")
def ballot_from_another_decision(scene):
    earlier = scene.another().vote({"Bob": VERDICTS["Ana"]})
    scene.propose().vote().close(agreed(ROOFTOP), Bob=earlier.parcels["Bob"])


@caught("unknown_ballot_key", culprit=None)
def ballot_signed_by_a_stranger(scene):
    scene.propose().vote().close(Bob=_resigned(scene.parcels["Bob"], STRANGER))


@caught("bad_ballot")
def ballot_signed_by_a_rival(scene):
    scene.propose().vote().close(Bob=_resigned(scene.parcels["Bob"], scene.identity("Ana").keys))


@caught("wrong_verdicts", by=AUDITOR)
def altered_verdicts(scene):
    honest = scene.propose().vote().parcels["Bob"]
    opening = replace(honest.opening, verdicts=pack(VERDICTS["Ana"]))
    scene.close(Bob=replace(honest, opening=opening))


@caught("wrong_verdicts", by=AUDITOR)
def withheld_verdicts(scene):
    scene.propose().vote().close(agreed(), Bob=replace(scene.parcels["Bob"], opening=None))


# The coordinator stops a decision, or bends its deadline.


@caught("wrong_status")
def timeout_that_names_a_counted_owner(scene):
    scene.propose().vote(WITHOUT_BOB).close(Outcome("timeout", missing=("Bob", "Cara")))


@caught("wrong_status")
def decline_blamed_on_a_counted_owner(scene):
    scene.propose().vote().close(Outcome("declined", missing=("Bob",)))


@caught("wrong_status")
def decline_with_a_reason(scene):
    scene.propose().vote({"Bob": None}).close(Outcome("declined", None, ("Bob",), "Bob is broke"))


@caught("wrong_rejection", by=AUDITOR)
def valid_proposal_rejected(scene):
    scene.propose().close(Outcome("rejected", reason="no"))


@caught("omitted_ballot", by=AUDITOR, timeout=3)
def timeout_that_leaves_out_a_ballot(scene):
    scene.propose().vote().after_the_deadline()
    scene.close(Outcome("timeout", missing=("Bob",)), Bob=None)


@caught("early_timeout", by=AUDITOR)
def early_timeout(scene):
    scene.propose().vote(WITHOUT_BOB).close(Outcome("timeout", missing=("Bob",)))


@caught("omitted_ballot", by=AUDITOR, timeout=3)
def timeout_just_before_the_last_ballot(scene):
    scene.propose().vote(WITHOUT_BOB)
    scene.now = scene.deadline - 1900  # within what is allowed for a cluster's clocks
    scene.close(Outcome("timeout", missing=("Bob",)))
    scene.now += 400
    scene.vote({"Bob": VERDICTS["Bob"]})


@caught("late_ballot", by=AUDITOR, timeout=3)
def late_ballot_counted(scene):
    scene.propose().vote(WITHOUT_BOB).after_the_deadline().vote({"Bob": VERDICTS["Bob"]}).close()


@caught("late_ballot", by=AUDITOR)
def absent_owner_blamed_for_an_invalid_ballot(scene):
    scene.propose().vote(WITHOUT_BOB).close(Outcome("declined", missing=("Bob",)))


# The proposer changes what the group file fixes, and the coordinator lets it pass.


@caught("invalid_proposal", culprit=None)
def changed_rule(scene):
    _with_terms(scene, rule="nash").propose().vote().close()


@caught("invalid_proposal", culprit=None)
def added_reader(scene):
    _with_terms(scene, readers=("auditor", "proposer")).propose().vote().close()


@caught("invalid_proposal", culprit=None)
def dropped_owner(scene):
    ana, _, cara = scene.proposal.body.terms.owners
    _with_terms(scene, owners=(ana, cara)).propose().vote(WITHOUT_BOB).close()


# A message is not what a member signed for this decision.


@caught("unknown_key", culprit=None)
def proposal_signed_by_a_stranger(scene):
    scene.propose(sign(STRANGER, "proposal", scene.proposal.signed.body))


@caught("wrong_decision", culprit=None)
def proposal_from_another_decision(scene):
    scene.propose(scene.another().proposal.signed)


@caught("wrong_decision", culprit="proposer")
def id_that_is_not_derived(scene):
    body = encode(replace(scene.proposal.body, label=bytes(32)))
    scene.propose(sign(scene.identity("proposer").keys, "proposal", body))


@caught("unknown_key", culprit=None)
def receipt_signed_by_a_stranger(scene):
    body = scene.propose().vote().sign_receipt().receipt.signed.body
    _with_receipt(scene, sign(STRANGER, "receipt", body))


@caught("unknown_key", culprit=None)
def receipt_signed_by_an_owner(scene):
    body = scene.propose().vote().sign_receipt().receipt.signed.body
    _with_receipt(scene, sign(scene.identity("Ana").keys, "receipt", body))


@caught("bad_signature", culprit=None)
def receipt_altered_after_signing(scene):
    honest = scene.propose().vote().sign_receipt().receipt.signed
    body = scene.sign_receipt(agreed(DINER)).receipt.signed.body
    _with_receipt(scene, replace(honest, body=body))


@caught("wrong_decision", culprit=None)
def receipt_from_another_decision(scene):
    other = scene.another().vote().sign_receipt().receipt
    _with_receipt(scene.propose().vote().sign_receipt(), other.signed)


@caught("bad_signature", by=(OBSERVER,), culprit=None)
def audit_record_signed_as_a_receipt(scene):
    identity = scene.propose().vote().sign_receipt().send_receipt().identity("coordinator")
    body = make_audit_record(identity, scene.receipt).body
    scene.send("audit", "coordinator", sign(identity.keys, "receipt", body))


@caught("unknown_key", by=(OBSERVER,), culprit=None)
def audit_record_signed_by_a_stranger(scene):
    identity = scene.propose().vote().sign_receipt().send_receipt().identity("coordinator")
    body = make_audit_record(identity, scene.receipt).body
    scene.send("audit", "coordinator", sign(STRANGER, "audit", body))


# The auditor's word is given, and it is part of the evidence.


@caught("second_outcome", by=(OBSERVER,), culprit=None)
def audit_record_that_differs_from_the_receipt(scene):
    scene.propose().vote().sign_receipt().send_receipt().confirm()
    scene.sign_receipt(agreed(DINER)).send_record()


@caught("second_outcome", by=("proposer", "Ana", OBSERVER), culprit=None)
def another_outcome_shown_to_the_auditor(scene):
    scene.propose().vote().sign_receipt().confirm().close(agreed(DINER))


@caught("wrong_winner", by=("proposer", "Ana", OBSERVER))
def refuted_outcome(scene):
    scene.propose().vote().sign_receipt(agreed(DINER)).confirm("wrong_winner")
    scene.send_receipt().send_record()


@caught("red_line_crossed", by=("Bob",))
def red_line_crossed_and_confirmed(scene):
    scene.propose().vote().close(agreed(ROOFTOP)).confirm()
