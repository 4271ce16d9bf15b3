"""Servers that Parley did not start: the deployed cluster, and one that an operator runs."""

import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path

from parley.broker.binary import find_binary
from tests.network import eventually


class Server:
    def __init__(self, folder: Path, config: str, **environment):
        self._folder, self._config, self._environment = folder, config, environment
        self._log = folder / "server.log"

    async def __aenter__(self):
        with self._log.open("w") as log:
            self._process = await asyncio.create_subprocess_exec(
                *(find_binary().path, "--config", self._config),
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

    def said(self, text):
        return self._log.read_text().count(text)

    async def reload(self):
        before = self.said("Reloaded server configuration")
        self._process.send_signal(signal.SIGHUP)
        await eventually(lambda: self.said("Reloaded server configuration") > before)
