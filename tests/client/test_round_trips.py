"""Members are far apart, so requests must overlap. These count round trips, and time nothing."""

import asyncio
import os
from contextlib import asynccontextmanager

import pytest

from parley.bus.driver import Driver
from parley.bus.pulls import EXPIRES
from parley.client import connect
from parley.protocol.faults import UnknownDecision
from rigs.delay import open_relay

CONNECTING = 1.5  # the greeting, then the login with the broker's clock


@asynccontextmanager
async def far_client(net, name="proposer"):
    async with (
        open_relay(net.port, 0.15) as relay,
        connect(relay.url, group=net.group_path, key=net.trial.key(name)) as client,
    ):
        yield client, relay


async def test_the_clock_is_read_with_the_login_and_a_proposal_takes_one_more_trip(network):
    net = await network()
    async with far_client(net) as (client, relay):
        assert relay.round_trips == CONNECTING
        assert client.bus.clock.stream_config
        await client.propose(net.spec.title, net.spec.options)
        assert relay.round_trips == CONNECTING + 1


async def test_twenty_rows_take_eight_round_trips_at_most(network):
    net = await network()
    await net.start()
    proposer = await net.client()
    await asyncio.gather(*(proposer.decide(str(n), net.spec.options, 60) for n in range(21)))
    await net.stop("Bob")
    await proposer.propose("Open", net.spec.options, 600)
    one_by_one = [await proposer.summary(id) for id in await proposer.recent(20)]
    assert [row["status"] for row in one_by_one] == [*["agreed"] * 19, "open"]

    for name in ("proposer", "Ana"):
        async with far_client(net, name) as (client, relay):
            assert await client.summaries(20) == one_by_one
            assert relay.round_trips <= 8


async def test_the_candidates_for_an_unknown_id_are_looked_at_together(network):
    async with far_client(await network()) as (client, relay):
        with pytest.raises(UnknownDecision):
            await client.look_up(os.urandom(16).hex())
        assert relay.round_trips <= CONNECTING + 3  # two looks, and perhaps the clock


async def test_news_does_not_wait_for_a_read_that_it_has_overtaken(network, monkeypatch):
    net = await network()
    client, asked = await net.client(), asyncio.Event()
    id = await client.propose(net.spec.title, net.spec.options)
    stored = await client.bus.read("proposal", id)

    async def unanswered(*_):
        asked.set()
        await asyncio.Future()

    monkeypatch.setattr(client.bus, "read", unanswered)
    driver = Driver(client.bus, client.membership, "read", id)
    running = asyncio.create_task(driver.run())
    await asked.wait()
    driver.offer(stored)
    await asyncio.wait_for(running, 20)
    assert driver.decision.proposal.id == id


async def test_a_pull_is_renewed_without_waiting_for_its_end(network, monkeypatch):
    monkeypatch.setattr("parley.bus.pulls.EXPIRES", 600 * EXPIRES)
    monkeypatch.setattr("parley.bus.consumer.EXPIRES", 600 * EXPIRES)
    bus, pulls = (await (await network()).client("Ana")).bus, asyncio.Queue()
    send = bus.connection.send

    def record(subject, *rest):
        if ".MSG.NEXT." in subject:
            pulls.put_nowait(subject)
        return send(subject, *rest)

    monkeypatch.setattr(bus.connection, "send", record)
    consuming = asyncio.create_task(bus.consume("proposal", "owner", asyncio.sleep))
    async with asyncio.timeout(20):
        assert await pulls.get() == await pulls.get()
    consuming.cancel()
    await asyncio.gather(consuming, return_exceptions=True)
