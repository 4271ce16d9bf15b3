"""The life of a daemon: connect, say `ready`, work until cancelled or refused, drain."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib import import_module

from parley.bus.bus import Bus, open_bus
from parley.bus.endpoint import Endpoint, Servers
from parley.daemon.changes import Tell, tell_log, tell_of_offers
from parley.files.membership import Membership
from parley.protocol.group.roster import Role
from parley.runtime.logs import log
from parley.runtime.tasks import together

_LOOK_EVERY = 0.1


@dataclass(frozen=True)
class Daemon:
    """A member that is connected, and ready to run its role's jobs."""

    role: Role
    bus: Bus
    membership: Membership

    async def work(
        self,
        *jobs: Coroutine[object, object, None],
        ready: asyncio.Event | None,
        tell: Tell = tell_log,
    ) -> None:
        if self.bus.changes:
            jobs = (*jobs, tell_of_offers(self.bus.changes, self.bus.member, tell))
        log().info("ready", role=self.role, member=self.bus.member, group=self.bus.names.group_id)
        if ready:
            ready.set()
        try:
            await together(self.bus.connection.until_refused(), self._once_joined(jobs))
        finally:
            for job in jobs:
                job.close()  # in case it never began
            log().info("stopped", role=self.role, member=self.bus.member)

    async def _once_joined(self, jobs: tuple[Coroutine[object, object, None], ...]) -> None:
        """Wait until the member has joined, or a coordinator would take its predecessor's work."""
        if not self._has_joined():
            log().info("waiting_to_join", since=str(self.membership.identity().member.since))
        while not self._has_joined():
            await asyncio.sleep(_LOOK_EVERY)
        await together(*jobs)

    def _has_joined(self) -> bool:
        return self.membership.identity().member.in_force(self.membership.now())


@asynccontextmanager
async def daemon(
    role: Role, server: Servers, membership: Membership, metrics: str | None
) -> AsyncIterator[Daemon]:
    membership.identity().require(role)
    if membership.identity().roster.mode.circuit:
        import_module("parley.protocol.garbling.shares")  # or the first decision waits for NumPy
    bus = None
    with ExitStack() as stack:
        if metrics:
            from parley.daemon.health import streams_for
            from parley.daemon.metrics import serve_metrics

            stack.enter_context(
                serve_metrics(metrics, lambda: bus, lambda: streams_for(membership.identity()))
            )
        async with open_bus(Endpoint.of(server), membership, persist=True) as bus:
            yield Daemon(role, bus, membership)
