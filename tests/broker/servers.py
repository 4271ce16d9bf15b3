"""Servers that Parley did not start: the deployed cluster, and one that an operator runs."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from parley import clock
from parley.broker.binary import find_binary
from parley.broker.config import render
from parley.broker.server import admin_keys
from parley.bus.permissions import accounts
from parley.protocol.limits import MAX_MESSAGE_BYTES
from rigs.chaos.brokers import free_ports
from tests.broker.tools import command
from tests.network import eventually


class Server:
    def __init__(self, folder: Path, config: str, binary=None, **environment):
        self._folder, self._config, self._environment = folder, config, environment
        self._binary = binary or find_binary().path
        self._log = folder / "server.log"

    async def __aenter__(self):
        with self._log.open("w") as log:
            self._process = await asyncio.create_subprocess_exec(
                *(self._binary, "--config", self._config),
                cwd=self._folder,
                env={**os.environ, **self._environment},
                stderr=log,
            )
        await eventually(lambda: self.said("Server is ready") or self._process.returncode)
        assert self._process.returncode is None, self._log.read_text()
        return self

    async def __aexit__(self, *_):
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()

    @property
    def pid(self):
        return self._process.pid

    def said(self, text):
        return self._log.read_text().count(text)

    async def reload(self):
        before = self.said("Reloaded server configuration")
        self._process.send_signal(signal.SIGHUP)
        await eventually(lambda: self.said("Reloaded server configuration") > before)


def accounts_of(net):
    """What `parley broker config` prints, with the streams' account first."""
    admin = admin_keys(net.trial.folder / "admin.key")
    return accounts(net.trial.group, admin.public.login, clock.now())


@asynccontextmanager
async def own_server(net, name="server", binary=None, **settings):
    """A server with the group's accounts and no streams yet. It sets `net.url`."""
    folder, (port,) = net.trial.folder / name, free_ports(1)
    folder.mkdir()
    usual = {"listen": f"127.0.0.1:{port}", "max_payload": MAX_MESSAGE_BYTES}
    usual |= {"jetstream": {"store_dir": "store"}, "accounts": accounts_of(net)}
    (folder / "server.conf").write_text(render(usual | settings))
    net.url = f"nats://127.0.0.1:{port}"
    async with Server(folder, "server.conf", binary) as server:
        try:
            yield server
        finally:
            await net.close()


async def operate(net, action, *flags, server=None):
    """Run `parley broker ACTION` as the servers' operator."""
    files = "--group", net.group_path, "--admin-key", net.trial.folder / "admin.key"
    return await command("broker", action, *files, "--server", server or net.url, *flags)


async def create_streams(net, *flags, server=None):
    created = await operate(net, "streams", *flags, server=server)
    assert created.exit_code == 0, created.output
