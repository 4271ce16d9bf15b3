"""A disk that fills. Free space is simulated, since mounting a small disk needs privileges."""

import json
import shutil
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from parley.bus.errors import Full, Refused
from parley.protocol.limits import MIB
from rigs.chaos.brokers import free_ports
from tests.broker.tools import change_group, http_get
from tests.network import eventually


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(free=1024 * MIB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr("parley.broker.server._RETRY_INTERVAL", 0.05)
    return usage


async def is_healthy(port):
    try:
        return (await http_get(port, "/healthz"))[0] == 200
    except ConnectionError:
        return False


async def test_room_does_not_depend_on_what_is_free_at_the_start(network):
    net, (port,) = await network(broker=False), free_ports(1)
    whole_disk = shutil.disk_usage(net.trial.folder).total
    for _ in range(2):
        await net.start_broker(tls={"monitor_port": port}, max_proposal_bytes=whole_disk)
        settings = json.loads((await http_get(port, "/jsz"))[1])["config"]
        assert settings["max_storage"] >= whole_disk
        await net.stop("broker")


async def test_a_full_disk_is_unhealthy_until_the_broker_is_back_by_itself(network, logged, disk):
    net, (monitor,) = await network(broker=False), free_ports(1)
    await net.start_broker(tls={"monitor_port": monitor})
    await net.start("coordinator", metrics="0")
    await net.start("auditor", "Ana", "Bob")
    ports = monitor, logged("metrics")[0]["port"]
    client = await net.client()
    id = await client.propose(net.spec.title, net.spec.options, 600)

    async def health_is(expected):
        return [await is_healthy(port) for port in ports] == [expected] * 2

    assert await health_is(True)
    disk.free = MIB
    await eventually(lambda: logged("waiting_for_room"))
    assert "less than 16 MiB free" in logged("disk_full")[0]["cause"]
    assert await health_is(False)

    disk.free = 1024 * MIB
    await eventually(lambda: health_is(True))
    await net.start("Cara")
    assert (await client.wait(id)).status == "agreed"


async def test_a_member_removed_while_the_disk_is_full_stays_out(network, logged, disk, tmp_path):
    net = await network()
    disk.free = 0
    await eventually(lambda: logged("waiting_for_room"))
    before = shutil.copy(net.group_path, tmp_path / "before.toml")
    change_group(net, "remove", "Cara")
    disk.free = 1024 * MIB
    await eventually(lambda: len(logged("ready")) == 2)
    with pytest.raises(Refused):
        await net.start("Cara", group=before)


async def test_a_new_broker_on_a_full_disk_says_so(network, disk):
    disk.free = 0
    with pytest.raises(Full, match="less than 32 MiB free"):
        await network()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process's files")
async def test_a_write_that_fails_restarts_the_server_and_loses_nothing(network, logged, disk):
    net = await network()
    client = await net.client()

    def propose():
        options = [{**option, "note": "x" * 10_000} for option in net.spec.options]
        return client.propose(net.spec.title, options, 600)

    ids = [await propose()]
    server = psutil.Process(logged("ready")[0]["pid"])
    server.rlimit(psutil.RLIMIT_FSIZE, (40_000, psutil.RLIM_INFINITY))
    with suppress(Full):  # unless the server is stopped before it can say so
        ids.append(await propose())
    await eventually(lambda: len(logged("ready")) == 2)
    assert "file too large" in logged("disk_full")[0]["cause"]
    ids.append(await propose())
    await net.start()
    for id in ids:
        assert (await client.wait(id)).status == "agreed"
