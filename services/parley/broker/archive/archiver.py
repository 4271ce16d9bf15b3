"""Runs an archive beside a broker: readies the streams, serves reads, and sweeps now and then."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path

from parley.broker.archive.serving import serve
from parley.broker.archive.store import FORMAT, Store
from parley.broker.archive.streams import configure, describe
from parley.broker.archive.sweep import Sweep
from parley.broker.archive.unlocking import MOVED, finish_unlocking, unlock
from parley.bus.archived import Retention
from parley.bus.broker_clock import TRUSTED_FOR
from parley.bus.bus import Bus
from parley.bus.connection import Connection
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Unreachable
from parley.bus.names import Names, jetstream_api, kinds_of
from parley.files.disk import make_folder
from parley.files.locks import try_lock
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.roster import Group
from parley.runtime.logs import Complaint, log
from parley.runtime.tasks import together

NOTICE = TRUSTED_FOR + 1  # seconds until every member has read a change of the retention
KEEP_PARCELS = 600.0
PAUSE_FILE = "pause.lock"  # nothing is moved while a backup has it locked

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 60.0


@dataclass(frozen=True)
class Archiving:
    folder: Path
    keep: float | None = None  # in seconds. Without it, what is archived is served, and no more


class Archiver:
    def __init__(self, bus: Bus, archiving: Archiving, stack: ExitStack) -> None:
        self._bus, self._folder, self._keep = bus, archiving.folder, archiving.keep
        self._stack, self._is_locked = stack, False
        self._store: Store | None = None
        self._retention: Retention | None = None  # by which to sweep

    async def recover(self) -> None:
        """Call before the streams are provisioned."""
        if self._keep or self._folder.exists():
            self._lock_folder()
            await finish_unlocking(self._bus, self._folder)

    async def prepare(self, group: Group) -> None:
        """Call once the streams are provisioned, and again when the group has changed."""
        told = Retention.of((await describe(self._bus, "proposal")).config)
        if self._store is None and (told or self._keep):
            self._store = self._open(told)
            await serve(self._bus.connection, self._bus.names, self._store)
        if self._store and self._keep:
            for kind in set(MOVED).intersection(kinds_of(group)):
                await unlock(self._bus, kind, self._folder)
            ballots = min(self._keep, KEEP_PARCELS) if group.is_ever_blind else self._keep
            self._retention = Retention(self._store.id, 0, *map(_millis, (self._keep, ballots)))
            await self._tell_members(self._retention)

    async def run(self, group: Callable[[], Group]) -> None:
        """Until cancelled."""
        connection, stalled = self._bus.connection, Complaint("error", "archiving_stalled")
        while not (self._store and self._retention):
            await asyncio.sleep(_LONGEST_PAUSE)  # there is only the serving to do
        sweep, swept_under = None, None
        while True:
            retention, reconnects = self._retention, connection.reconnects
            try:
                with connection.pinned(reconnects):
                    await self._wait_for_members(await self._tell_members(retention))
                    if sweep is None or swept_under != (retention, reconnects):
                        sweep = Sweep(self._bus, self._store, retention)
                        swept_under = (retention, reconnects)
                    if moved := await self._unless_paused(sweep, group()):
                        log().info("archived", decisions=moved)
                stalled.cause = ""
            except ParleyError as error:
                sweep = None  # it may have passed messages that it did not move
                if not isinstance(error, Unreachable):
                    stalled.tell(error)
                await asyncio.sleep(1)
            pause = retention.keep_ballots / 1000 / 4
            await asyncio.sleep(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE))

    async def _unless_paused(self, sweep: Sweep, group: Group) -> int:
        with (self._folder / PAUSE_FILE).open("rb") as lock:
            return await sweep.run(group) if try_lock(lock.fileno()) else 0

    async def _tell_members(self, wanted: Retention) -> Retention:
        """Members go by the shortest times ever used, since what has left does not come back."""
        await self._bus.clock.check()
        config = (await describe(self._bus, "proposal")).config
        if told := Retention.of(config):
            keep, ballots = min(told.keep, wanted.keep), min(told.keep_ballots, wanted.keep_ballots)
            if (keep, ballots) == (told.keep, told.keep_ballots):
                return told
            wanted = wanted._replace(keep=keep, keep_ballots=ballots)
        told = wanted._replace(since=self._bus.clock.now())
        await configure(self._bus, "proposal", config | {"metadata": told.metadata()})
        return told

    async def _wait_for_members(self, told: Retention) -> None:
        await asyncio.sleep(min(NOTICE, NOTICE - (self._bus.clock.now() - told.since) / 1000))

    def _open(self, told: Retention | None) -> Store:
        """With another archive than the one that was filled, old decisions would seem lost."""
        path = self._folder / FORMAT.file_name
        if told is None or path.exists():
            store = self._stack.enter_context(
                closing(Store(self._folder, self._bus.names.group_id))
            )
            if told is None or told.archive == store.id:
                return store
        raise InputError(
            f"this group's old decisions were moved to an archive, and {path} is not that one;"
            " give its folder with --archive"
        )

    def _lock_folder(self) -> None:
        if self._is_locked:
            return
        try:
            make_folder(self._folder)
            (self._folder / PAUSE_FILE).touch()
            lock = self._stack.enter_context((self._folder / "archive.lock").open("w"))
            self._is_locked = try_lock(lock.fileno())
        except OSError as error:
            raise InputError(f"cannot use {self._folder}: {error.strerror}") from None
        if not self._is_locked:
            raise InputError(f"another process is using the archive in {self._folder}")


@asynccontextmanager
async def open_archiver(
    endpoint: Endpoint,
    admin_login: str,
    group_id: str,
    archiving: Archiving,
    *,
    persist: bool = False,
) -> AsyncIterator[Archiver]:
    connection = Connection(endpoint, lambda: [admin_login], "_INBOX")
    await connection.open(persist=persist)
    try:
        with ExitStack() as stack:
            names = Names(group_id, jetstream_api(connection.endpoint.domain))
            yield Archiver(Bus(connection, names, ""), archiving, stack)
    finally:
        await connection.close()


async def run_archive(
    endpoint: Endpoint,
    admin_login: str,
    group: Callable[[], Group],
    archiving: Archiving,
    ready: asyncio.Event | None = None,
) -> None:
    """Beside servers that someone else runs, until cancelled."""
    async with open_archiver(
        endpoint, admin_login, group().id, archiving, persist=True
    ) as archiver:
        while True:
            try:
                await archiver.recover()
                await archiver.prepare(group())
                break
            except Unreachable as error:
                log().warning("waiting_for_broker", cause=str(error))
                await asyncio.sleep(1)
        log().info("ready", role="archive")
        if ready:
            ready.set()
        await together(archiver.run(group), _prepare_if_blind(archiver, group))


async def _prepare_if_blind(archiver: Archiver, group: Callable[[], Group]) -> None:
    """A group that turns blind gains a stream, and parcels to delete."""
    failure = Complaint("error", "archiving_stalled")
    while True:
        await asyncio.sleep(_LONGEST_PAUSE)
        try:
            if group().is_ever_blind:
                await archiver.recover()
                await archiver.prepare(group())
        except ParleyError as error:
            failure.tell(error)


def _millis(seconds: float) -> int:
    return max(1, round(1000 * seconds))
