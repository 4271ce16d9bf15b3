"""A consumer that is behind, that holds work which hangs, or whose pulls the broker refuses."""

import asyncio
import json
import os

import pytest

from parley.broker.server import admin_keys
from parley.bus import api
from parley.bus.connection import Connection
from parley.bus.endpoint import Endpoint
from parley.bus.names import JETSTREAM_API, Names
from parley.protocol.limits import MIB
from tests.network import eventually
from tests.system.faults.tools import WAIT


async def store(bus, count, size=10):
    ids = [os.urandom(16).hex() for _ in range(count)]
    for start in range(0, count, 50):
        batch = ids[start : start + 50]
        await asyncio.gather(*(bus.store("proposal", id, bytes(size)) for id in batch))
    return ids


async def consume(net, handle):
    bus = (await net.client("Bob")).bus
    net.tasks["consumer"] = asyncio.create_task(bus.consume("proposal", "owner", handle))


async def change_consumer(net, limits):
    """As the broker's administrator. With no `limits`, delete it."""
    names = Names(net.trial.group.id, JETSTREAM_API)
    consumer = names.consumer("proposal", "owner", "Bob")
    login = admin_keys(net.trial.folder / "broker" / "admin.key").login_seed
    connection = Connection(Endpoint.of(net.url), lambda: [login], "_INBOX")
    await connection.open(persist=False)

    def call(operation, body=b""):
        return api.call(connection, f"{names.api(operation, 'proposal')}.{consumer.name}", body)

    try:
        config = (await call("CONSUMER.INFO")).config
        await call("CONSUMER.DELETE")
        if limits:
            request = {"stream_name": consumer.stream, "config": config | limits}
            await call("CONSUMER.DURABLE.CREATE", json.dumps(request).encode())
    finally:
        await connection.close()


async def test_the_newest_message_does_not_wait_for_the_backlog_and_none_is_repeated(net):
    sender, handled, caught = (await net.client()).bus, [], asyncio.Event()
    *backlog, newest = await store(sender, 400)

    async def handle(stored):
        handled.append(stored.id)
        if stored.seq <= 100:
            await caught.wait()

    await consume(net, handle)
    await eventually(lambda: newest in handled)
    (live,) = await store(sender, 1)
    await eventually(lambda: live in handled)
    assert backlog[120] not in handled
    caught.set()
    await eventually(lambda: len(handled) >= 401, WAIT)
    (last,) = await store(sender, 1)
    await eventually(lambda: last in handled)
    assert sorted(handled) == sorted([*backlog, newest, live, last])


async def test_large_messages_are_handled_a_few_at_a_time_while_small_ones_pass(net):
    sender, begun, released = (await net.client()).bus, [], asyncio.Event()
    large = await store(sender, 12, MIB)
    (small,) = await store(sender, 1)

    async def handle(stored):
        begun.append((stored.id, len(stored.data)))
        if stored.id != small:
            await released.wait()

    await consume(net, handle)
    await eventually(lambda: (small, 10) in begun)
    assert len(begun) <= 4
    released.set()
    await eventually(lambda: len(begun) == 13)
    assert set(begun) == {(small, 10), *((id, MIB) for id in large)}


@pytest.mark.parametrize(
    "limits", [{"max_batch": 25}, {"max_expires": 300_000_000}, {"max_bytes": 5_000}]
)
async def test_pulls_keep_within_the_brokers_limits(net, limits):
    await change_consumer(net, limits)
    sender, handled = (await net.client()).bus, set()
    ids = await store(sender, 30) + await store(sender, 2, 10_000)

    async def handle(stored):
        handled.add(stored.id)

    await consume(net, handle)
    await eventually(lambda: handled == set(ids))


async def test_a_deleted_consumer_is_named_and_work_resumes_once_it_is_back(net, capfd):
    await change_consumer(net, None)
    handled = []

    async def handle(stored):
        handled.append(stored.id)

    def refusals():
        return [line for line in capfd.readouterr().err.splitlines() if "pull_refused" in line]

    await consume(net, handle)
    (line,) = map(json.loads, await eventually(refusals))
    assert "deleted" in line["cause"] and line["consumer"].startswith("owner-")
    await net.stop("broker")
    await net.start_broker()
    ids = await store((await net.client()).bus, 1)
    await eventually(lambda: handled == ids)
