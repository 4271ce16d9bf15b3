"""The settings that managed and shared NATS services have, each on a real server."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from parley.broker import fetch
from parley.broker.binary import _identify, find_binary
from parley.broker.config import render
from parley.bus.errors import Full
from parley.bus.link import Frame
from parley.bus.names import KINDS, Names
from parley.bus.one_account import user_permissions
from parley.bus.stored import Stored
from parley.protocol.errors import LimitError
from parley.protocol.limits import MIB
from rigs.chaos.brokers import free_ports
from tests.broker.servers import Server, accounts_of, create_streams, operate, own_server
from tests.broker.tools import admin, member
from tests.network import eventually

KEPT_NEWER_SERVER = Path.home() / ".cache/parley/newer-nats-server"


@pytest.fixture
def newer_server():
    """2.14 or later: the usual server, or else one fetched from Debian 14 or from its makers."""
    if (usual := find_binary()).version >= (2, 14):
        return usual.path
    if not KEPT_NEWER_SERVER.exists():
        KEPT_NEWER_SERVER.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=KEPT_NEWER_SERVER.parent) as work:
            fetch.fetch_server(Path(work), "forky").replace(KEPT_NEWER_SERVER)
    return _identify(KEPT_NEWER_SERVER).path


def spec(owners):
    sheets = [{"owner": f"Owner {number}"} for number in range(owners)]
    return {"title": "Anything", "options": [{"n": 1}], "parties": sheets}


def grid(count):
    return {"grid": {"tens": list(range(count // 10)), "units": list(range(10))}}


def operator(net):
    return admin(net, net.trial.folder / "admin.key")


async def stored(net):
    async with operator(net) as boss:
        return [(await boss.info(kind))["state"]["messages"] for kind in KINDS]


async def all_is_acknowledged(net):
    """Apart from proposals, which a worker keeps as timers."""
    async with operator(net) as boss:
        found = [each for kind in KINDS[1:] for each in (await boss.consumers(kind)).values()]
    return not any(each["num_ack_pending"] or each["num_pending"] for each in found)


async def test_a_1_mib_payload_refuses_what_could_not_close(network):
    net = await network(spec(4), broker=False)
    async with own_server(net, max_payload=MIB):
        await create_streams(net)
        await net.start()
        client = await net.client()
        with pytest.raises(LimitError, match=r"receipt would take up to 80.*leaves 784,384"):
            await client.propose("Many", grid(50_000))
        with pytest.raises(LimitError, match="proposal would take"):
            await client.propose("Bulky", [{"note": "x" * 785_000}])
        assert await stored(net) == [0] * 5
        assert (await client.decide("Many", grid(48_000))).status == "agreed"


async def test_a_1_mib_payload_in_a_blind_group(network):
    net = await network(spec(2), broker=False, ballots="blind")
    async with own_server(net, max_payload=MIB):
        await create_streams(net)
        await net.start()
        client = await net.client()
        with pytest.raises(LimitError, match="ballot would take"):
            await client.propose("Many", grid(130))
        assert await stored(net) == [0] * 5
        assert (await client.decide("Fewer", grid(110))).status == "agreed"


async def test_a_proposer_keeps_to_the_payload_of_the_streams_account(network):
    net = await network(spec(4), broker=False)
    accounts = accounts_of(net)
    next(iter(accounts.values()))["limits"] = {"max_payload": MIB}
    async with own_server(net, accounts=accounts):
        await create_streams(net)
        with pytest.raises(LimitError, match="leaves 784,384"):
            await (await net.client()).propose("Many", grid(50_000))


async def test_max_bytes_required(network):
    net = await network(spec(2), broker=False)
    accounts = accounts_of(net)
    next(iter(accounts.values()))["jetstream"] = {"max_bytes_required": True}
    async with own_server(net, accounts=accounts):
        assert "give --max-stream-bytes" in (await operate(net, "streams")).stderr
        await create_streams(net, "--max-stream-bytes", 100_000)
        await create_streams(net)  # the caps stay
        await net.start()
        client = await net.client()
        for key in ("first", "second", "second"):  # the retry finds no room, and needs none
            assert (await client.decide("Many", grid(4_000), id=key)).status == "agreed"
        with pytest.raises(Full, match="no room for this decision"):
            await client.propose("Many", grid(4_000))
        assert (await stored(net))[0] == 2
        await create_streams(net, "--max-stream-bytes", 200_000)
        assert (await client.decide("Many", grid(4_000))).status == "agreed"


async def test_version_2_acknowledgements(network, newer_server, logged):
    net = await network(broker=False)
    async with own_server(net, binary=newer_server, feature_flags={"js_ack_fc_v2": True}):
        await create_streams(net)
        await (await net.client()).propose("Venue", net.spec.options)
        names = Names(net.trial.group.id)
        own, rivals = (names.consumer("proposal", "owner", name) for name in ("Ana", "Bob"))
        async with member(net, "Ana") as ana:
            inbox = await ana.nats.subscribe(ana.nats.new_inbox())
            await ana.nats.publish(own.pull, b"1", reply=inbox.subject)
            ack = (await inbox.next_msg(10)).reply
            assert ack.split(".")[4:6] == [own.stream, own.name]
            assert not await ana.may_publish(ack.replace(own.name, rivals.name))
            as_version_1 = rivals.acks.replace(">", f"{own.stream}.{own.name}.1.1.0")
            assert not await ana.may_publish(as_version_1)
        await net.start()
        assert (await net.decide()).status == "agreed"
        await eventually(lambda: all_is_acknowledged(net))
    assert not logged("permission_denied")


@pytest.mark.parametrize(
    "subject", ["S.c.2.7.9.5000000.3", "_.H.S.c.2.7.9.5000000.3", "hub.H.S.c.2.7.9.5000000.3.x.0"]
)
def test_each_shape_of_acknowledgement_is_read_alike(subject):
    found = Stored.delivered(Frame("slot", f"$JS.ACK.{subject}", b"", b""))
    assert (found.deliveries, found.seq, found.time, found.pending) == (2, 7, 5, 3)


@pytest.mark.parametrize("one_account", [True, False])
async def test_a_domain_through_a_leaf_node(network, tmp_path, one_account):
    """The leaf has JetStream too, so it would answer the plain API itself."""
    net, (leaves, port) = await network(spec(2), broker=False), free_ports(2)
    accounts = accounts_of(net)
    home, *_ = accounts
    if one_account:
        users = [{"nkey": each["users"][0]["nkey"]} for each in accounts.values()]
        accounts = {home: {"jetstream": "enabled", "users": users}}
    local = {name: {"users": list(each["users"])} for name, each in accounts.items()}
    if one_account:
        claims = user_permissions(net.trial.group, 0, "hub")
        for number, entry in enumerate(net.trial.group.members, 1):
            allowed = {"publish": claims[entry.name]["pub"], "subscribe": claims[entry.name]["sub"]}
            local[home]["users"][number] = {"nkey": entry.keys.login, "permissions": allowed}
    local[home]["jetstream"], password = "enabled", os.urandom(8).hex()
    for name, account in accounts.items():
        account["users"].append({"user": name, "password": password})
    remotes = [{"url": f"nats://{a}:{password}@127.0.0.1:{leaves}", "account": a} for a in local]
    leaf = {"listen": f"127.0.0.1:{port}", "accounts": local, "leafnodes": {"remotes": remotes}}
    leaf["jetstream"] = {"store_dir": "store", "domain": "edge"}
    (tmp_path / "leaf.conf").write_text(render(leaf))
    hub = {"accounts": accounts, "leafnodes": {"listen": f"127.0.0.1:{leaves}"}}
    hub |= {"jetstream": {"store_dir": "store", "domain": "hub"}, "max_payload": MIB}
    async with own_server(net, **hub), Server(tmp_path, "leaf.conf") as node:
        at_hub, net.url = net.url, f"nats://127.0.0.1:{port}?domain=hub"
        await create_streams(net)
        await net.start()
        client = await net.client()
        largest = await client.decide("Bulky", [{"note": "x" * 782_000}])
        assert (await client.look_up(largest.proposal.id)).confirmed
        net.url = at_hub
        await eventually(lambda: all_is_acknowledged(net))
        assert (await stored(net))[0] == 1
        assert not node.said("Leafnode connection closed")
        await net.close()


async def test_apply_names_a_server_that_does_not_reload(network, tmp_path, monkeypatch):
    monkeypatch.setattr("parley.broker.cluster.PATIENCE", 0)
    net = await network(broker=False)
    async with own_server(net):
        flags = "--accounts", tmp_path / "unread.conf", "--reload", f"{sys.executable} -c exit(3)"
        ran = await operate(net, "apply", *flags)
    assert ran.exit_code == 1
    for cause in ("exited with 3", "has not loaded the accounts", "old members"):
        assert cause in ran.stderr
