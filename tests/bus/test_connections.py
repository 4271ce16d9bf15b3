"""Brokers that are late or restart, and connections that lose a request or its reply."""

import asyncio
import math

import pytest

from parley.bus.errors import Unreachable
from parley.protocol.errors import LimitError
from parley.protocol.limits import MAX_MESSAGE_BYTES, MIB
from rigs.chaos.proxy import open_proxy
from tests.network import eventually
from tests.system.faults.tools import (
    DAY,
    GARDEN,
    SENDERS,
    WAIT,
    connect_through,
    count,
    outcome,
    propose,
    start_all_but,
    trap,
    until_stored,
)


async def test_daemons_wait_for_a_broker_that_is_not_there_yet(net, proxy, monkeypatch):
    monkeypatch.setattr("parley.bus.connection.RETRY_PAUSE", 0.001)
    await net.stop("broker")
    members = ("coordinator", "auditor", *net.owners)
    starting = asyncio.gather(*(net.start(name, server=proxy.url) for name in members))
    # nats-py by itself gives up after 60 tries.
    await eventually(lambda: proxy.connections > 70 * len(members))
    monkeypatch.undo()
    await net.start_broker()
    await starting
    assert (await net.decide()).decision == GARDEN


async def test_a_socket_that_closes_under_unsent_messages_ends_quietly(net, caplog):
    connection = (await net.client()).bus.connection
    link = connection.link
    socket = link._transport._io_writer.transport

    def closed(_):
        raise RuntimeError("the handler is closed")  # as uvloop's does

    link._transport.writelines = closed
    link._pending.append(b"PING\r\n")
    link._pending_data_size += 6
    socket.abort()
    await eventually(lambda: connection.reconnects)
    assert not caplog.records


async def test_open_decisions_and_their_deadlines_outlive_a_broker_restart(net):
    await start_all_but(net, "Bob", "Cara")
    await net.start("Cara")
    client = await net.client()
    patient, hurried = await propose(net, client), await propose(net, client, timeout=4)
    await net.stop("broker")
    await net.start_broker()

    assert "Bob" in (await outcome(net, client, hurried)).missing
    await net.start("Bob")
    assert (await outcome(net, client, patient)).decision == GARDEN
    assert (await outcome(net, client, await propose(net, client))).decision == GARDEN


@pytest.mark.parametrize("deliver", [False, True], ids=["request lost", "acknowledgement lost"])
@pytest.mark.parametrize("kind", SENDERS)
async def test_a_write_that_gets_no_answer_is_stored_once(net, proxy, stack, kind, deliver):
    await start_all_but(net, SENDERS[kind])
    client = proposer = await net.client()
    if kind == "proposal":
        proposer = await stack.enter_async_context(connect_through(proxy, net))
    else:
        await net.start(SENDERS[kind], server=proxy.url)
    sprung = trap(proxy, net, kind, deliver=deliver)
    proposing = asyncio.create_task(propose(net, proposer))
    await sprung
    if deliver:
        await until_stored(client, kind, 3 if kind == "ballot" else 1)
    proxy.cut()

    assert (await outcome(net, client, await proposing)).decision == GARDEN
    assert [await count(client, kind) for kind in SENDERS] == [1, 3, 1, 1, 1]


async def test_a_connection_that_goes_silent_is_replaced(net, proxy, stack):
    working = await stack.enter_async_context(open_proxy([net.port]))
    await start_all_but(net, "Bob")
    await net.start("Bob", server=f"{proxy.url},{working.url}")
    silent = proxy if proxy.connections else working
    silent.drops_requests = silent.drops_replies = True
    assert (await net.decide(timeout=WAIT)).decision == GARDEN


async def test_an_outcome_announced_while_the_proposer_was_cut_off_is_found(net, proxy):
    await start_all_but(net, "Bob")
    watcher = await net.client()
    async with connect_through(proxy, net) as client:
        deciding = asyncio.create_task(client.decide("Venue", net.spec.options, DAY))
        await until_stored(watcher, "ballot", 2)
        proxy.drops_replies = True
        await net.start("Bob")
        await until_stored(watcher, "confirm", 1)
        proxy.cut()
        assert (await asyncio.wait_for(deciding, WAIT)).decision == GARDEN


async def test_a_proposal_that_seemed_to_fail_is_resumed_by_its_id(net, proxy, monkeypatch):
    await net.start()
    async with connect_through(proxy, net) as client:
        sprung = trap(proxy, net, "proposal", deliver=True)
        with monkeypatch.context() as patch, pytest.raises(Unreachable) as failure:
            patch.setattr("parley.bus.connection.PATIENCE", 0)
            await client.propose("Venue", net.spec.options, DAY, id="friday")
        await sprung
        proxy.cut()
        assert (await client.decide("Venue", net.spec.options, DAY, id="friday")).decision == GARDEN
        (id,) = await client.recent(10)
        assert f"may still have been stored: look up {id}" in str(failure.value)


async def test_a_message_that_overflows_by_its_headers_costs_no_connection(net):
    bus = (await net.client()).bus
    subject = bus.names.slot("proposal", "ab" * 16)
    with pytest.raises(LimitError, match="max_payload"):
        await bus.connection.request(subject, bytes(MAX_MESSAGE_BYTES - 10), {"Name": "value"})
    assert (await bus.bounds("proposal")).messages == 0
    assert bus.connection.reconnects == 0


async def test_a_large_message_goes_up_a_link_so_slow_that_it_holds_up_the_pings(net, proxy):
    async with connect_through(proxy, net) as client:
        proxy.bytes_a_second = MIB / 6
        assert await client.bus.store("proposal", "ab" * 16, bytes(MIB)) is None
        assert client.bus.connection.reconnects == 0


async def test_a_large_message_comes_down_such_a_link_without_a_queue_of_repeats(net, proxy):
    await (await net.client()).bus.store("proposal", "ab" * 16, bytes(MIB))
    deliveries = []

    async def handle(stored):
        deliveries.append(stored.deliveries)

    async with connect_through(proxy, net, "Bob") as bob:
        proxy.bytes_a_second = MIB / 6
        net.tasks["consumer"] = asyncio.create_task(bob.bus.consume("proposal", "owner", handle))
        await eventually(lambda: deliveries, WAIT)
        proxy.bytes_a_second = math.inf
        await bob.bus.bounds("proposal")  # its reply comes after any that are queued
        await net.stop("consumer")
        assert bob.bus.connection.reconnects == 0
    assert max(deliveries) <= 2
