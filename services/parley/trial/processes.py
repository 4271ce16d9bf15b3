"""Runs a trial's broker and daemons, each as the `parley` command in a process of its own."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from parley.files.disk import StrPath
from parley.protocol.errors import ParleyError
from parley.runtime.children import start_child, stop_child
from parley.trial.folder import Trial


class Processes:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.url = ""
        self.children: list[asyncio.subprocess.Process] = []
        self._readers: list[asyncio.Task[None]] = []
        self._starting = asyncio.Semaphore(2 * (os.cpu_count() or 1))

    async def start_broker(self) -> None:
        data = self.trial.folder / "broker"
        _, ready = await self._start("broker", "--port", "0", "--data", data)
        self.url = ready["url"]

    async def start_member(self, name: str, *extra: StrPath) -> asyncio.subprocess.Process:
        trial = self.trial
        (role,) = next(member.roles for member in trial.group.members if member.name == name)
        arguments: list[StrPath] = ["--key", trial.key(name), "--server", self.url, *extra]
        if role != "coordinator":
            arguments += ["--data", trial.data(name)]
        if role == "owner":
            arguments += ["--sheet", trial.sheet(name)]
        return (await self._start(role, *arguments))[0]

    async def start_members(self, owner_arguments: Sequence[StrPath] = ()) -> None:
        trial = self.trial
        starts = [self.start_member(n) for n in trial.names("coordinator") + trial.names("auditor")]
        starts += [self.start_member(name, *owner_arguments) for name in trial.names("owner")]
        try:
            async with asyncio.TaskGroup() as group:
                for start in starts:
                    group.create_task(start)
        except* ParleyError as failures:
            raise failures.exceptions[0] from None

    async def stop(self) -> None:
        """The members first, so that they can drain, and then the broker, which started first."""
        await asyncio.gather(*map(stop_child, self.children[1:]))
        await asyncio.gather(*map(stop_child, self.children[:1]))
        await asyncio.gather(*self._readers)

    async def _start(
        self, command: str, *arguments: StrPath
    ) -> tuple[asyncio.subprocess.Process, dict[str, Any]]:
        parley = (sys.executable, "-P", "-m", "parley.cli")
        async with self._starting:
            child = await start_child(
                *parley, command, "--group", self.trial.group_path, *arguments
            )
            self.children.append(child)
            assert child.stderr is not None
            said = ""
            async for line in child.stderr:
                said = line.decode().strip()
                if said.startswith("{") and (event := json.loads(said))["event"] == "ready":
                    self._readers.append(asyncio.create_task(_discard(child.stderr)))
                    return child, event
        raise ParleyError(f"the {command} did not start: {said.removeprefix('error: ')}")


async def _discard(log: asyncio.StreamReader) -> None:
    while await log.read(1 << 16):
        await asyncio.sleep(0.05)  # in bulk, so that reading logs costs the caller next to nothing


@asynccontextmanager
async def running(
    trial: Trial, owner_arguments: Sequence[StrPath] = ()
) -> AsyncIterator[Processes]:
    processes = Processes(trial)
    try:
        await processes.start_broker()
        await processes.start_members(owner_arguments)
        yield processes
    finally:
        await processes.stop()
