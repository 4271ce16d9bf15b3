"""A group on a real nats-server, with its daemons as tasks in the test's own event loop."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from parley import clock
from parley.audit.auditor import run_auditor
from parley.broker.config import Listener
from parley.broker.server import Broker
from parley.client import connect
from parley.coordinator import run_coordinator
from parley.files import load_spec
from parley.files.membership import load_group, load_secret
from parley.owner import run_owner
from parley.protocol.choice.spec import parse_spec
from parley.protocol.group.identity import Identity
from parley.sandbox.folder import VENUE, write_trial


@dataclass
class Ran:
    code: int
    out: str
    err: str


async def eventually(condition, timeout=60):
    """Poll a plain or async function until it gives something true."""
    async with asyncio.timeout(timeout):
        while True:
            result = condition()
            if asyncio.iscoroutine(result):
                result = await result
            if result:
                return result
            await asyncio.sleep(0.02)


async def parley(*arguments, stdin=b"", cwd=None, env=None):
    """Run the command in a process of its own."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "parley.cli", *map(str, arguments)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        cwd=cwd,
        env={**os.environ, **(env or {})},
    )
    out, err = await process.communicate(stdin)
    return Ran(process.returncode, out.decode(), err.decode())


class Network:
    """By default the venue example: the owners Ana, Bob and Cara, and the trial's staff."""

    def __init__(self, folder: Path, spec=None, **settings):
        self.spec = load_spec(VENUE) if spec is None else parse_spec(spec)
        self.trial = write_trial(folder, self.spec, **settings)
        self.group_path, self.owners = self.trial.group_path, self.trial.names("owner")
        self.port, self.url = 0, ""
        self.tasks = {}
        self._clients = AsyncExitStack()

    def identity(self, name):
        return Identity(load_group(self.group_path), load_secret(self.trial.key(name)), clock.now())

    async def start_broker(self, **settings):
        """On a free port, or after `stop("broker")` on the same one, with the same streams."""
        ready = asyncio.Event()

        def on_ready(url):
            self.url, self.port = url, int(url.rpartition(":")[2])
            ready.set()

        listener = Listener(port=self.port, **settings.pop("tls", {}))
        self.broker = Broker(self.group_path, self.trial.folder / "broker", listener, **settings)
        await self._start("broker", self.broker.run(on_ready), ready)

    async def start(self, *names, label=None, **settings):
        """Start these members' daemons, or all. `settings` go to `run_owner` and its kin."""
        trial = self.trial
        for name in names or [*trial.names("coordinator"), *trial.names("auditor"), *self.owners]:
            ready = asyncio.Event()
            given = {"server": self.url, "group": self.group_path, "key": trial.key(name)}
            given |= {"ready": ready, **settings}
            if name in self.owners:
                main = run_owner(**{"sheet": trial.sheet(name), "data": trial.data(name), **given})
            elif name in trial.names("auditor"):
                main = run_auditor(**{"data": trial.data(name), **given})
            else:
                main = run_coordinator(**given)
            await self._start(label or name, main, ready)

    async def stop(self, *labels):
        tasks = [self.tasks.pop(label) for label in labels]
        for task in tasks:
            task.cancel()
        for task in tasks:
            with suppress(asyncio.CancelledError):
                await task

    async def client(self, name="proposer"):
        """It is closed with the network. `client.bus` sends raw messages as this member."""
        opening = connect(self.url, group=self.group_path, key=self.trial.key(name))
        return await self._clients.enter_async_context(opening)

    async def decide(self, timeout=20, **question):
        client = await self.client()
        return await client.decide(self.spec.title, self.spec.options, timeout, **question)

    def env(self, name):
        files = {"PARLEY_GROUP": self.group_path, "PARLEY_KEY": self.trial.key(name)}
        return {"NATS_URL": self.url, **{variable: str(path) for variable, path in files.items()}}

    async def cli(self, name, *arguments, stdin=b""):
        """Run a command as this member, in the trial's folder."""
        return await parley(*arguments, stdin=stdin, cwd=self.trial.folder, env=self.env(name))

    async def close(self):
        """Raises what any daemon died of."""
        try:
            await self._clients.aclose()
            await self.stop(*(label for label in self.tasks if label != "broker"))
        finally:
            await self.stop(*self.tasks)

    async def _start(self, label, main, ready):
        task = asyncio.create_task(main)
        waiting = asyncio.create_task(ready.wait())
        self.tasks[label] = task
        await asyncio.wait([task, waiting], return_when=asyncio.FIRST_COMPLETED)
        waiting.cancel()
        if task.done():
            self.tasks.pop(label).result()
