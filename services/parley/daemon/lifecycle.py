"""The life of a daemon: connect, say `ready`, work until cancelled or refused, drain."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass

from parley.bus.bus import Bus, open_bus
from parley.bus.endpoint import Endpoint, Servers
from parley.files.membership import Membership
from parley.protocol.wire.group import Role
from parley.runtime.logs import log
from parley.runtime.tasks import together


@dataclass(frozen=True)
class Daemon:
    role: Role
    bus: Bus

    async def work(
        self, *jobs: Coroutine[object, object, None], ready: asyncio.Event | None
    ) -> None:
        log().info("ready", role=self.role, member=self.bus.member, group=self.bus.names.group_id)
        if ready:
            ready.set()
        try:
            await together(self.bus.connection.until_refused(), *jobs)
        finally:
            log().info("stopped", role=self.role, member=self.bus.member)


@asynccontextmanager
async def daemon(
    role: Role, server: Servers, membership: Membership, metrics: str | None
) -> AsyncIterator[Daemon]:
    membership.seat().require(role)
    bus = None
    with ExitStack() as stack:
        if metrics:
            from parley.daemon.metrics import serve_metrics

            stack.enter_context(serve_metrics(metrics, lambda: bus))
        async with open_bus(Endpoint.of(server), membership, persist=True) as bus:
            yield Daemon(role, bus)
