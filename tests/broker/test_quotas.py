"""A member that writes junk is named and held back, and nobody else is."""

import asyncio
import os
from contextlib import suppress
from types import SimpleNamespace

import msgspec
import pytest

from parley.broker.quotas import allowances, floods, keeper, meter
from parley.broker.quotas.allowances import Allowances
from parley.bus import api
from parley.bus.quotas import OverQuota
from parley.protocol.limits import MIB
from tests.network import eventually

HOUR, DAY, GIB = 3_600_000, 86_400_000, 1024 * MIB


def new_id():
    return os.urandom(16).hex()


async def until_refused(write):
    async with asyncio.timeout(30):
        with pytest.raises(OverQuota) as refusal:
            while True:
                await write()
                await asyncio.sleep(0.01)
    return str(refusal.value)


def culprits(logged, event="over_quota"):
    return {found["culprit"] for found in logged(event)}


def test_junk_is_forgiven_at_a_fixed_rate_however_fast_it_came():
    used = Allowances(0)
    for _ in range(1_024):
        used.junk("ana", 1)
    assert used.holds(0, GIB) == {}
    used.junk("ana", 32 * MIB)
    until = used.holds(0, GIB)["ana"].until
    assert until == pytest.approx(2.1 * HOUR)
    assert list(used.holds(until - 1_000, GIB)) == ["ana"]
    assert used.holds(until + 1_000, GIB) == {}


def test_heavy_use_is_held_back_only_once_it_passes_what_the_disk_has_left():
    used, free = Allowances(0), 500 * GIB
    used.holds(0, free)
    for hour in range(1, 51):
        used.stored("ana", 4 * GIB)
        free -= 4 * GIB
        assert used.holds(hour * HOUR, free) == {}
    used.stored("ana", 160 * GIB)
    assert used.holds(50 * HOUR, free - 160 * GIB)["ana"].quota == "disk"
    assert used.holds(50 * HOUR, 200 * GIB) == {}  # the disk was enlarged


def test_parcels_that_have_been_deleted_do_not_count():
    used = Allowances(0)
    for minutes in range(0, 1_440, 10):
        assert used.holds(minutes * 60_000, 10 * GIB) == {}
        used.stored("ana", 2 * GIB)
        assert used.holds(minutes * 60_000 + 1, 8 * GIB) == {}


async def test_an_owner_is_named_told_why_and_let_in_again(network, logged, monkeypatch):
    net = await network()
    await net.start()
    ana, bob = (await net.client("Ana")).bus, (await net.client("Bob")).bus
    why = await until_refused(lambda: ana.store("ballot", new_id(), bytes(MIB), "Ana"))
    assert "Ana is over its quota" in why and "answers to no proposal" in why and "UTC" in why
    assert culprits(logged) == culprits(logged, "junk_stored") == {"Ana"}
    await eventually(lambda: culprits(logged, "message_dropped") == {"Ana"})
    assert await bob.store("ballot", new_id(), b"a little junk", "Bob") is None

    deciding = asyncio.create_task(net.decide())
    await eventually(lambda: any("quota" in it["cause"] for it in logged("will_retry")))
    monkeypatch.setitem(allowances._PERIOD, "junk", 1)
    assert (await deciding).status == "agreed"
    assert [it["member"] for it in logged("within_quota")] == ["Ana"]


@pytest.mark.parametrize("junk", [b"junk", msgspec.msgpack.encode({"version": 2})])
async def test_a_proposer_is_named_by_its_account_whatever_its_headers_say(
    network, logged, monkeypatch, junk
):
    monkeypatch.setattr(allowances, "JUNK_MESSAGES", 8)
    net = await network()
    await net.start("coordinator")
    bus = (await net.client()).bus
    rival = f'{{"acc":"parley-{bus.names.group_id}-{bus.names.token("Bob")}"}}'
    # The server replaces one such header, so send more.
    forged = {"Nats-Request-Info": f"{rival}\r\nNats-Request-Info: {rival}", "Nats-Msg-Size": "0"}
    for _ in range(12):
        await bus.connection.request(bus.names.slot("proposal", new_id()), junk, forged)
    await eventually(lambda: logged("reloaded"))
    with pytest.raises(OverQuota, match="coordinator cannot read"):
        await net.decide()
    assert culprits(logged) == {"proposer"}


async def test_a_flood_is_paused_while_the_count_is_held_up_and_loses_no_write(
    network, logged, monkeypatch
):
    net, writes, unstuck = await network(), meter.Meter.writes, asyncio.Event()

    async def stuck(*arguments):
        await unstuck.wait()
        return await writes(*arguments)

    monkeypatch.setattr(meter.Meter, "writes", stuck)
    monkeypatch.setattr(floods, "MESSAGES_A_SECOND", 4)
    ana, bob = (await net.client("Ana")).bus, (await net.client("Bob")).bus
    while not logged("reloaded"):
        ana.connection.send(ana.names.slot("ballot", new_id(), "Ana"), b"junk")
        await asyncio.sleep(0.01)
    assert culprits(logged, "writes_paused") == {"Ana"}
    waiting = asyncio.create_task(ana.store("ballot", new_id(), b"later", "Ana"))
    assert await bob.store("ballot", new_id(), b"meanwhile", "Bob") is None
    assert not waiting.done()
    unstuck.set()
    assert await waiting is None and logged("over_quota") == []


async def test_honest_decisions_are_never_junk(network, logged, monkeypatch):
    monkeypatch.setattr(allowances, "JUNK_MESSAGES", 1)
    monkeypatch.setattr(keeper, "_DECISIONS", 1)  # so that answers outlive the broker's memory
    net = await network(ballots="blind")
    await net.start()
    assert {it.status for it in await asyncio.gather(*(net.decide() for _ in range(6)))} == {
        "agreed"
    }
    ana = (await net.client("Ana")).bus
    await until_refused(lambda: ana.store("seed", new_id(), b"junk", "Ana"))
    assert [(it["kind"], it["culprit"]) for it in logged("junk_stored")] == [("seed", "Ana")]


@pytest.mark.parametrize(
    ("voters", "held"), [(["Ana", "Bob", "Cara"], "proposer"), (["Ana"], "Ana")]
)
async def test_large_ballots_count_against_whoever_caused_them(
    network, logged, monkeypatch, voters, held
):
    monkeypatch.setattr(allowances, "LEAST_DISK", 0)

    def disk_usage(path):
        used = sum(block.stat().st_size for block in path.rglob("*.blk"))
        return SimpleNamespace(free=17 * MIB - used)

    monkeypatch.setattr(keeper, "shutil", SimpleNamespace(disk_usage=disk_usage))
    net = await network()
    buses = {name: (await net.client(name)).bus for name in ("proposer", *net.owners)}
    with suppress(OverQuota):
        for _ in range(9 // len(voters)):
            await buses["proposer"].store("proposal", id := new_id(), b"small")
            for name in net.owners:
                await buses[name].store("ballot", id, bytes(MIB if name in voters else 9), name)
    await eventually(lambda: logged("reloaded"))
    assert [(it["culprit"], it["quota"]) for it in logged("over_quota")] == [(held, "disk")]


async def test_a_member_learns_why_although_the_refusal_comes_first(network, monkeypatch):
    monkeypatch.setattr(allowances, "JUNK_MESSAGES", 1)
    post, read, looked = keeper.Meter.post, api.call, asyncio.Event()

    async def post_late(meter, notices):
        if notices:
            await looked.wait()
        await post(meter, notices)

    async def call(connection, subject, *more, **settings):
        reply = await read(connection, subject, *more, **settings)
        if connection is ana.connection and subject.endswith(".quota"):
            looked.set()
        return reply

    monkeypatch.setattr(keeper.Meter, "post", post_late)
    net = await network()
    ana = (await net.client("Ana")).bus
    monkeypatch.setattr(api, "call", call)
    assert "Ana is over" in await until_refused(lambda: ana.store("ballot", new_id(), b"x", "Ana"))
