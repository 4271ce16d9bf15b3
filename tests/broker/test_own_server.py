"""What Parley needs of a server that someone else runs."""

import os
import re
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from nats.aio.client import ServerVersion

from parley import clock
from parley.broker.config import MAX_FILE_STORE, render
from parley.broker.server import admin_keys
from parley.bus.endpoint import Endpoint
from parley.bus.names import Names
from parley.bus.permissions import accounts
from parley.bus.streams import provision
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MAX_MESSAGE_BYTES
from rigs.chaos.brokers import free_ports
from tests.broker.servers import Server
from tests.network import eventually

ROOT = Path(__file__).parents[2]


@asynccontextmanager
async def limited(net, limits):
    """A provisioned server on which some accounts, by the end of their names, have a limit."""
    folder, (port,) = net.trial.folder, free_ports(1)
    admin = admin_keys(folder / "admin.key")
    entries = accounts(net.trial.group, admin.public.login, clock.now())
    for ending, limit in limits.items():
        (name,) = (name for name in entries if name.endswith(ending))
        entries[name]["limits"] = {"max_payload": limit}
    net.url = f"nats://127.0.0.1:{port}"
    settings = {"listen": f"127.0.0.1:{port}", "max_payload": MAX_MESSAGE_BYTES}
    settings |= {"jetstream": {"store_dir": "store"}, "accounts": entries}
    (folder / "server.conf").write_text(render(settings))
    async with Server(folder, "server.conf"):
        await provision(Endpoint(net.url), admin.login_seed, net.trial.group)
        try:
            yield
        finally:
            await net.close()


def account(net, member):
    return Names(net.trial.group.id).token(member)


def bulky(net, size):
    return [{**option, "note": os.urandom(size).hex()} for option in net.spec.options]


async def test_a_server_that_is_too_old_gets_no_streams(network, monkeypatch):
    net = await network(broker=False)
    old = property(lambda _: ServerVersion("2.10.26"))
    monkeypatch.setattr("parley.bus.link.Link.connected_server_version", old)
    with pytest.raises(InputError, match=r"is nats-server 2\.10\.26, and Parley needs 2\.10\.27"):
        async with limited(net, {}):
            pass


async def test_a_payload_limit_on_the_streams_account_is_refused(network):
    net = await network(broker=False)
    with pytest.raises(InputError, match="accounts' limits; it is 50000"):
        async with limited(net, {net.trial.group.id: 50_000}):
            pass


async def test_a_proposer_is_told_its_accounts_payload_limit(network):
    net = await network(broker=False)
    async with limited(net, {account(net, "proposer"): 50_000}):
        await net.start()
        client = await net.client()
        with pytest.raises(LimitError, match="max_payload leaves 35,452"):
            await client.propose("Venue", bulky(net, 20_000), 60)
        assert (await net.decide()).status == "agreed"


async def test_a_daemon_names_its_accounts_payload_limit_and_serves_the_rest(network, logged):
    net = await network(broker=False)
    async with limited(net, {account(net, "coordinator"): 20_000}):
        await net.start()
        options = [{**next(iter(net.spec.options)), "n": n} for n in range(10_000)]
        await (await net.client()).propose("Venue", options, 60)
        retry, *_ = await eventually(lambda: logged("will_retry"))
        assert "max_payload of 20,000 for this account" in retry["cause"]
        assert (await net.decide()).status == "agreed"
        assert not logged("disconnected")


async def test_an_announcement_has_the_brokers_time(network, monkeypatch):
    net, heard = await network(), []
    bus = (await net.client("coordinator")).bus
    await bus.listen("receipt", heard.append)
    monkeypatch.setattr(clock, "now", lambda: 0)
    await bus.store("receipt", "ab" * 16, b"a receipt")
    (announced,) = await eventually(lambda: heard)
    assert announced[:4] == (await bus.read("receipt", "ab" * 16))[:4]


def test_the_deployed_node_has_the_whole_disk():
    assert f"max_file_store: {MAX_FILE_STORE}" in (ROOT / "deploy/cluster.conf").read_text()


def test_no_doc_signals_a_container_in_a_way_that_ends_its_restarts():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "deploy/compose.yaml"]
    kill = re.compile(r"docker (compose )?kill +(-s|--signal)")
    assert [page.name for page in pages if kill.search(page.read_text())] == []
