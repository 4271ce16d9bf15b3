"""A daemon is stopped at the worst instant: a proxy holds it there until the signal is sent."""

import asyncio
import json
import signal
from base64 import b64encode

import psutil
import pytest

from parley.protocol.errors import InputError
from parley.protocol.messages.ballots import unseal_ballot
from parley.protocol.messages.shapes import BallotParcel
from rigs.chaos.brokers import Brokers
from tests.network import eventually
from tests.system.faults.tools import (
    GARDEN,
    SENDERS,
    count,
    outcome,
    propose,
    start_all_but,
    trap,
    until_stored,
)


@pytest.mark.parametrize(
    ("kind", "deliver", "receipts"),
    [("receipt", False, 0), ("receipt", True, 1), ("audit", False, 1)],
)
async def test_another_worker_finishes_what_a_killed_one_began(
    net, proxy, spawn, kind, deliver, receipts
):
    await start_all_but(net, "coordinator")
    worker, client = await spawn("coordinator"), await net.client()
    sprung = trap(proxy, net, kind, deliver=deliver)
    id = await propose(net, client)
    await sprung
    await worker.end()
    await until_stored(client, "receipt", receipts)
    assert (await count(client, "receipt"), await count(client, "audit")) == (receipts, 0)

    await net.start("coordinator")
    assert (await outcome(net, client, id)).decision == GARDEN
    assert (await count(client, "receipt"), await count(client, "audit")) == (1, 1)


async def test_a_timeout_gets_its_audit_record_with_no_ballot_to_prompt_it(net, proxy, spawn):
    await net.start("auditor")
    worker, client = await spawn("coordinator"), await net.client()
    sprung = trap(proxy, net, "audit", deliver=False)
    id = await propose(net, client, timeout=2)
    await sprung
    await worker.end()

    await net.start("coordinator")
    assert (await outcome(net, client, id)).missing == net.owners


async def test_decisions_sent_to_a_frozen_worker_go_to_another(net, spawn):
    await start_all_but(net, "coordinator")
    worker, client = await spawn("coordinator"), await net.client()
    await outcome(net, client, await propose(net, client))
    worker.send(signal.SIGSTOP)
    ids = await asyncio.gather(*(propose(net, client) for _ in range(20)))
    await net.start("coordinator")
    for id in ids:
        assert (await outcome(net, client, id)).decision == GARDEN

    # It wakes with work that is long done, and changes nothing.
    worker.send(signal.SIGCONT)
    assert await worker.end(signal.SIGTERM) == 0
    assert (await count(client, "receipt"), await count(client, "audit")) == (21, 21)


def payload(sent):
    line, _, rest = sent.partition(b"\r\n")
    return rest[: int(line.split()[-1])]


async def test_an_owner_killed_before_sending_sends_the_ballot_that_it_saved(net, proxy, spawn):
    await start_all_but(net, "Bob")
    bob, client = await spawn("Bob"), await net.client("auditor")
    sprung = trap(proxy, net, "ballot", deliver=False)
    id = await propose(net, await net.client())
    first = payload(await sprung)
    await bob.end()
    assert await client.bus.read("ballot", id, "Bob") is None

    no_garden = {"owner": "Bob", "hard": [{"attr": "venue", "op": "!=", "value": "garden"}]}
    net.trial.sheet("Bob").write_text(json.dumps(no_garden))
    await net.start("Bob")
    assert (await outcome(net, client, id)).decision == GARDEN
    second, identity = (
        (await client.bus.read("ballot", id, "Bob")).data,
        net.identity("coordinator"),
    )
    first, second = (unseal_ballot(identity, data, "Bob", BallotParcel) for data in (first, second))
    assert first == second


async def test_an_auditor_killed_before_sending_sends_what_it_saved(net, proxy, spawn, monkeypatch):
    await start_all_but(net, "auditor")
    auditor, client = await spawn("auditor"), await net.client()
    sprung = trap(proxy, net, "confirm", deliver=False)
    id = await propose(net, client)
    first = payload(await sprung)
    await auditor.end()
    assert await count(client, "confirm") == 0

    monkeypatch.delattr("parley.audit.auditor.make_confirmation")  # it cannot sign again
    await net.start("auditor")
    assert (await outcome(net, client, id)).confirmed
    second = (await client.bus.read("confirm", id, "auditor")).signed
    assert first.endswith(second.body) and b64encode(second.signature) in first


@pytest.mark.parametrize("kind", ["ballot", "audit", "confirm"])
async def test_on_sigterm_a_daemon_finishes_what_it_has_begun(net, proxy, spawn, kind):
    await start_all_but(net, SENDERS[kind])
    daemon, client = await spawn(SENDERS[kind]), await net.client()
    sprung = trap(proxy, net, kind, deliver=False)
    id = await propose(net, client)
    await sprung
    daemon.send(signal.SIGTERM)
    proxy.cut()
    assert await daemon.end(signal.SIGTERM) == 0
    assert (await outcome(net, client, id)).decision == GARDEN


async def test_sigterm_ends_a_daemon_that_cannot_finish(net, proxy, spawn):
    await start_all_but(net, "coordinator")
    worker, client = await spawn("coordinator"), await net.client()
    sprung = trap(proxy, net, "audit", deliver=False)
    id = await propose(net, client)
    await sprung
    assert await asyncio.wait_for(worker.end(signal.SIGTERM), 30) == 0
    assert "traceback" not in [event["event"] for event in worker.events()]

    await net.start("coordinator")
    assert (await outcome(net, client, id)).decision == GARDEN


async def test_a_killed_brokers_folder_stays_locked_until_its_server_is_gone(network, stack):
    net = await network(broker=False)
    (broker,) = Brokers(net.trial, 1).nodes
    stack.callback(broker.destroy)
    await broker.start()
    server = psutil.Process(broker.pid)
    stack.callback(server.kill)
    server.suspend()
    await eventually(lambda: server.status() == psutil.STATUS_STOPPED)
    server.parent().kill()
    await eventually(lambda: broker.exit_code)
    with pytest.raises(InputError, match="another broker is using"):
        await net.start_broker()
