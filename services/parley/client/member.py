"""A member's files and its one connection, for work that may not need the broker at all."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from typing import Self, TypeVar

from parley.bus.bus import open_bus
from parley.bus.changes import HostedMembership, is_listed, open_changes
from parley.bus.endpoint import DEFAULT_SERVER, Endpoint, Servers
from parley.client.client import Client
from parley.client.events.feed import STREAMS
from parley.files.disk import StrPath
from parley.files.folder import Folder
from parley.files.membership import Membership
from parley.protocol.errors import InputError

Result = TypeVar("Result")


class Member:
    """Reads its files and connects only when it must. Leaving `async with` disconnects.

    `data` is the member's folder, which gives whichever of the others is left out.
    """

    def __init__(
        self,
        server: Servers | None = None,
        *,
        group: StrPath | None = None,
        key: StrPath | None = None,
        data: StrPath | None = None,
    ) -> None:
        self.folder = folder = None if data is None else Folder.open(data)
        if folder:
            server = Endpoint.of_folder(folder, server)
            group, key = group or folder.group, key or folder.key
        if group is None:
            raise InputError("give the member's folder as `data`, or its `group` and `key`")
        self.endpoint = Endpoint.of(DEFAULT_SERVER if server is None else server)
        self.group, self.key = group, key
        self._client: Client | None = None
        self._connecting, self._exits = asyncio.Lock(), AsyncExitStack()

    @cached_property
    def membership(self) -> Membership:
        if self.key is None:
            raise InputError(
                "this needs the member's key file; give --data, or --key or PARLEY_KEY"
            )
        if (folder := Folder.holding(self.group)) is None:
            return Membership(self.group, self.key)
        if not is_listed(folder, self.key):
            with ThreadPoolExecutor() as pool:  # the caller may or may not be in an event loop
                pool.submit(asyncio.run, _join(self.endpoint, folder, self.key)).result()
        return HostedMembership(folder, self.key)

    async def client(self, *, persist: bool = False) -> Client:
        """The same client every time. After a failure to connect, the next call tries again."""
        async with self._connecting:
            if self._client is None:
                opening = open_bus(self.endpoint, self.membership, persist=persist)
                self._client = Client(
                    await self._exits.enter_async_context(opening), self.membership
                )
        return self._client

    def serve_metrics(self, address: str) -> None:
        """A watcher's `/healthz` and `/metrics` at [HOST:]PORT, until this member is closed."""
        from parley.daemon.metrics import serve_metrics

        self._exits.enter_context(
            serve_metrics(
                address, lambda: self._client.bus if self._client else None, lambda: STREAMS
            )
        )

    async def once(self, job: Awaitable[Result]) -> Result:
        """For a command: do one job, and disconnect."""
        async with self:
            return await job

    async def close(self) -> None:
        self._client = None
        await self._exits.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


async def _join(endpoint: Endpoint, folder: Folder, key: StrPath) -> None:
    """The change that lets this member in may have been dated while it was away."""
    async with open_changes(endpoint, folder, key) as changes:
        await changes.catch_up()
    if not is_listed(folder, key):
        raise InputError("not every member has joined and accepted yet; `parley doctor` says who")


@asynccontextmanager
async def connect(
    server: Servers | None = None,
    *,
    group: StrPath | None = None,
    key: StrPath | None = None,
    data: StrPath | None = None,
    persist: bool = False,
) -> AsyncIterator[Client]:
    """`server` is a URL, a list of them, or an `Endpoint` with TLS or credentials files.

    A lost connection always comes back by itself. With `persist`, the first one is waited for too.
    """
    async with Member(server, group=group, key=key, data=data) as member:
        yield await member.client(persist=persist)
