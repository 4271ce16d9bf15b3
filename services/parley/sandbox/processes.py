"""Runs a trial's broker and daemons, each as the `parley` command in a process of its own."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from parley.files.disk import StrPath
from parley.protocol.errors import ParleyError
from parley.runtime.children import start_child, stop_child
from parley.sandbox.folder import Trial

_POLL = 0.02


class Processes:
    """Starts each child with a log file of its own, and waits until that says `ready`."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.url = ""
        self.children: list[asyncio.subprocess.Process] = []
        self._numbers = itertools.count(1)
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

    async def _start(
        self, command: str, *arguments: StrPath
    ) -> tuple[asyncio.subprocess.Process, dict[str, Any]]:
        parley = (sys.executable, "-P", "-m", "parley.cli")
        async with self._starting:
            path = self.trial.folder / f"{command}-{next(self._numbers)}.log"
            with path.open("wb") as log:
                words = (*parley, command, "--group", self.trial.group_path, *arguments)
                child = await start_child(*words, stderr=log.fileno())
            self.children.append(child)
            while True:
                has_ended = child.returncode is not None
                *lines, _ = path.read_text().split("\n")
                for line in lines:
                    if line.startswith("{") and (event := json.loads(line))["event"] == "ready":
                        return child, event
                if has_ended:
                    said = lines[-1].removeprefix("error: ") if lines else "it gave no reason"
                    raise ParleyError(f"the {command} did not start: {said}")
                await asyncio.sleep(_POLL)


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
