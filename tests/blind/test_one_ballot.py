"""An owner makes one blind ballot for an id, whatever the broker says."""

import asyncio
import shutil
from contextlib import aclosing, closing

import pytest
from msgspec.structs import replace

from parley import clock
from parley.bus.bus import Bus
from parley.bus.errors import Unreachable
from parley.client.owner import OwnerSession
from parley.files.membership import load_group, save_group
from parley.owner import casting
from parley.owner.records import HistoryEntry, Records
from parley.protocol.choice.sheets import Assessment
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.roster import EarlierSettings
from parley.protocol.messages.ballots import unseal_own_ballot
from parley.protocol.messages.shapes import SealedBallot, decode, encode
from parley.protocol.times import to_instant
from tests.blind.board import Board
from tests.network import eventually
from tests.owner.people import PAIR, VENUES, Bob, prefers, write
from tests.system.faults.test_restores import back_up, restore

SCORES = [Assessment([True] * 3, scores) for scores in ([1.0, 0, 0], [0, 0, 1.0])]


@pytest.fixture
async def bob(network):
    """Ana has no daemon, so each decision stays open."""
    net = await network(PAIR, ballots="blind", auditors=0)
    await net.start("coordinator")
    return Bob(net, await net.client())


@pytest.fixture
def sent(monkeypatch):
    """A broker that takes every ballot, keeps none, and calls the slot empty."""
    store, ballots = Bus.store, []

    async def swallow(bus, kind, id, message, *member, **more):
        if kind != "ballot":
            return await store(bus, kind, id, message, *member, **more)
        ballots.append(message)
        return None

    monkeypatch.setattr(Bus, "store", swallow)
    return ballots


async def propose(bob, **question):
    return await bob.client.propose("Pick a venue", VENUES, 60, **question)


async def deliver_again(bob, id, monkeypatch):
    """Start Bob's daemon with another sheet, and hand it the proposal once more."""
    write(bob.net.trial.sheet("Bob"), prefers("diner"))
    consume, handled = Bus.consume, asyncio.Event()

    async def again(bus, kind, role, handle, **settings):
        if (kind, role) == ("proposal", "owner"):
            await handle(await bus.read("proposal", id))
            handled.set()
        await consume(bus, kind, role, handle, **settings)

    monkeypatch.setattr(Bus, "consume", again)
    await bob.start()
    await handled.wait()


def entry(bob, id):
    with closing(Records.open(bob.data)) as records:
        return records.knows(id) and records.find(id)


async def test_a_restart_with_another_sheet_resends_the_same_bytes(bob, sent, monkeypatch):
    await bob.start()
    id = await propose(bob)
    await eventually(lambda: sent)
    await bob.stop()
    await deliver_again(bob, id, monkeypatch)
    assert len(sent) > 1 and len(set(sent)) == 1


async def test_a_ballot_is_on_disk_before_it_is_sent(bob, monkeypatch):
    store, saved = Bus.store, []

    async def look(bus, kind, id, message, *member, **more):
        if kind == "ballot":
            with closing(Records.open(bob.data)) as records:
                saved.append((own := records.ballot(id)) and own.blind == message)
        return await store(bus, kind, id, message, *member, **more)

    monkeypatch.setattr(Bus, "store", look)
    await bob.start()
    await propose(bob)
    assert await eventually(lambda: saved) == [True]


async def test_a_wiped_folder_and_a_slot_called_empty_give_no_second(bob, sent, monkeypatch):
    await bob.start()
    id = await propose(bob)
    await eventually(lambda: sent)
    await bob.stop()
    shutil.rmtree(bob.data)
    await deliver_again(bob, id, monkeypatch)

    assert len(sent) == 1
    assert "older than this data folder" in (await bob.told("waiting", id=id))["why"]
    assert "answer only if you have not" in (await bob.run("answer", id, "--dry-run")).stderr


async def test_two_answers_at_once_send_one_ballot(bob, sent, monkeypatch):
    await bob.start(ask=True)
    id = await bob.ask()
    await bob.stop()
    safe, both = casting._require_safe, asyncio.Barrier(2)

    async def together(*given):
        await safe(*given)
        await both.wait()

    async def answer(scores):
        async with aclosing(OwnerSession(bob.data)) as session:
            return await session.answer(id, scores)

    monkeypatch.setattr(casting, "_require_safe", together)
    results = await asyncio.gather(*map(answer, SCORES), return_exceptions=True)
    assert len(sent) == 1
    assert [type(result) for result in results if result] == [InputError]


async def test_a_ballot_in_the_slot_is_taken_in_place_of_a_new_one(bob):
    await bob.start()
    id = await propose(bob)
    owner = await bob.net.client("Bob")
    stored = await eventually(lambda: owner.bus.read("ballot", id, "Bob"))
    proposal = (await owner.look_up(id)).proposal

    async def connect():
        return owner.bus

    with closing(
        Records.create(bob.data.with_name("new"), bob.net.trial.group.id, "Bob")
    ) as records:
        own = await casting.cast_ballot(connect, owner.membership, records, proposal, SCORES[0])
    assert own.blind == stored.data


async def test_an_id_proposed_again_after_a_restore_is_declined(bob):
    net = bob.net
    await bob.start()
    await back_up(net)
    id = await propose(bob, id="order-7")
    await eventually(lambda: entry(bob, id))
    await restore(net)

    finding = await (await net.client()).decide("Pick a venue", VENUES, 20, id="order-7")
    assert (finding.id, finding.status, finding.missing) == (id, "declined", ["Bob"])


async def test_the_database_refuses_a_second_even_for_an_id_that_was_set_aside(tmp_path):
    board = Board()
    first, second = (board.cast("Ana", verdicts) for verdicts in ([0, 0, 1], [1, 0, 0]))
    id, asked = board.proposal.id, HistoryEntry.of(board.proposal, "waiting")
    with closing(Records.create(tmp_path, board.group.id, "Ana")) as records:
        assert await records.add(asked, 0) and await records.answer(id, first, "")
        await records.set_aside(asked)
        assert not await records.add(asked, 0, ballot=second)
        assert await records.add(asked, 0) and not await records.answer(id, second, "")
        with pytest.raises(casting.Unsafe, match="already"):
            await casting._require_safe(records, board.proposal)


async def test_a_proposal_that_has_expired_by_the_owners_clock_is_declined(bob, monkeypatch):
    await bob.start()
    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() + 120_000)
    assert await bob.decide() == "declined"
    assert "expired" in (await bob.told("unsafe_to_answer"))["why"]


async def test_an_owner_whose_clock_is_slow_votes_once_it_reaches_the_date(bob, sent, monkeypatch):
    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() - 30_000)
    await bob.start()
    id = await bob.ask()
    assert "in the future" in entry(bob, id).why and not sent

    monkeypatch.setattr(clock, "now", now)
    await eventually(lambda: sent)
    assert entry(bob, id).state == "answered"


async def test_a_broker_whose_clock_is_set_back_gets_no_readable_ballot(network, monkeypatch):
    net, now = await network(PAIR, broker=False), clock.now
    sealed = EarlierSettings(to_instant(now() + 60_000), "egalitarian", "sealed")
    save_group(
        net.group_path, replace(load_group(net.group_path), ballots="blind", earlier=(sealed,))
    )
    await net.start_broker()
    await net.start("coordinator", "auditor")
    bob = Bob(net, await net.client())
    id = await bob.client.propose("Pick a venue", VENUES, 600)

    monkeypatch.setattr(clock, "now", lambda: now() + 120_000)
    await bob.start()
    assert await bob.outcome(id) == "declined"
    with pytest.raises(InputError, match="blind by this machine's clock"):
        await propose(bob)


async def test_with_no_broker_nothing_is_signed_and_the_decision_still_waits(bob):
    await bob.start(ask=True)
    id = await bob.ask()
    await bob.stop()
    async with aclosing(OwnerSession(bob.data)) as session:

        async def unreachable(**_):
            raise Unreachable("no broker")

        session.member.client = unreachable
        with pytest.raises(Unreachable):
            await session.answer(id, SCORES[0])
    assert entry(bob, id).state == "waiting"


def test_an_owners_own_copy_cannot_be_passed_back_as_a_ballot_to_resend():
    board = Board()
    own = board.cast("Ana", [0, 0, 1])
    digest, copy = board.proposal.digest, decode(own.blind, SealedBallot, "it", None).own
    assert unseal_own_ballot(board["Ana"], digest, own.blind) == own
    with pytest.raises(CheckFailed):
        unseal_own_ballot(board["Ana"], digest, encode(copy))
