"""Serves the console on loopback, beside its member's daemon."""

import asyncio
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from parley.client import MemberSession
from parley.files.disk import StrPath
from parley.owner import Hook
from parley.protocol.errors import InputError
from parley.runtime.tasks import together
from parley.web.app import make_app
from parley.web.guard import HOST, Guard


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command takes signals, and cancels `run_console`


async def run_console(
    data: StrPath, on_link: Callable[[str], object], *, port: int = 0, notify: Hook | None = None
) -> None:
    """Run until cancelled. `on_link` is told the first link, and the next when one is used."""
    async with MemberSession(data) as session:
        with _listen(port) as listener:
            guard = Guard(make_app(session), listener.getsockname()[1], on_link)
            on_link(guard.link)
            await together(_serve(guard, listener), session.attend(notify))


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on port {port}: {cause}; try another --port") from None


async def _serve(guard: Guard, listener: socket.socket) -> None:
    config = uvicorn.Config(
        guard,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,  # it would hold the link's secret
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        await serving
