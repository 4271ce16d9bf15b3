"""Every owner takes the same seed: the earliest valid one."""

import os
from dataclasses import replace

import pytest

from parley import clock
from parley.protocol.decision.slots import Slot
from parley.protocol.errors import CheckFailed
from parley.protocol.group import edits
from parley.protocol.group.identity import HANDOVER
from parley.protocol.group.keys import Keys
from parley.protocol.group.revisions import plan_from, revise
from parley.protocol.messages.sealing import seal
from parley.protocol.messages.seeds import draw_seed, open_seed
from parley.protocol.messages.shapes import Seed, encode
from parley.protocol.messages.signing import sign
from tests.blind.board import Board
from tests.decision.scenes import OPTIONS, VERDICTS

PLANTED = bytes(range(32))


def planted(board, by="Cara", *, keys=None, kind="seed", digest=None, to=tuple(VERDICTS)):
    body = encode(Seed(digest or board.proposal.digest, PLANTED))
    signed = sign(keys or board[by].keys, kind, body)
    return encode(seal(board[by], encode(signed), to, os.urandom))


def test_one_seed_is_drawn_and_all_take_it():
    board = Board()
    assert len({board.run(owner, "seed").seed for owner in VERDICTS} - {None}) == 1
    assert [slot for slot in board.slots if slot.kind == "seed"] == [Slot("seed", "Ana")]


def test_an_owner_that_loses_the_race_takes_the_earlier_seed():
    board = Board()
    scan = board.next_seed

    def overtaken(past):
        board.next_seed = scan
        board.put(Slot("seed", "Cara"), planted(board))

    board.next_seed = overtaken
    assert board.run("Ana", "seed").seed == PLANTED
    assert Slot("seed", "Ana") in board.slots
    assert board.run("Bob", "seed").seed == PLANTED


def test_an_owner_does_not_use_its_seed_until_the_stream_shows_it():
    board = Board()
    board.next_seed = lambda past: None
    decision = board.run("Ana", "seed")
    assert (decision.seed, decision.state) == (None, "proposed")


INVALID = {
    "garbage": lambda board: b"no seed",
    "of a later version": lambda board: encode({"version": 2}),
    "replayed": lambda board: planted(board, digest=board.propose(OPTIONS).digest),
    "of another kind": lambda board: planted(board, kind="ballot"),
    "another's": lambda board: planted(board, "Bob"),
    "under an unknown key": lambda board: planted(board, keys=Keys(os.urandom(32))),
    "shown to an operator": lambda board: planted(board, to=[*VERDICTS, "coordinator"]),
    "shown to the proposer": lambda board: planted(board, to=[*VERDICTS, "proposer"]),
    "kept from an owner": lambda board: planted(board, to=["Ana", "Cara"]),
}


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_seed_is_passed_over(name):
    board = Board()
    board.put(Slot("seed", "Cara"), INVALID[name](board))
    (seed,) = {board.run(owner, "seed").seed for owner in VERDICTS}
    assert seed not in (PLANTED, None)


def test_a_seed_from_an_operator_is_never_taken():
    board = Board()
    board.put(Slot("seed", "coordinator"), planted(board, "coordinator"))
    assert board.run("Ana", "seed").seed not in (PLANTED, None)


def test_an_owner_outside_the_decision_cannot_give_its_seed():
    board = Board()
    proposal = replace(board.proposal, owners=("Ana", "Bob"))
    data = draw_seed(board["Cara"], proposal, os.urandom)
    with pytest.raises(CheckFailed, match="takes no part"):
        open_seed(board["Ana"], proposal, "Cara", data)


def test_owners_take_one_seed_whether_or_not_they_know_of_its_writers_next_key():
    board, now = Board(), clock.now()
    behind = board.group
    secret = board.secrets["Cara"] = board.secrets["Cara"].rotated(os.urandom(32))
    plan = edits.change_member(plan_from(behind, now + HANDOVER), "Cara", keys=secret.public)
    board.group = revise(behind, plan, now)
    assert board["Cara"].keys.public == secret.public
    seed = board.run("Cara", "seed").seed
    assert board.run("Bob", "seed").seed == seed is not None

    board.group = behind
    assert board.run("Ana", "seed").seed == seed
