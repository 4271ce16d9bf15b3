"""Writers that race for one slot, and readers that are told a slot is empty when it is not."""

import asyncio
from unittest.mock import AsyncMock

from parley import clock
from parley.bus import driver
from parley.bus.bus import Bus
from parley.bus.stored import Stored
from parley.coordinator.worker import Worker
from tests.network import eventually
from tests.system.faults.tools import GARDEN, count, outcome, propose, start_all_but, until_stored


async def test_workers_that_race_to_close_a_decision_give_it_one_outcome(net):
    await start_all_but(net, "coordinator")
    client = await net.client()
    logins = [await net.client("coordinator") for _ in range(4)]
    workers = [Worker(login.bus, login.membership) for login in logins]
    ids = [await propose(net, client) for _ in range(15)]
    await until_stored(client, "ballot", 3 * len(ids))

    for id in ids:
        ballots = [await logins[0].bus.read("ballot", id, owner) for owner in net.owners]
        await asyncio.gather(*(worker.on_ballot(one) for one in ballots for worker in workers))
        assert (await outcome(net, client, id)).decision == GARDEN
    assert (await count(client, "receipt"), await count(client, "audit")) == (15, 15)


async def test_workers_that_each_get_some_ballots_close_every_decision(net):
    await start_all_but(net, "coordinator")
    for label in ("first", "second", "third"):
        await net.start("coordinator", label=label)
    client = await net.client()
    for id in await asyncio.gather(*(propose(net, client) for _ in range(40))):
        assert (await outcome(net, client, id)).decision == GARDEN


async def test_the_losers_of_a_slot_get_the_winners_message_and_are_never_announced(net):
    id, last, heard = "ab" * 16, "cd" * 16, []
    listener = (await net.client()).bus
    await listener.listen("receipt", lambda stored: heard.append((stored.id, stored.data)))
    await listener.bounds("receipt")  # by its reply, the broker has the subscription
    writers = [(await net.client("coordinator")).bus for _ in range(6)]

    found = await asyncio.gather(
        *(bus.store("receipt", id, b"%d" % n) for n, bus in enumerate(writers))
    )
    won = b"%d" % found.index(None)
    assert [stored.data for stored in found if stored] == [won] * 5
    await writers[0].store("receipt", last, b"last")
    await eventually(lambda: (last, b"last") in heard)
    assert heard == [(id, won), (last, b"last")]


def miss_once(monkeypatch, reader, kind):
    """As a cluster's leader does that has just been deposed, or has not yet caught up."""
    read, missed = Bus.read, set()

    async def stale_read(bus, *slot):
        found = await read(bus, *slot)
        if found and (bus.member, slot[0]) == (reader, kind) and slot not in missed:
            missed.add(slot)
            return None
        return found

    monkeypatch.setattr(Bus, "read", stale_read)
    return missed


async def test_a_stale_read_does_not_leave_a_complete_decision_open(net, monkeypatch):
    await start_all_but(net, "coordinator")
    client, login = await net.client(), await net.client("coordinator")
    id = await propose(net, client)
    await until_stored(client, "ballot", 3)
    last = await login.bus.read("ballot", id, "Ana")

    missed = miss_once(monkeypatch, "coordinator", "ballot")
    await Worker(login.bus, login.membership).on_ballot(last)
    assert missed
    assert await count(client, "receipt") == 1


async def test_a_stale_read_does_not_blame_an_owner_that_answered(net, monkeypatch):
    await start_all_but(net, "coordinator", "Bob")
    client, login = await net.client(), await net.client("coordinator")
    id = await propose(net, client, timeout=4)
    await until_stored(client, "ballot", 2)
    proposal = await login.bus.read("proposal", id)
    deadline = (await client.look_up(id)).proposal.body.deadline
    ballots = {owner: await login.bus.read("ballot", id, owner) for owner in net.owners}
    silent = [owner for owner, ballot in ballots.items() if not ballot or ballot.time > deadline]
    await eventually(lambda: clock.now() > deadline)

    miss_once(monkeypatch, "coordinator", "ballot")
    await Worker(login.bus, login.membership).on_proposal(proposal)
    assert (await outcome(net, client, id)).missing == silent


async def test_a_stale_read_does_not_make_an_auditor_refute(net, monkeypatch):
    await start_all_but(net, "auditor")
    client = await net.client()
    id = await propose(net, client)
    await until_stored(client, "receipt", 1)

    # Faults come together: the receipt has been delivered many times by now.
    deliver = Stored.delivered
    monkeypatch.setattr(Stored, "delivered", lambda frame: deliver(frame)._replace(deliveries=9))
    monkeypatch.setattr("parley.audit.auditor.Auditor.on_proposal", AsyncMock(return_value=None))
    missed = miss_once(monkeypatch, "auditor", "proposal")
    await net.start("auditor")
    assert (await outcome(net, client, id)).decision == GARDEN
    assert missed


async def test_a_worker_looks_soon_for_other_ballots_only_if_it_has_missed_one(net, monkeypatch):
    await start_all_but(net, "coordinator")
    client, login = await net.client(), await net.client("coordinator")
    for number in range(1, 4):
        await propose(net, client)
        await until_stored(client, "ballot", 3 * number)
    worker, pauses = Worker(login.bus, login.membership), []
    for proposal in await login.bus.read_from("proposal", 1, 3):
        await worker._driver_for(proposal)

    async def note_pause(event, seconds):
        pauses.append(seconds)
        return False

    monkeypatch.setattr(driver, "is_set_within", note_pause)
    for seq in (3, 4, 7):  # the last ballot of one decision, and the first of two more
        await worker.on_ballot(await login.bus.read_seq("ballot", seq))
    unsure, alone, after_a_gap = pauses
    assert unsure == after_a_gap < alone
    assert await count(client, "receipt") == 3
