"""`parley broker`, or a cluster that is set up as its operator would set it up."""

import asyncio
import random
import socket
from collections import Counter
from contextlib import suppress

import msgspec

from parley.broker.binary import find_binary
from parley.broker.config import render
from parley.broker.server import admin_keys
from parley.bus.connection import Connection
from parley.bus.endpoint import Endpoint
from parley.bus.names import JETSTREAM_API, Names, kinds_of
from parley.bus.streams import dotted
from parley.protocol.limits import MAX_MESSAGE_BYTES
from parley.protocol.messages.shapes import Kind
from parley.sandbox.folder import Trial
from rigs.chaos.process import PARLEY, Process, parley
from rigs.chaos.proxy import HOST

# Below the range that the system hands out, so nothing takes a port while its server is down.
_PORTS = range(10_000, 32_000)


def free_ports(count: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, random.SystemRandom().choice(_PORTS)))
            ports.add(probe.getsockname()[1])
    return list(ports)


class Brokers:
    def __init__(self, trial: Trial, count: int, keep: str | None = None) -> None:
        self._keep = ("--keep", keep) if keep else ()
        self._trial, self._binary = trial, find_binary()
        self._names = Names(trial.group.id, JETSTREAM_API)
        self._folder = trial.folder / "broker"
        self._admin_key = self._folder / "admin.key"
        self._folder.mkdir(exist_ok=True)
        self.version = dotted(self._binary.version)
        ports = free_ports(2 * count)
        self.ports, self._route_ports = ports[:count], ports[count:]
        self.url = ",".join(f"nats://{HOST}:{port}" for port in self.ports)
        self.nodes = [self._node(n) for n in range(count)] if count > 1 else [self._alone()]
        self.archivers = [self.archiver(*self._keep)] if keep and count > 1 else []

    async def configure(self) -> None:
        (self._folder / "accounts.conf").write_text(await self._administer("config"))

    async def start(self) -> None:
        if len(self.nodes) == 1:
            await self.nodes[0].start()
            return
        await self.configure()
        await asyncio.gather(*(node.start() for node in self.nodes))
        await self._administer("streams", "--replicas", len(self.nodes), "--server", self.url)
        await asyncio.gather(*(archiver.start() for archiver in self.archivers))

    async def ask(self, subject: str) -> dict:
        """A JetStream API call as the administrator."""
        login = admin_keys(self._admin_key).login_seed
        connection = Connection(Endpoint(self.url), lambda: [login], "_INBOX")
        await connection.open(persist=True)
        try:
            return msgspec.json.decode((await connection.request(subject)).data)
        finally:
            await connection.close()

    async def leader(self) -> Process:
        """Each stream has a leader of its own. This node leads the most."""
        leads = Counter[str]()
        for kind in kinds_of(self._trial.group):
            info = await self.ask(self._names.api("STREAM.INFO", kind))
            leads[info.get("cluster", {}).get("leader")] += 1
        return max(self.nodes, key=lambda node: leads[node.name])

    async def consumers(self, kind: Kind) -> list[dict]:
        return (await self.ask(self._names.api("CONSUMER.LIST", kind)))["consumers"]

    async def _administer(self, chore: str, *flags: object) -> str:
        files = ("--group", self._trial.group_path, "--admin-key", self._admin_key)
        if (ran := await parley("broker", chore, *files, *flags)).returncode:
            raise RuntimeError(f"parley broker {chore} failed: {ran.stderr}")
        return ran.stdout

    def _alone(self) -> Process:
        place = ("--group", self._trial.group_path, "--data", self._folder, "--port", self.ports[0])
        return Process(self._trial.folder / "broker.log", *PARLEY, "broker", *place, *self._keep)

    def archiver(self, *flags: str) -> Process:
        files = ("--group", self._trial.group_path, "--admin-key", self._admin_key)
        place = ("--archive", self._folder / "archive", "--server", self.url)
        command = (*PARLEY, "broker", "archive", *files, *place, *flags)
        return Process(self._trial.folder / "archiver.log", *command)

    def _node(self, index: int) -> Process:
        name = f"broker-{index + 1}"
        settings = {
            "server_name": name,
            "listen": f"{HOST}:{self.ports[index]}",
            "max_payload": MAX_MESSAGE_BYTES,
            "jetstream": {"store_dir": str(self._folder / name), "sync_interval": "always"},
            "cluster": {
                "name": "parley",
                "listen": f"{HOST}:{self._route_ports[index]}",
                "routes": [f"nats://{HOST}:{port}" for port in self._route_ports],
            },
        }
        path = self._folder / f"{name}.conf"
        path.write_text(f"{render(settings)}accounts {{\n  include accounts.conf\n}}\n")
        return Process(self._trial.folder / f"{name}.log", self._binary.path, "--config", path)
