"""How a watcher reads: many decisions at once, and again after an answer from the past."""

import asyncio
from contextlib import aclosing

from parley.bus.errors import Reconnected
from parley.client.events import read_ahead
from tests.client.events.stage import confirmed


async def test_a_stale_read_of_a_confirmation_is_made_again(stage, monkeypatch):
    stage = await stage(auditors=2)
    id = await stage.confirm(receipt := await stage.close())
    assert await stage.resumed() == []
    await stage.confirm(receipt, "auditor 2")
    client = await stage.client()
    read = client.bus.read

    async def from_the_past(kind, *slot):
        return None if kind == "confirm" else await read(kind, *slot)

    with monkeypatch.context() as patch:
        patch.setattr(client.bus, "read", from_the_past)
        assert await stage.resumed() == []
    async with aclosing(client.watch(stage.data)) as events, asyncio.timeout(20):
        assert (await anext(events))["id"] == f"{id}.confirmed"


async def test_it_reads_many_small_decisions_at_once_and_few_large_ones(stage, monkeypatch):
    stage = await stage()
    expected, bus = confirmed(*await stage.decide(16)), (await stage.client()).bus
    read, under_way, counts, buffered = bus.read, [], [], 1000

    async def counted(*slot):
        under_way.append(slot)
        counts.append(len(under_way))
        try:
            stored = await read(*slot)
            if len(under_way) > buffered:
                raise Reconnected("a slow reader")
            return stored
        finally:
            under_way.remove(slot)

    async def most_at_once():
        counts.clear()
        assert [event["id"] for event in await stage.events()] == expected
        return max(counts)

    monkeypatch.setattr(bus, "read", counted)
    assert await most_at_once() == 2 * 12
    buffered = 2 * read_ahead.FEWEST
    assert await most_at_once() > buffered
    monkeypatch.setattr(read_ahead, "_BUDGET", 1000)
    assert await most_at_once() == buffered


async def test_only_the_proposers_events_carry_its_retry_key(network):
    net, keys = await network(), ["order 17 / größe", "🔑" * 1000, None]
    await net.start()
    client = await net.client()
    for key in keys:
        id = (await client.decide(net.spec.title, net.spec.options, id=key)).id
        stored = await client.bus.read("proposal", id)
        assert b"order" not in stored.head + stored.data

    async def data_for(name):
        return [event["data"] async for event in (await net.client(name)).watch(follow=False)]

    assert [data["retry_key"] for data in await data_for("proposer")] == keys
    assert not any("retry_key" in data for data in await data_for("Ana"))
