"""A daemon or broker that can be killed, frozen and started again. It logs to one file."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from parley.runtime.children import stop_with_parent

PARLEY = (sys.executable, "-P", "-m", "parley.cli")

_START_TIMEOUT = 90
_READY = ('"event": "ready"', "Server is ready")


class Process:
    def __init__(self, log: Path, *command: object) -> None:
        self.name, self.log = log.stem, log
        self.command = list(map(str, command))
        self.pid = 0  # of `parley broker`, the nats-server that it runs
        self._child: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def exit_code(self) -> int | None:
        return self._child.poll() if self._child else None

    def spawn(self) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=stop_with_parent(signal.SIGKILL),  # a frozen process ignores SIGTERM
            )
        self.pid = self._child.pid

    async def until_logged(self, *texts: str) -> str:
        """The first line of this life that holds one of `texts`."""
        async with asyncio.timeout(_START_TIMEOUT):
            while True:
                has_exited = self.exit_code is not None
                with self.log.open() as log:
                    log.seek(self._log_start)
                    said = log.read()
                for line in said.split("\n")[:-1]:
                    if any(text in line for text in texts):
                        return line
                if has_exited:
                    raise RuntimeError(f"{self.name} exited: {said[-1000:]}")
                await asyncio.sleep(0.05)

    async def start(self) -> None:
        self.spawn()
        await self.until_ready()

    async def until_ready(self) -> None:
        if (line := await self.until_logged(*_READY)).startswith("{"):
            self.pid = json.loads(line).get("pid", self.pid)

    def send(self, number: signal.Signals) -> None:
        if self._child and self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    async def end(self, number: signal.Signals = signal.SIGKILL) -> int | None:
        """Give the exit code."""
        self.send(number)
        while self._child and self.exit_code is None:
            await asyncio.sleep(0.01)
        code, self._child = self.exit_code, None
        return code

    def destroy(self) -> None:
        """At once, with any child of its own."""
        self.send(signal.SIGKILL)
        if self._child:
            self._child.kill()
            self._child.wait()

    def events(self) -> Iterator[dict[str, object]]:
        """From all its lives. A kill can cut a line short."""
        with self.log.open() as log:
            for line in log:
                if line.startswith("Traceback"):
                    yield {"event": "traceback"}
                with suppress(ValueError):
                    if line.startswith("{"):
                        yield json.loads(line)


async def parley(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [*PARLEY, *map(str, arguments)]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
