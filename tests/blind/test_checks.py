"""Whatever a member of a blind group corrupts, the right check names the culprit."""

import dataclasses
import os
from unittest.mock import patch

import msgspec
import pytest
from msgspec.structs import replace

from parley.protocol.choice.options import Options
from parley.protocol.choice.rules import SCALE, pick_winner
from parley.protocol.choice.sheets import parse_sheet
from parley.protocol.decision import blind
from parley.protocol.decision.saved import examine, parse_saved, save, save_disputed
from parley.protocol.decision.slots import PROPOSAL, Slot
from parley.protocol.errors import CheckFailed
from parley.protocol.garbling import shares
from parley.protocol.messages import ballots, content, proposals
from parley.protocol.messages.sealing import seal
from parley.protocol.messages.shapes import (
    BallotParcel,
    BlindParcel,
    HiddenChoices,
    Outcome,
    ProposalParcel,
    ShareParcel,
    decode,
    encode,
)
from tests.blind.board import PARTICIPANTS, Board, flip
from tests.decision.scenes import GARDEN, OPTIONS, ROOFTOP, VERDICTS

ANA_AND_CARA = {name: VERDICTS[name] for name in ("Ana", "Cara")}
BOB = {"Bob": VERDICTS["Bob"]}


def failure(look, *given):
    with pytest.raises(CheckFailed) as caught:
        look(*given)
    return caught.value.code, caught.value.culprit


def labels_for(board, verdicts):
    """What an owner can give the coordinator: the output labels for any verdicts."""
    proposal = board.proposal
    del board.slots[Slot("ballot", "Ana")]
    seed = board.run("Ana", "seed").seed
    board.put(Slot("ballot", "Ana"), board.own["Ana"].blind)
    circuit, digest, checked = blind.circuit_of(proposal), proposal.digest, []
    for position in range(circuit.owners):
        made = shares.garble(circuit, position, seed, digest, blind._mask(proposal), verdicts)
        checked.append(shares.verify_share(circuit, position, digest, made.hashes, made.share))
    return shares.evaluate(checked, made.output_table)


@pytest.mark.parametrize("rule", ["egalitarian", "ranked"])
@pytest.mark.parametrize("bob", [VERDICTS["Bob"], [SCALE, 0, -1], [-1, -1, -1]])
def test_participants_prove_the_outcome_and_operators_only_its_status(rule, bob):
    board, verdicts = Board(rule=rule), VERDICTS | {"Bob": bob}
    body, winner = board.vote(verdicts).close(), pick_winner(rule, list(verdicts.values()))
    assert body.outcome == Outcome("deadlock" if winner is None else "agreed")
    assert (board.finding("Ana").trust, board.finding("Ana").winner) == ("unconfirmed", None)

    board.confirm()
    for name in board.secrets:
        for found in (live := board.finding(name), examine(board.group, save(live)).finding):
            assert found.trust == "proved"
            assert found.winner == (winner if name in PARTICIPANTS else None)


def test_one_option_needs_no_index():
    board = Board(OPTIONS[:1], auditors=0)
    board.vote(dict.fromkeys(VERDICTS, (0,))).close()
    assert board.finding("Bob").decision == OPTIONS[0]


@pytest.mark.parametrize("part", ["slice", "labels", "commitments"])
@pytest.mark.parametrize("place", [0, -1])
def test_a_bad_share_names_its_owner_and_nothing_is_evaluated(part, place):
    def corrupt(made):
        changed = {part: flip(getattr(made.share, part), place)}
        return dataclasses.replace(made, share=replace(made.share, **changed))

    board = Board().vote(ANA_AND_CARA).vote(BOB, corrupt=corrupt)
    with patch.object(shares, "evaluate", side_effect=AssertionError):
        body = board.close()

    assert (body.outcome, body.labels) == (Outcome("declined", missing=("Bob",)), None)
    board.confirm()
    assert board.finding("proposer").trust == "attested"


@pytest.mark.parametrize("unsigned", ["parcel", "list"])
def test_a_parcel_or_list_that_was_not_signed_names_its_owner(unsigned):
    board, honest = Board().vote(ANA_AND_CARA), ballots._hash

    def wrongly(purpose, *hashed):
        return os.urandom(32) if purpose == unsigned else honest(purpose, *hashed)

    with patch.object(ballots, "_hash", wrongly):
        board.vote(BOB)
    assert board.close().outcome == Outcome("declined", missing=("Bob",))


def test_a_ballot_with_readable_verdicts_is_not_counted():
    board = Board().vote(ANA_AND_CARA)
    signed, opening = ballots._sign_verdicts(
        board["Bob"], board.proposal, [0, 0, 0], None, os.urandom
    )
    sealed = seal(board["Bob"], encode(BallotParcel(signed, opening)), ["coordinator"], os.urandom)
    board.put(Slot("ballot", "Bob"), encode(sealed))
    assert board.close().outcome == Outcome("declined", missing=("Bob",))


@pytest.mark.parametrize(
    "how",
    [
        {"seed": bytes(32)},
        {"corrupt": lambda made: dataclasses.replace(made, hashes=flip(made.hashes, 0))},
        {
            "corrupt": lambda made: dataclasses.replace(
                made, output_table=flip(made.output_table, 0)
            )
        },
    ],
)
def test_owners_who_garbled_differently_stop_it_with_nobody_named_and_no_label(how):
    board = Board().vote(ANA_AND_CARA).vote(BOB, **how)
    body = board.close()

    assert (body.outcome, body.labels, len(body.ballots)) == (Outcome("declined"), None, 3)
    board.confirm()
    assert board.finding("Ana").trust == "attested"


def test_labels_that_miss_the_table_are_not_published():
    board = Board().vote(
        corrupt=lambda made: dataclasses.replace(made, output_table=bytes(len(made.output_table)))
    )
    body = board.close()
    assert (body.outcome, body.labels) == (Outcome("declined"), None)
    board.confirm()


def test_an_owner_cannot_swap_the_outputs_values():
    def swap(made):
        table = made.output_table
        return dataclasses.replace(
            made, output_table=table[:64] + table[96:128] + table[64:96] + table[128:]
        )

    board = Board(auditors=0).vote({"Ana": VERDICTS["Ana"]}, corrupt=swap)
    board.vote({"Bob": VERDICTS["Bob"], "Cara": VERDICTS["Cara"]})
    assert board.close().outcome == Outcome("declined")


@pytest.mark.parametrize("output", range(3))
def test_every_participant_catches_an_altered_label_with_no_auditor(output):
    board = Board(auditors=0).vote()
    board.forge(labels=flip(board.close().labels, 16 * output))

    caught = ("wrong_labels", "coordinator")
    for name in PARTICIPANTS:
        assert failure(board.finding, name) == caught
    assert failure(lambda: board.run("Ana", "review", own=board.own["Ana"])) == caught
    (check,) = examine(board.group, save_disputed(board.proposal.signed, board.receipt, {})).checks
    assert (check.name, check.culprit) == caught


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"outcome": Outcome("deadlock")}, "wrong_winner"),
        ({"outcome": Outcome("agreed", ROOFTOP)}, "wrong_status"),
        ({"outcome": Outcome("agreed", ROOFTOP), "labels": None}, "wrong_status"),
        ({"outcome": Outcome("declined")}, "wrong_status"),
        ({"outcome": Outcome("declined"), "labels": None, "ballots": ()}, "wrong_status"),
        ({"labels": None}, "wrong_status"),
        ({"labels": b""}, "wrong_labels"),
    ],
)
def test_the_coordinator_can_state_no_other_outcome(changes, code):
    board = Board(auditors=0).vote()
    board.close()
    board.forge(**changes)
    assert failure(board.finding, "proposer") == (code, "coordinator")


def test_the_coordinator_cannot_count_ballots_of_different_circuits():
    board = Board(auditors=0).vote()
    body = board.close()
    del board.slots[Slot("ballot", "Cara")]
    other = board.cast("Cara", VERDICTS["Cara"], seed=bytes(32))
    board.forge(ballots=(*body.ballots[:2], other.ballot))
    assert failure(board.finding, "proposer") == ("wrong_status", "coordinator")


def test_a_winner_forged_with_an_owner_is_caught_by_the_auditor_and_by_a_red_line():
    board = Board().vote()
    board.close()
    board.forge(labels=labels_for(board, [SCALE, 0, 0]))

    assert not board.finding("proposer").confirmed
    assert failure(board.confirm) == ("wrong_winner", "coordinator")
    caught = ("red_line_crossed", "coordinator")
    assert failure(board.finding, "Bob") == caught
    assert failure(lambda: board.run("Bob", "review", own=board.own["Bob"])) == caught
    own = {"Bob": board.own["Bob"].opening}
    (check,) = examine(board.group, save_disputed(board.proposal.signed, board.receipt, own)).checks
    assert (check.name, check.culprit) == caught


def test_the_auditor_refutes_blame_for_a_valid_ballot_and_a_stop_for_no_reason():
    board = Board().vote()
    body = board.close()
    board.forge(
        outcome=Outcome("declined", missing=("Cara",)), ballots=body.ballots[:2], labels=None
    )
    assert failure(board.confirm) == ("wrong_blame", None)
    board.forge(outcome=Outcome("declined"), ballots=body.ballots)
    assert failure(board.confirm) == ("wrong_winner", "coordinator")


def test_a_ballot_kept_from_the_auditor_is_not_held_against_the_coordinator():
    board = Board().vote(ANA_AND_CARA)
    without = lambda me, body, to, random: seal(me, body, set(to) - {"auditor"}, random)  # noqa: E731
    with patch.object(ballots, "seal", without):
        board.vote(BOB)
    assert board.close().outcome.status == "agreed"
    assert failure(board.confirm) == ("unreadable_ballot", None)


def send_content(board, data, to=PARTICIPANTS):
    me, signed = board["proposer"], board.proposal.signed
    hidden = seal(me, data, to, os.urandom) if data else None
    parcel = ProposalParcel(signed.key, signed.body, signed.signature, hidden)
    board.put(PROPOSAL, encode(seal(me, encode(parcel), board.secrets, os.urandom)))


def test_content_that_does_not_match_is_declined():
    board = Board()
    send_content(board, content.hide("Pick a venue", Options.parse(OPTIONS[::-1]), os.urandom)[1])
    invalid = board.run("Ana", "read").proposal
    assert invalid.reason == "its title and options are not those that were signed"

    decline = ballots.make_decline(board["Ana"], invalid)
    board.put(Slot("ballot", "Ana"), ballots.seal_ballot(board["Ana"], decline, os.urandom))
    board.close()
    board.confirm()
    assert board.finding("Bob").missing == ["Ana"]


def test_content_with_another_count_is_invalid():
    with patch.object(content, "HiddenChoices", lambda count, hash: HiddenChoices(count - 1, hash)):
        board = Board()
    assert "another number of options" in board.run("Ana", "read").proposal.reason


def test_a_count_past_the_limit_is_rejected():
    with patch.object(content, "HiddenChoices", lambda count, hash: HiddenChoices(1001, hash)):
        board = Board()
    assert "sealed group" in board.close().outcome.reason


@pytest.mark.parametrize("to", [None, PARTICIPANTS[:-1], (*PARTICIPANTS, "coordinator")])
def test_content_for_other_readers_than_the_participants_is_rejected(to):
    board = Board()
    send_content(board, to and board.proposal.signed.content, to)
    assert board.close().outcome.status == "rejected"
    assert isinstance(board.run("Ana", "read").proposal, proposals.InvalidProposal)


def test_a_saved_receipt_shows_no_other_winner():
    board = Board(auditors=0).vote()
    board.close()
    saved, sheet = save(board.finding("Ana")), parse_sheet({"owner": "Ana"})
    assert parse_saved(msgspec.to_builtins(saved)) == saved and saved.decision == OPTIONS[GARDEN]

    hidden = decode(saved.proposal.content, content.HiddenContent, "it", None)
    other_mask = replace(saved.proposal, content=encode(replace(hidden, salt=bytes(32))))
    no_content = replace(saved.proposal, content=None)
    for changes in (
        {"decision": OPTIONS[ROOFTOP]},
        {"proposal": other_mask},
        {"proposal": no_content},
        {"proposal": no_content, "title": None, "decision": None},
    ):
        assert examine(board.group, replace(saved, **changes)).finding is None
    operators = examine(board.group, save(board.finding("coordinator")), sheet=sheet)
    assert operators.checks[-1].state == "skipped"


def test_the_same_seed_and_verdicts_give_another_commitment_to_the_same_share():
    board, seen = Board(), []
    for _ in range(2):
        own = board.cast("Ana", VERDICTS["Ana"])
        sent = ballots.unseal_ballot(board["coordinator"], own.blind, "Ana", BlindParcel)
        ballot = ballots.verify_ballot(board.group, board.proposal, own.ballot, 0)
        seen.append((decode(sent.parcel, ShareParcel, "it", None).share, ballot))
    (share, first), (same, second) = seen
    assert share == same
    assert first.garbled.parcel != second.garbled.parcel and first.commitment != second.commitment


def test_neither_sizes_nor_the_masked_index_follow_the_winner():
    sizes, indices = set(), set()
    for run in range(24):
        board = Board(OPTIONS[:2], owners=("Ana", "Bob"), auditors=0)
        body = board.vote({"Ana": [SCALE, 0], "Bob": [run, -(run % 2)]}).close()
        table = ballots.verify_ballot(board.group, board.proposal, body.ballots[0], 0).garbled
        indices.add(blind._decode(board.proposal, table.output_table, body.labels))
        sizes.add((len(board.own["Bob"].blind), len(board.receipt.signed.body)))
    assert len(sizes) == 1 and indices == {(True, 0), (True, 1)}
