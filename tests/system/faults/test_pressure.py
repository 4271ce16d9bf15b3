"""More work than a daemon should hold, and more than the broker can store."""

import asyncio
import json
import os
from itertools import count as numbers

import psutil
import pytest

from parley.bus.errors import Full
from parley.protocol.limits import MAX_MESSAGE_BYTES, MIB
from tests.network import eventually
from tests.system.faults.tools import (
    DAY,
    GARDEN,
    WAIT,
    count,
    outcome,
    propose,
)


def bulky(size):
    return [{"venue": "garden", "cost": 600, "brochure": "x" * size}]


async def test_more_than_a_thousand_open_decisions_hold_up_no_other(net):
    await net.start("coordinator", "auditor")
    client = await net.client()
    for _ in range(12):
        await asyncio.gather(*(propose(net, client) for _ in range(100)))
    last = await propose(net, client, timeout=2)
    assert (await outcome(net, client, last)).status == "timeout"
    assert await count(client, "receipt") == 1


async def test_a_deadline_is_kept_while_other_decisions_are_being_parked(net):
    await net.start("coordinator")
    client = await net.client()
    id = await propose(net, client, timeout=3)
    async with asyncio.timeout(WAIT):
        while not await client.bus.read("receipt", id):
            await propose(net, client)
            await asyncio.sleep(0.004)
    assert (await client.look_up(id)).status == "timeout"


@pytest.mark.parametrize(
    ("size", "messages", "most"), [(10, 600, 2 * 64), (MIB, 30, 2 * MAX_MESSAGE_BYTES // MIB)]
)
async def test_a_consumer_takes_only_so_much_at_once(net, size, messages, most):
    sender, owner = (await net.client()).bus, (await net.client("Bob")).bus
    ids = {os.urandom(16).hex() for _ in range(messages)}
    for id in ids:
        await sender.store("proposal", id, bytes(size))
    held, peaks, done = set(), [], set()

    async def slowly(stored):
        held.add(stored.id)
        peaks.append(len(held))
        await asyncio.sleep(0.3)
        held.remove(stored.id)
        done.add(stored.id)

    net.tasks["consumer"] = asyncio.create_task(
        owner.consume("proposal", "owner", slowly, limit=64)
    )
    await eventually(lambda: done == ids, WAIT)
    assert max(peaks) <= most


async def test_a_workers_memory_stays_flat_under_a_flood(net, spawn, monkeypatch):
    monkeypatch.setattr("parley.broker.quotas.allowances.JUNK_BYTES", 1024 * MIB)  # as on a cluster
    worker, client = await spawn("coordinator"), await net.client()
    memory = psutil.Process(worker.pid).memory_info
    before = peak = memory().rss
    for _ in range(50):
        await client.propose("Flood", bulky(2 * MIB), DAY)
        await client.bus.store("proposal", os.urandom(16).hex(), bytes(2 * MIB))
        peak = max(peak, memory().rss)
    last = await propose(net, client, timeout=1)

    async def is_through():
        nonlocal peak
        peak = max(peak, memory().rss)
        return await client.bus.read("receipt", last)

    await eventually(is_through, WAIT)
    assert peak - before < 100 * MIB  # half of the flood


async def fill(client, size):
    accepted = []
    with pytest.raises(Full, match="no room for the proposal"):
        for number in numbers():
            accepted.append(await client.propose("Venue", bulky(size), DAY, id=str(number)))
    return accepted


async def test_a_full_stream_refuses_new_proposals_and_closes_the_rest(network):
    net = await network(broker=False)
    await net.start_broker(max_proposal_bytes=50_000)
    client = await net.client()
    accepted = await fill(client, 10_000)
    assert len(accepted) == await count(client, "proposal") > 0
    assert await client.propose("Venue", bulky(10_000), DAY, id="0") == accepted[0]

    (net.trial.folder / "bulky.json").write_text(json.dumps(bulky(10_000)))
    refused = await net.cli("proposer", "propose", "bulky.json")
    assert (refused.code, refused.out) == (1, "")
    assert "no room for the proposal" in refused.err and "Traceback" not in refused.err

    await net.start()
    for id in accepted:
        assert (await outcome(net, client, id)).status == "agreed"


async def test_a_full_store_refuses_new_proposals_and_loses_none(network, monkeypatch):
    net = await network(broker=False)
    with monkeypatch.context() as patch:
        patch.setattr("parley.broker.config.MAX_FILE_STORE", 100_000)
        await net.start_broker()
    client = await net.client()
    await net.start()
    before = await propose(net, client)
    assert (await outcome(net, client, before)).decision == GARDEN
    await net.stop("Bob")
    accepted = await fill(client, 10_000)
    accepted += await fill_to_the_brim(net, client)
    await net.start("Bob")
    assert await count(client, "proposal") == 1 + len(accepted)
    assert (await outcome(net, client, before)).decision == GARDEN

    await net.stop("broker")
    await net.start_broker()
    for id in accepted:
        assert (await outcome(net, client, id)).status == "agreed"


async def fill_to_the_brim(net, client):
    accepted = []
    with pytest.raises(Full):
        while True:
            accepted.append(await propose(net, client))
    return accepted
