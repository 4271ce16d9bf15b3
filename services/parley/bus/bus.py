"""One member's use of its group's streams. Every slot is written once and never changes."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar

import msgspec

from parley.bus import api
from parley.bus.broker_clock import BrokerClock
from parley.bus.connection import PATIENCE, RETRY_PAUSE, Connection
from parley.bus.consumer import Handler, Puller, Stream
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Full, Unreachable
from parley.bus.layout import locate_streams
from parley.bus.names import Names
from parley.bus.stored import Stored, parse_time, signature_headers
from parley.files.membership import Membership
from parley.protocol.decision.slots import SECOND_LOOK
from parley.protocol.group.roster import Role
from parley.protocol.messages.shapes import Kind, Signed

# So that a batch of the largest messages stays under the broker's 64 MiB for a slow reader.
_READ_AHEAD: dict[Kind, int] = {"proposal": 8, "receipt": 8, "audit": 512, "confirm": 512}


Seen = TypeVar("Seen")


class Bounds(NamedTuple):
    first: int
    last: int
    messages: int
    created: str


class Bus:
    def __init__(self, connection: Connection, names: Names, member: str) -> None:
        self.connection, self.names, self.member = connection, names, member
        self.clock = BrokerClock(connection, names)
        self._stamping, self._stamped_at, self._stamp = asyncio.Lock(), 0.0, 0
        self._listeners: dict[Kind, list[Callable[[Stored], None]]] = {}

    def now(self) -> int:
        """By the broker's clock, with no request."""
        return self.clock.now()

    async def store(
        self, kind: Kind, id: str, message: bytes | Signed, member: str | None = None
    ) -> Stored | None:
        """Fill a slot. None if this call did; else what was there, perhaps from an earlier try."""
        if isinstance(message, Signed):
            data, headers = message.body, signature_headers(message)
        else:
            data, headers = message, None
        subject = self.names.slot(kind, id, member)
        give_up = time.monotonic() + PATIENCE
        while True:
            expect = (api.STORE_FAILED, *api.NO_ROOM)
            error = (await api.call(self.connection, subject, data, headers, expect=expect)).error
            if error is None:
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
        """From the stream's leader, since a replica can miss a write that was just acknowledged."""
        subject = self.names.slot(kind, id, member)
        if kind == "ballot" and member == self.member:
            # Only a direct get can be limited to one's own slot.
            get = f"{self.names.api('DIRECT.GET', kind)}.{subject}"
            return Stored.fetched(await self.connection.request(get))
        return await self._get(kind, {"last_by_subj": subject})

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
            if stamp := await self._get("ballot", {"last_by_subj": subject}):
                self.clock.correct(stamp.time, asked_at)
                return stamp.time
            await asyncio.sleep(RETRY_PAUSE)

    async def answered(self, id: str, owners: tuple[str, ...]) -> list[str]:
        """Which of `owners` have something in their ballot slot."""
        query = {"subjects_filter": f"{self.names.slot('ballot', id)}.*"}
        state, _ = await self._info("ballot", query)
        return [name for name in owners if self.names.slot("ballot", id, name) in state.subjects]

    async def bounds(self, kind: Kind) -> Bounds:
        state, created = await self._info(kind, {})
        return Bounds(state.first_seq, state.last_seq, state.messages, created)

    async def read_from(self, kind: Kind, seq: int, count: int) -> list[Stored]:
        """The messages with sequences from `seq` to just before `seq + count`, in order."""
        found: list[Stored | None] = []
        for start in range(seq, seq + count, _READ_AHEAD[kind]):
            window = range(start, min(start + _READ_AHEAD[kind], seq + count))
            found += await asyncio.gather(*(self._read_seq(kind, number) for number in window))
        return [stored for stored in found if stored]

    async def listen(self, kind: Kind, listener: Callable[[Stored], None]) -> Callable[[], None]:
        """Hear of messages as they are stored, at most once. Call the result to stop."""
        is_first = kind not in self._listeners
        listeners = self._listeners.setdefault(kind, [])
        listeners.append(listener)
        if is_first:
            await self.connection.subscribe(
                self.names.announcements(kind),
                lambda frame: _tell(listeners, Stored.fetched(frame)),
            )
        return lambda: listeners.remove(listener)

    async def consume(
        self, kind: Kind, role: Role, handle: Handler, *, limit: int = 64, pause: float = 0
    ) -> None:
        consumer = self.names.consumer(kind, role, self.member)

        async def last_seq() -> int:
            return (await self.bounds(kind)).last

        async def read(seq: int) -> Stored | None:
            if kind != "ballot":
                return await self._read_seq(kind, seq)
            # These have no direct get, and share their stream with the clock's stamps.
            found = await self._get(kind, {"seq": seq})
            return found if found and found.kind == kind else None

        await Puller(self.connection, consumer, Stream(last_seq, read), handle, limit, pause).run()

    async def _read_seq(self, kind: Kind, seq: int) -> Stored | None:
        frame = await self.connection.request(
            self.names.api("DIRECT.GET", kind), b'{"seq":%d}' % seq
        )
        return Stored.fetched(frame) or await self._get(kind, {"seq": seq})

    async def _get(self, kind: Kind, query: dict[str, str | int]) -> Stored | None:
        subject, body = self.names.api("STREAM.MSG.GET", kind), msgspec.json.encode(query)
        found = (await api.call(self.connection, subject, body, expect=(api.NO_MESSAGE,))).message
        if found is None:
            return None
        return Stored(found.subject, found.seq, parse_time(found.time), found.data, found.hdrs)

    async def _info(self, kind: Kind, query: dict[str, str]) -> tuple[api.State, str]:
        subject = self.names.api("STREAM.INFO", kind)
        reply = await api.call(self.connection, subject, msgspec.json.encode(query))
        if reply.state is None:
            raise Unreachable(f"the broker does not describe the {kind} stream")
        return reply.state, reply.created


def _tell(listeners: list[Callable[[Stored], None]], stored: Stored | None) -> None:
    if stored:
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
    await connection.open(persist=persist)
    try:
        if endpoint.creds:
            names = await locate_streams(connection, names.group_id, persist=persist)
        bus = Bus(connection, names, identity.name)
        await bus.clock.start(persist=persist)
        membership.broker_clock = bus.now
        following = asyncio.create_task(bus.clock.follow())
        try:
            yield bus
        finally:
            following.cancel()
    finally:
        await connection.close()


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
