"""deploy/cluster.conf as three processes, set up with the commands that an operator uses."""

import re
import shutil
import ssl
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
import yaml

from parley.bus.endpoint import Endpoint
from parley.bus.errors import Refused
from parley.bus.names import KINDS
from parley.client import connect
from rigs.chaos.brokers import free_ports
from tests.broker.servers import Server
from tests.broker.tools import add_owner, admin, change_group, command, http_get
from tests.network import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
NODE_CONFIG = (DEPLOY / "cluster.conf").read_text()


async def print_accounts(net, folders):
    printed = await command("broker", "config", *admin_flags(net))
    assert printed.exit_code == 0, printed.output
    for folder in folders:
        (folder / "accounts.conf").write_text(printed.stdout)


def admin_flags(net):
    return "--group", net.group_path, "--admin-key", net.trial.folder / "admin.key"


async def test_the_deployed_cluster_decides_and_changes_members(network, authority, tmp_path):
    net, clients_ca, routes_ca = await network(broker=False), authority(), authority("routes")
    ports = free_ports(9)
    clients, peers, monitors = ports[:3], ports[3:6], ports[6:]
    folders = [tmp_path / f"nats-{n}" for n in (1, 2, 3)]
    for folder in folders:
        (folder / "tls").mkdir(parents=True)
        for path in (*clients_ca.issue("server").values(), *routes_ca.issue("route").values()):
            shutil.copy(path, folder / "tls")
        shutil.copy(routes_ca.path, folder / "tls/route-ca.pem")
        (folder / "cluster.conf").write_text(NODE_CONFIG)
    await print_accounts(net, folders)
    urls = [f"tls://127.0.0.1:{port}" for port in clients]

    async def operate(action, *flags):
        servers = "--server", ",".join(urls), "--tls-ca", clients_ca.path
        ran = await command("broker", action, *admin_flags(net), *servers, *flags)
        assert ran.exit_code == 0, ran.output

    async def apply(nodes):
        files = [f"--accounts={folder / 'accounts.conf'}" for folder in folders]
        reloads = [f"--reload=sh -c 'kill -HUP {node.pid}'" for node in nodes]
        await operate("apply", *files, *reloads)

    async def healthy():
        return [(await http_get(port, "/healthz"))[0] for port in monitors] == [200] * 3

    async with AsyncExitStack() as stack:
        nodes = []
        for folder, *own in zip(folders, clients, peers, monitors, strict=True):
            addresses = [f"127.0.0.1:{port}" for port in own]
            settings = dict(
                zip(("NODE_CLIENTS", "NODE_PEERS", "NODE_MONITOR"), addresses, strict=True)
            )
            settings["NODE_ROUTES"] = f"[{', '.join(f'nats://127.0.0.1:{p}' for p in peers)}]"
            settings |= {"NODE_NAME": folder.name, "NODE_DATA": f'"{folder / "data"}"'}
            assert settings.keys() == COMPOSE["services"][folder.name]["environment"].keys()
            nodes.append(
                await stack.enter_async_context(Server(folder, "cluster.conf", **settings))
            )
        stack.push_async_callback(net.close)
        await eventually(healthy, timeout=60)
        await operate("streams")

        net.url, trust = urls[0], ssl.create_default_context(cafile=clients_ca.path)
        async with admin(net, net.trial.folder / "admin.key", tls=trust) as boss:
            assert [(await boss.info(kind))["config"]["num_replicas"] for kind in KINDS] == [3] * 5
        net.url = Endpoint(urls, tls_ca=clients_ca.path)
        await net.start()
        assert (await net.decide()).status == "agreed"

        before = shutil.copy(net.group_path, tmp_path / "before.toml")
        await net.stop("Cara")
        change_group(net, "remove", "Cara")
        add_owner(net, "Dan")
        await apply(nodes)
        for url in urls:
            one = Endpoint(url, tls_ca=clients_ca.path)
            await net.start("Dan", server=one)
            assert sorted((await net.decide()).receipt.ballots) == ["Ana", "Bob", "Dan"]
            await net.stop("Dan")
            with pytest.raises(Refused):
                await connect(one, group=before, key=net.trial.key("Cara")).__aenter__()

        change_group(net, "set", "--ballots", "blind")
        await apply(nodes)
        await net.start("Dan")
        assert (await net.decide()).trust == "proved"


async def test_streams_refuses_a_server_that_cannot_hold_them(network, tmp_path):
    net, (port,) = await network(broker=False), free_ports(1)
    await print_accounts(net, [tmp_path])
    lines = [f"listen: 127.0.0.1:{port}", "jetstream { store_dir: data }"]
    lines.append("accounts { include accounts.conf }")
    config = tmp_path / "server.conf"
    config.write_text("\n".join([*lines, "max_payload: 50000"]))

    async def streams(*flags):
        return await command("broker", "streams", *admin_flags(net), "--server", url, *flags)

    url = f"127.0.0.1:{port}"
    async with Server(tmp_path, config.name) as server:
        assert "set a max_payload of at least 65536" in (await streams()).stderr
        config.write_text("\n".join([*lines, "max_payload: 8388608"]))
        await server.reload()
        assert "not in a cluster" in (await streams("--replicas", 3)).stderr
        assert (await streams("--replicas", 1)).exit_code == 0
    misplaced = await command("broker", "--group", net.group_path, "config")
    assert (misplaced.exit_code, "after 'config'" in misplaced.stderr) == (2, True)


def test_compose_mounts_what_the_node_reads_and_locks_every_service_down():
    read = set(re.findall(r'_file: "(.*)"', NODE_CONFIG))
    for name, service in COMPOSE["services"].items():
        assert service["read_only"]
        assert service["cap_drop"] == ["ALL"]
        assert not service["user"].startswith(("0", "root"))
        assert ("healthcheck" in service) == (name != "streams")
        if name.startswith("nats-"):
            folder = service["working_dir"]
            assert {each["target"] for each in service["secrets"]} == {
                f"{folder}/{p}" for p in read
            }
