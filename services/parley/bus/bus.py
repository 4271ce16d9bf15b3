"""One member's use of its group's streams. Every slot is written once and never changes."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import msgspec

from parley.bus import api
from parley.bus.archived import SHARED, Archived
from parley.bus.broker_clock import BrokerClock
from parley.bus.changes import ChangeStream, HostedMembership
from parley.bus.connection import PATIENCE, RETRY_PAUSE, Connection
from parley.bus.consumer import ConsumerLoop, Handler, Stream, Writer
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Full, NoStream, Refused, Unreachable
from parley.bus.layout import locate_streams
from parley.bus.link import Frame
from parley.bus.names import Names
from parley.bus.quotas import wait_out_pause
from parley.bus.stored import Stored, parse_time, signature_headers
from parley.files.membership import Membership
from parley.protocol.decision.slots import SECOND_LOOK
from parley.protocol.group.roster import Role
from parley.protocol.messages.shapes import Kind, Signed
from parley.runtime.logs import log
from parley.runtime.tasks import all_of, started

# Read only so many at once, so that the largest stay under the broker's 64 MiB for a slow reader.
_AT_ONCE: dict[Kind, int] = {"proposal": 8, "receipt": 8, "audit": 512, "confirm": 512}

Seen = TypeVar("Seen")


class Bounds(NamedTuple):
    first: int
    last: int
    messages: int

    @property
    def has_no_gaps(self) -> bool:
        return self.messages == self.last + 1 - self.first


class Bus:
    """Reads and writes slots, reads streams by sequence, and runs this member's consumers."""

    def __init__(self, connection: Connection, names: Names, member: str) -> None:
        self.connection, self.names, self.member = connection, names, member
        self.clock = BrokerClock(connection, names)
        read_record = partial(self.read_live, "audit")
        self.archived = Archived(connection, names, member, self.clock, read_record)
        self._stamping, self._stamped_at, self._stamp = asyncio.Lock(), 0.0, 0
        self._listeners: dict[Kind, list[Callable[[Stored], None]]] = {}
        self.changes: ChangeStream | None = None  # in a hosted group

    async def keep_up(self) -> None:
        """Before judging by the group file. It asks the broker only after news or an absence."""
        if self.changes:
            await self.changes.keep_up()

    async def store(
        self,
        kind: Kind,
        id: str,
        message: bytes | Signed,
        member: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> Stored | None:
        """Fill a slot. None if this call did; else what was there, perhaps from an earlier try."""
        if isinstance(message, Signed):
            data, headers = message.body, signature_headers(message)
        else:
            data = message
        subject = self.names.slot(kind, id, member)
        if archived := await self.archived.read(kind, id, member):
            return archived
        give_up = time.monotonic() + PATIENCE
        while True:
            expect = (api.STORE_FAILED, *api.NO_ROOM)
            try:
                reply = await api.call(self.connection, subject, data, headers, expect=expect)
            except Refused:
                if await wait_out_pause(self.connection, self.names, self.member, give_up):
                    continue
                raise
            if (error := reply.error) is None:
                return None
            if earlier := await self.read(kind, id, member):
                return earlier
            # A write that the cluster has not yet committed takes the slot, but cannot be read.
            if "per subject" not in error.description:
                raise Full(f"the broker has no room for the {kind}: {error.description}")
            if time.monotonic() > give_up:
                raise Unreachable(f"the {kind}'s slot is taken, but the broker cannot read it")
            await asyncio.sleep(RETRY_PAUSE / 10)

    async def read(self, kind: Kind, id: str, member: str | None = None) -> Stored | None:
        """The archive is asked last, so a message that is on its way there cannot be missed."""
        live = await self.read_live(kind, id, member)
        return await self.archived.read(kind, id, member) or live

    async def read_live(self, kind: Kind, id: str, member: str | None = None) -> Stored | None:
        """From the stream's leader, since a replica can miss a write that was just acknowledged."""
        subject = self.names.slot(kind, id, member)
        if kind == "ballot" and member == self.member:
            # Only a direct get can be limited to one's own slot.
            get = f"{self.names.api('DIRECT.GET', kind)}.{subject}"
            return Stored.fetched(await self.connection.request(get))
        return await self.get(kind, {"last_by_subj": subject})

    async def read_next(self, kind: Kind, id: str, seq: int) -> Stored | None:
        """From the leader: the first of any member's slots for this id that is past `seq`."""
        subjects = f"{self.names.slot(kind, id)}.*"
        return await self.get(kind, {"seq": seq + 1, "next_by_subj": subjects})

    async def stamp(self) -> int:
        """Stamp a message in the ballot stream: every ballot with an earlier time is now stored.

        Callers that wait together share the next stamp.
        """
        asked_at = time.monotonic()
        async with self._stamping:
            if self._stamped_at <= asked_at:
                self._stamped_at, self._stamp = time.monotonic(), await self._new_stamp()
            return self._stamp

    async def _new_stamp(self) -> int:
        while True:
            subject, asked_at = self.names.clock(os.urandom(16).hex()), time.monotonic()
            await api.call(self.connection, subject, expect=(api.STORE_FAILED,))
            if stamp := await self.get("ballot", {"last_by_subj": subject}):
                self.clock.correct(stamp.time, asked_at)
                return stamp.time
            await asyncio.sleep(RETRY_PAUSE)

    async def answered(self, id: str, owners: tuple[str, ...]) -> list[str]:
        """Which of `owners` have something in their ballot slot."""
        slots = (await self._state("ballot", f"{self.names.slot('ballot', id)}.*")).subjects
        return [name for name in owners if self.names.slot("ballot", id, name) in slots]

    async def holds(self, kind: Kind, id: str) -> bool:
        """Whether the stream has this slot filled, without fetching what may be megabytes."""
        return bool((await self._state(kind, self.names.slot(kind, id))).subjects)

    async def ids(self, kind: Kind) -> set[str]:
        """Of every filled slot. The broker lists them in pages of up to 100,000."""
        slots: list[str] = []
        while True:
            state = await self._state(kind, self.names.slots(kind), offset=len(slots))
            slots += state.subjects
            if not state.subjects or len(slots) >= state.messages:
                return {slot.rpartition(".")[2] for slot in slots}

    async def bounds(self, kind: Kind) -> Bounds:
        """Of the stream and its archive together, as `read_seq` sees them."""
        state = await self._state(kind)
        if kind in SHARED and await self.archived.retention():
            return Bounds(1, state.last_seq, state.last_seq)
        return Bounds(state.first_seq, state.last_seq, state.messages)

    async def read_from(self, kind: Kind, seq: int, count: int) -> list[Stored]:
        """The messages with sequences from `seq` to just before `seq + count`, in order."""
        found: list[Stored | None] = []
        for start in range(seq, seq + count, _AT_ONCE[kind]):
            window = range(start, min(start + _AT_ONCE[kind], seq + count))
            found += await asyncio.gather(*(self.read_seq(kind, number) for number in window))
        return [stored for stored in found if stored]

    async def listen(self, kind: Kind, listener: Callable[[Stored], None]) -> Callable[[], None]:
        """Hear of messages as they are stored, at most once. Call the result to stop."""
        is_first = kind not in self._listeners
        listeners = self._listeners.setdefault(kind, [])
        listeners.append(listener)
        if is_first:
            await self.connection.subscribe(
                self.names.announcements(kind), partial(_tell, listeners)
            )
        return lambda: listeners.remove(listener)

    async def consume(
        self,
        kind: Kind,
        role: Role,
        handle: Handler,
        *,
        limit: int = 64,
        pause: float = 0,
        writer: Writer = lambda stored: None,
    ) -> None:
        consumer = self.names.consumer(kind, role, self.member)

        async def last_seq() -> int:
            return (await self.bounds(kind)).last

        async def handle_in_step(stored: Stored) -> float | None:
            reconnects = self.connection.reconnects
            await self.keep_up()
            if await self.archived.is_spent(stored, role):
                return None
            # A handler takes its message to be from this connection, not from before a restore.
            return await handle(stored) if reconnects == self.connection.reconnects else RETRY_PAUSE

        stream = Stream(last_seq, partial(self.read_seq, kind))
        await ConsumerLoop(
            self.connection, consumer, stream, handle_in_step, limit, pause, writer
        ).run()

    async def read_seq(self, kind: Kind, seq: int) -> Stored | None:
        """From any replica, which is faster, and after a miss from the leader."""
        if kind != "ballot":  # ballots have no direct get by sequence
            get = self.names.api("DIRECT.GET", kind)
            if found := Stored.fetched(await self.connection.request(get, b'{"seq":%d}' % seq)):
                return found
        found = await self.get(kind, {"seq": seq}) or await self.archived.read_seq(kind, seq)
        return None if found and found.kind != kind else found  # a stamp is not a ballot

    async def get(self, kind: Kind, query: dict[str, str | int]) -> Stored | None:
        subject, body = self.names.api("STREAM.MSG.GET", kind), msgspec.json.encode(query)
        found = (await api.call(self.connection, subject, body, expect=(api.NO_MESSAGE,))).message
        if found is None:
            return None
        return Stored(found.subject, found.seq, parse_time(found.time), found.data, found.hdrs)

    async def _state(self, kind: Kind, subjects: str = "", offset: int = 0) -> api.State:
        query = msgspec.json.encode({"subjects_filter": subjects, "offset": offset})
        reply = await api.call(self.connection, self.names.api("STREAM.INFO", kind), query)
        if reply.state is None:
            raise Unreachable(f"the broker does not describe the {kind} stream")
        return reply.state


def _tell(listeners: list[Callable[[Stored], None]], frame: Frame) -> None:
    if stored := Stored.fetched(frame):
        for listener in listeners:
            listener(stored)


@asynccontextmanager
async def open_bus(
    endpoint: Endpoint, membership: Membership, *, persist: bool = False
) -> AsyncIterator[Bus]:
    """With `persist`, as for a daemon, wait for a broker that is not there yet."""
    identity = membership.identity()
    names = Names(identity.group.id)
    connection = Connection(endpoint, membership.logins, names.inbox(identity.name))
    try:
        reach = partial(_reach_streams, connection, names, membership, persist)
        bus = await connection.open_for(reach, persist=persist)
        membership.broker_clock = bus.clock.now
        await bus.keep_up()
        async with started(each.follow() for each in (bus.clock, bus.changes) if each):
            yield bus
    finally:
        await connection.close()


async def _reach_streams(
    connection: Connection, names: Names, membership: Membership, persist: bool
) -> Bus:
    """Find the streams. Then read the broker's clock and look for changes, in one round trip."""
    while True:
        try:
            if connection.endpoint.creds or connection.endpoint.domain:
                names = await locate_streams(connection, names.group_id)
            bus = Bus(connection, names, membership.identity().name)
            if isinstance(membership, HostedMembership):
                folder, key = membership.folder, membership.key
                bus.changes = ChangeStream(connection, folder, key, membership.look_again)
                await bus.changes.listen()
            await all_of([bus.clock.check(), bus.keep_up()])
            return bus
        except (Unreachable, NoStream) as error:
            if persist:
                log().warning("waiting_for_broker", cause=str(error))
            elif isinstance(error, NoStream):
                return bus  # the caller may be here to find out what the broker has lost
            else:
                raise
        await asyncio.sleep(1)


async def look_twice(
    look: Callable[[], Awaitable[Seen]],
    suffices: Callable[[Seen], bool],
    pause: float = SECOND_LOOK,
) -> Seen:
    """For what should be there, outside a decision's own steps. See `SECOND_LOOK`."""
    if suffices(seen := await look()):
        return seen
    await asyncio.sleep(pause)
    return await look()
