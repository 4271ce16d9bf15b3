"""Every owner takes the same seed: the earliest valid one."""

import os
from dataclasses import replace

import pytest

from parley import clock
from parley.protocol.decision.slots import Slot
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import UnknownKey
from parley.protocol.group.keys import Keys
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
        open_seed(board["Ana"], proposal, "Cara", data, clock.now())


def test_a_seed_under_an_unknown_key_is_waited_for_until_half_the_time_is_gone(monkeypatch):
    board = Board()
    board.put(Slot("seed", "Cara"), planted(board, keys=Keys(os.urandom(32))))
    with pytest.raises(UnknownKey):
        board.run("Ana", "seed")

    monkeypatch.setattr(clock, "now", lambda: board.proposal.body.deadline - 10_000)
    board.vote().close()
    assert board.receipt.body.outcome.status == "agreed"
