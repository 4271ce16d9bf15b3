"""Starting the broker, watching it and its daemons, and restoring them from a backup."""

import asyncio
import json
import shutil
import signal
import socket
import sys

import psutil
import pytest

from parley.broker.config import Listener
from parley.broker.server import Broker
from parley.client import Refuted
from parley.daemon.metrics import serve_metrics
from parley.protocol.errors import InputError, ParleyError
from parley.runtime.children import start_child, stop_child
from rigs.chaos.brokers import free_ports
from tests.broker.tools import http_get
from tests.network import eventually


async def test_a_busy_port_is_named(network):
    net = await network(broker=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        net.port = taken.getsockname()[1]
        with pytest.raises(ParleyError, match=f"{net.port}.*address already in use"):
            await net.start_broker()


async def test_a_folder_takes_one_broker(network):
    net = await network()
    with pytest.raises(InputError, match="another broker is using"):
        await Broker(net.group_path, net.trial.folder / "broker", Listener(port=0)).run()
    assert await (await net.client()).recent(1) == []


async def test_the_running_server_has_the_settings(network, logged, tmp_path):
    net, (port,) = await network(broker=False), free_ports(1)
    data, ready = tmp_path / 'my "$HOME" \\ données #1', asyncio.Event()
    broker = Broker(net.group_path, data, Listener(port=0, monitor_port=port))
    await net._start("broker", broker.run(lambda _: ready.set()), ready)
    assert (await http_get(port, "/healthz"))[0] == 200
    settings = json.loads((await http_get(port, "/varz"))[1])
    assert settings["host"] == settings["http_host"] == "127.0.0.1"
    assert settings["jetstream"]["config"]["store_dir"] == str(data / "jetstream")
    assert settings["jetstream"]["config"]["sync_always"]
    assert not logged("nats_server")
    assert data.stat().st_mode & 0o077 == 0


async def test_health_follows_the_connection_and_metrics_count_decisions(network, logged):
    net = await network()
    await net.start("coordinator", metrics="0")
    await net.start("auditor", *net.owners)
    (served,) = logged("metrics")
    assert served["host"] == "127.0.0.1"

    async def healthy():
        return (await http_get(served["port"], "/healthz"))[0] == 200

    async def unhealthy():
        return (await http_get(served["port"], "/healthz"))[0] == 503

    async def reading(name):
        lines = (await http_get(served["port"], "/metrics"))[1].splitlines()
        return sum(float(line.split()[1]) for line in lines if line.startswith(name))

    assert await healthy()
    assert (await http_get(served["port"], "/"))[0] == 404
    agreed = 'parley_decisions_total{status="agreed"}'
    earlier = await reading(agreed)
    await net.decide()
    await eventually(lambda: logged("closed"))
    assert await reading(agreed) == earlier + 1

    await net.stop("broker")
    await eventually(unhealthy)
    assert await reading("parley_connected") == 0
    await net.start_broker()
    await eventually(healthy)
    assert await reading("parley_reconnects_total") == 1


async def test_a_metrics_address_that_cannot_be_used_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address in (str(taken.getsockname()[1]), "http", "127.0.0.1:", "70000"):
            with pytest.raises(InputError, match="cannot serve metrics"):
                serve_metrics(address, lambda: None).__enter__()


async def test_a_copy_of_the_stopped_brokers_folder_restores_it(network, tmp_path):
    net = await network()
    data = net.trial.folder / "broker"
    await net.start()
    closed = await net.decide()
    await net.stop("Cara")
    waiting = await (await net.client()).propose(net.spec.title, net.spec.options, 600)
    await net.stop("broker")
    shutil.copytree(data, tmp_path / "backup")
    shutil.rmtree(data)

    shutil.copytree(tmp_path / "backup", data)
    await net.start_broker()
    await net.start("Cara")
    client = await net.client()
    assert (await client.wait(waiting)).status == "agreed"
    assert (await client.look_up(closed.id)).finding.receipt.signed == closed.receipt.signed


async def test_a_decision_that_an_old_backup_reopens_gets_no_second_outcome(network, tmp_path):
    net = await network()
    data, client = net.trial.folder / "broker", await net.client()
    id = await client.propose(net.spec.title, net.spec.options, 600)
    await net.stop("broker")
    shutil.copytree(data, tmp_path / "backup")
    await net.start_broker()
    await net.start()
    assert (await client.wait(id)).status == "agreed"

    await net.stop("coordinator", "broker")
    shutil.rmtree(data)
    shutil.copytree(tmp_path / "backup", data)
    await net.start_broker()
    await net.start("coordinator")
    with pytest.raises(Refuted, match="another outcome"):
        await client.wait(id)
    assert (await net.decide()).status == "agreed"


async def test_the_command_reloads_on_sighup_and_takes_its_server_down(network, authority):
    net, tls = await network(broker=False), authority().issue("server")
    flags = ["--group", net.group_path, "--data", net.trial.folder / "broker", "--port", "0"]
    flags += ["--tls-cert", tls["tls_cert"], "--tls-key", tls["tls_key"]]
    process = await start_child(sys.executable, "-m", "parley.cli", "broker", *flags)

    async def until(name):
        event = json.loads(await process.stderr.readline())
        assert event["event"] == name
        return event

    try:
        ready = await until("ready")
        assert ready["url"].startswith("tls://127.0.0.1:")
        process.send_signal(signal.SIGHUP)
        await until("reloaded")
    finally:
        await stop_child(process)
    assert process.returncode == 0
    assert not psutil.pid_exists(ready["pid"])
