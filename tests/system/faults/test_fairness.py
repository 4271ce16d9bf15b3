"""No decision waits for the past, or for others that are large, hung or many."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

import pytest

from parley.owner.voter import Voter
from parley.protocol import PreferenceSheet
from parley.protocol.limits import MIB
from tests.broker.tools import add_owner, change_group
from tests.network import eventually
from tests.owner.people import PAIR, VENUES, Bob, prefers, write
from tests.system.faults.tools import DAY, WAIT, count, propose, start_all_but, until_stored

GRID = {"grid": {"cost": list(range(250)), "seats": list(range(200))}}


@pytest.fixture
async def bob(network):
    net = await network(PAIR)
    await start_all_but(net, "Bob")
    return Bob(net, await net.client())


def likes_the_garden(option):
    return option["venue"] == "garden"


@pytest.mark.parametrize(
    ("plain", "decisions", "size"), [(False, 140, 0), (True, 140, 0), (False, 6, 7 * MIB // 2)]
)
async def test_hung_functions_stop_only_their_own_topic(bob, plain, decisions, size):
    released, unblocked = asyncio.Event(), threading.Event()

    async def hangs(option):
        await released.wait()
        return 1.0

    sheets = {
        "hung": PreferenceSheet("Bob", utility=(lambda _: unblocked.wait()) if plain else hangs),
        "default": PreferenceSheet("Bob", utility=likes_the_garden),
    }
    options = [{"venue": "diner", "brochure": "x" * size}]
    for _ in range(decisions):
        await bob.client.propose("Hung", options, DAY, topic="hung")
    await bob.start(sheet=sheets)
    try:
        assert [await bob.decide(), await bob.decide()] == ["garden", "garden"]
        assert await count(bob.client, "receipt") == 2
    finally:
        released.set()
        unblocked.set()
    await until_stored(bob.client, "receipt", 2 + decisions)
    assert {entry["state"] for entry in await bob.listed("history")} <= {"answered"}


@pytest.mark.parametrize(
    ("late", "kind"), [("Bob", "receipt"), ("coordinator", "receipt"), ("auditor", "confirm")]
)
async def test_a_small_decision_overtakes_large_ones(network, late, kind):
    net, large = await network(PAIR), 12
    await start_all_but(net, late)
    client = await net.client()
    for _ in range(large):
        await client.propose("Large", GRID, DAY)
    waited_for = {"Bob": ("ballot", 1), "coordinator": ("ballot", 2), "auditor": ("receipt", 1)}
    stream, each = waited_for[late]
    await until_stored(client, stream, each * large)
    small = await propose(net, client)
    await until_stored(client, stream, each * (large + 1))
    await net.start(late)
    await until_stored(client, "confirm", large + 1)
    order = [stored.id for stored in await client.bus.read_from(kind, 1, large + 1)]
    assert order.index(small) < large / 2


async def test_an_edited_sheet_revisits_only_its_own_topic(bob, tmp_path, monkeypatch):
    folder, revisited, revisit = tmp_path / "sheets", [], Voter.revisit
    write(folder / "default.json", prefers("garden"))
    await bob.start(sheet=folder)
    for _ in range(5):
        await bob.ask(topic="lunch")
    party, first = await bob.ask(topic="party"), await bob.ask(topic="first")
    write(folder / "first.json", prefers("diner"))
    await bob.outcome(first)  # by now the daemon has had the look at everything that it starts with

    async def counting(voter, entry):
        revisited.append(entry.topic)
        await revisit(voter, entry)

    monkeypatch.setattr(Voter, "revisit", counting)
    write(folder / "Party.json", prefers("diner"))
    assert await bob.outcome(party) == "diner"
    assert revisited == ["party"]


async def test_a_topic_with_many_waiting_holds_up_no_other(bob, tmp_path):
    folder, many = tmp_path / "sheets", 60
    write(folder / "default.json", prefers("garden"))
    await bob.start(sheet=folder)
    for _ in range(many):
        await bob.client.propose("Lunch", VENUES, 600, topic="lunch")
    party = await bob.ask(DAY, topic="party")
    await bob.stop()
    write(folder / "lunch.json", prefers("diner"))
    write(folder / "party.json", prefers("diner"))
    await bob.start(sheet=folder)
    await until_stored(bob.client, "receipt", many + 1)
    assert (await bob.client.bus.read("receipt", party)).seq < many / 2


async def test_a_new_owner_is_not_sent_the_past(net):
    client = await net.client()
    await propose(net, client)
    await asyncio.sleep(1)  # a member joins at a whole second
    add_owner(net, "Dan")
    await net.stop("broker")
    await net.start_broker()
    live, handled = await propose(net, client), []

    async def handle(stored):
        handled.append(stored.id)

    dan = (await net.client("Dan")).bus
    net.tasks["consumer"] = asyncio.create_task(dan.consume("proposal", "owner", handle))
    await eventually(lambda: live in handled)
    assert handled == [live]


async def test_an_owner_that_starts_before_it_joins_answers_from_then_on(net):
    net.trial.stems["Dan"] = "Dan"
    key = net.trial.key("Dan")
    assert (await net.cli("Ana", "keygen", "Dan", "--key", key)).code == 0
    joins = (datetime.now(UTC) + timedelta(seconds=3)).replace(microsecond=0)
    card = key.with_suffix(".card")
    change_group(net, "add", card, "--role", "owner", "--from", joins.isoformat())
    await net.stop("broker")
    await net.start_broker()
    net.owners.append("Dan")
    await net.start("Dan", sheet=PreferenceSheet("Dan"))
    await start_all_but(net, "Dan")
    await eventually(lambda: datetime.now(UTC) > joins, WAIT)
    assert "Dan" in (await net.decide()).receipt.ballots
