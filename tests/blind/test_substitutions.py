"""Any member can seal to any other, and a broker can move what is sealed. That fools nobody."""

import dataclasses
import os

import pytest
from msgspec.structs import asdict, replace

from parley.bus.names import Names
from parley.bus.streams import stream_config
from parley.protocol.choice.rules import SCALE
from parley.protocol.choice.verdicts import pack
from parley.protocol.decision.checks import verify_receipt
from parley.protocol.decision.saved import examine, save
from parley.protocol.decision.slots import PROPOSAL, RECEIPT, Slot
from parley.protocol.errors import CheckFailed
from parley.protocol.limits import MAX_NAME_LENGTH, MAX_OWNERS, MIB
from parley.protocol.messages import ballots
from parley.protocol.messages.receipts import make_receipt
from parley.protocol.messages.sealing import seal
from parley.protocol.messages.shapes import (
    BallotParcel,
    Opening,
    Outcome,
    OwnCopy,
    ProposalParcel,
    Sealed,
    SealedBallot,
    decode,
    encode,
)
from parley.protocol.messages.signing import sign
from tests.blind.board import Board, flip
from tests.blind.test_checks import ANA_AND_CARA, BOB, failure, labels_for
from tests.decision.scenes import OPTIONS, VERDICTS
from tests.groups import Table

NO_RED_LINE = Opening(bytes(32), pack([0, 0, 0]))


def for_bob(board, message):
    return seal(board["coordinator"], encode(message), ["Bob"], os.urandom)


def as_own_copy(board, ballot, opening):
    copy = for_bob(board, OwnCopy(ballot, opening))
    return SealedBallot(**asdict(copy), own=copy)


@pytest.mark.parametrize("opening", [NO_RED_LINE, None])
def test_other_verdicts_in_an_owners_slot_do_not_hide_a_crossed_red_line(opening):
    board = Board(auditors=0).vote()
    board.close()
    board.forge(labels=labels_for(board, [SCALE, 0, 0]))
    forged = for_bob(board, BallotParcel(board.own["Bob"].ballot, opening))
    board.put(Slot("ballot", "Bob"), encode(forged))

    assert failure(board.finding, "Bob") == ("wrong_verdicts", None)
    assert failure(board.run, "Bob", "review") == ("wrong_verdicts", None)


def test_nor_do_they_in_a_sealed_group():
    table = Table()
    proposal = table.propose(OPTIONS)
    own = ballots.make_ballot(table["Bob"], proposal, VERDICTS["Bob"], os.urandom)
    forged = encode(for_bob(table, BallotParcel(own.ballot, NO_RED_LINE)))
    caught = failure(ballots.unseal_own_ballot, table["Bob"], proposal.digest, forged)
    assert caught == ("wrong_verdicts", None)


def test_an_owner_takes_only_its_own_signed_ballot_for_this_proposal():
    board = Board().vote()
    ana, bob = board.own["Ana"], board.own["Bob"]
    unsigned = replace(bob.ballot, signature=flip(bob.ballot.signature, 0))
    earlier = ballots._sign_verdicts(
        board["Bob"], board.propose(OPTIONS), [1, 2, 3], None, os.urandom
    )
    for code, message in (
        ("wrong_owner", as_own_copy(board, ana.ballot, ana.opening)),
        ("bad_signature", as_own_copy(board, unsigned, bob.opening)),
        # Either of these, once taken, would be sent to the coordinator with readable verdicts.
        ("wrong_proposal", for_bob(board, BallotParcel(*earlier))),
        ("wrong_verdicts", for_bob(board, BallotParcel(bob.ballot, bob.opening))),
    ):
        board.put(Slot("ballot", "Bob"), encode(message))
        assert failure(board.run, "Bob", "seed") == (code, None)


def test_a_seed_sent_as_a_proposals_content_reaches_no_saved_receipt():
    board = Board(auditors=0)
    seed, signed = board.run("Ana", "seed").seed, board.proposal.signed
    decline = ballots.make_decline(board["Ana"], board.proposal)
    board.put(Slot("ballot", "Ana"), ballots.seal_ballot(board["Ana"], decline, os.urandom))
    board.close()
    moved = decode(board.slots[Slot("seed", "Ana")].data, Sealed, "it", None)
    parcel = encode(ProposalParcel(signed.key, signed.body, signed.signature, moved))
    board.put(PROPOSAL, encode(seal(board["coordinator"], parcel, board.secrets, os.urandom)))

    saved = save(board.finding("Bob"))
    assert seed not in encode(saved)
    assert examine(board.group, saved).finding.status == "declined"


def test_a_swollen_ballot_names_its_owner_and_stays_out_of_the_receipt():
    def swell(made):
        return dataclasses.replace(made, output_table=bytes(6 * MIB))

    board = Board().vote(ANA_AND_CARA).vote(BOB, corrupt=swell)
    assert board.close().outcome == Outcome("declined", missing=("Bob",))
    board.confirm()
    room = stream_config(Names(board.group.id), "receipt")["max_msg_size"]
    assert len(board.slots[RECEIPT].data) < 2 * MAX_OWNERS * ballots.MAX_BALLOT_BODY_BYTES < room


def test_a_coordinator_of_the_first_release_is_not_blamed_for_counting_one():
    table = Table()
    proposal = table.propose([{"n": 1}])
    own = ballots.make_decline(table["Ana"], proposal).ballot
    # A map may repeat a key, so that a ballot of any mode can be swollen.
    body = b"\xde\x03\xeb" + own.body[1:] + (encode("owner") + encode("Ana")) * 1000
    swollen = sign(table["Ana"].keys, "ballot", body)
    with pytest.raises(CheckFailed, match="too large"):
        ballots.verify_ballot(table.group, proposal, swollen, proposal.time, "Ana")

    outcome = Outcome("declined", missing=("Ana",))
    receipt = make_receipt(table["coordinator"], proposal, [swollen], outcome, proposal.time)
    assert list(verify_receipt(table.group, proposal, receipt, None).ballots) == ["Ana"]


def test_the_largest_honest_ballot_is_within_that_limit():
    name = "\N{GOTHIC LETTER AHSA}" * MAX_NAME_LENGTH
    board = Board([{"n": n} for n in range(1000)], owners=(name, "Bob"))
    assert len(board.cast(name, [0] * 1000).ballot.body) < 2000
