"""Works through one durable consumer: at least once, concurrently, in bounded memory.

A handler returns None when it is done with a message, or the seconds after which it wants it
again. A message that fails a check is dropped for good; after any other error it comes back.
A key that is not in the group file gets more time, since it may be the file that is behind.

A pull request is kept open. That is as quick as push delivery, bounds memory under a flood, and
needs no delivery subject shared between accounts.

Work that takes a place in a lane (see `runtime.lanes`) makes room here for more. A consumer
delivers the oldest first, so while it is behind, the newest messages are also read from the stream.
Live decisions then need not wait for a backlog, and a handler may see a message twice.
"""

import asyncio
import itertools
import math
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from parley import clock
from parley.bus.connection import Connection
from parley.bus.errors import BusError, Full
from parley.bus.link import Frame
from parley.bus.names import Consumer, is_id
from parley.bus.pulls import BATCH, EXPIRES, RENEW_AFTER, PullRequests
from parley.bus.quotas import UNREADABLE
from parley.bus.stored import Stored
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion, UnknownKey
from parley.protocol.limits import MAX_MESSAGE_BYTES
from parley.runtime import counters
from parley.runtime.database import NotSaved
from parley.runtime.lanes import LaneFull, Lanes, Place, cost, pace, take_turn
from parley.runtime.logs import log, loggable
from parley.runtime.recent import Recent
from parley.runtime.tasks import until_next

Handler = Callable[[Stored], Awaitable[float | None]]
Writer = Callable[[Stored], str | None]  # the member to whom a message's slot belongs

ACK_WAIT = 1.5

_TICK = 0.25
_DRAIN_TIMEOUT = 5.0
_RETRY_DELAY = 1.0
# Retry an unknown key until the message is both 30 minutes old and delivered 16 times. An old
# message is new to a daemon that was away, and retries for other causes use up deliveries.
_WAIT_FOR_A_KEY = 30 * 60_000
_LOOKS_FOR_A_KEY = 16
_DOUBLINGS = 8
_NANOSECONDS = 1_000_000_000
_NEWEST = 256  # how far back from the stream's end messages are read ahead of the consumer
_WINDOW = 5  # so many of the largest messages stay under the broker's limit for a slow reader
_MOST_QUEUED = 2_000  # each must be kept from redelivery; any more go back to the broker
_KEPT_BYTES = 4_096  # a larger message is read again after its wait
_CROWDED_DELAY = (1.0, 10.0)


def backoff(tries: int) -> float:
    """The seconds to wait after so many tries."""
    return _RETRY_DELAY * 2.0 ** min(tries - 1, _DOUBLINGS)


class Stream(NamedTuple):
    """The consumer's stream, read directly."""

    last_seq: Callable[[], Awaitable[int]]
    read: Callable[[int], Awaitable[Stored | None]]


@dataclass(slots=True)
class _Job:
    stored: Stored
    reply: str  # empty for a message that the consumer has yet to deliver
    touched: float
    task: asyncio.Task[None] = field(init=False)


class ConsumerLoop:
    """Pulls a consumer's messages, runs a handler for each, and tells the broker the result."""

    def __init__(
        self,
        connection: Connection,
        consumer: Consumer,
        stream: Stream,
        handle: Handler,
        limit: int,
        pause: float,
        writer: Writer = lambda stored: None,
    ) -> None:
        """With a `pause`, look for work only that often, in the background of more urgent work."""
        self._connection, self._consumer, self._stream = connection, consumer, stream
        self._handle, self._limit, self._pause, self._writer = handle, limit, pause, writer
        self._loop = asyncio.get_running_loop()
        self._inbox = f"{connection.inbox}.{consumer.stream[-7:]}-{consumer.name[:5]}"
        self._pulls = PullRequests(consumer, wait=not pause, batch=max(BATCH, limit // 2))
        self._numbers = itertools.count()
        self._open_pull = ""
        self._asked = self._wanted = 0
        self._pull_again_at = 0.0
        self._jobs: dict[int, _Job] = {}
        self._lanes: Lanes = {}
        self._outside_lanes: dict[int, int] = {}  # the size of each job that takes room here
        self._bytes = 0
        self._queued: set[int] = set()
        self._delivered = 0  # the highest sequence
        self._pending = 0  # messages yet to be delivered, as the broker last said
        self._behind_since = math.inf
        self._read_ahead_again_at: Recent[float] = Recent(16 * _NEWEST)
        self._done_ahead: Recent[tuple[int, bytes]] = Recent(16 * _NEWEST)  # time and verdict
        self._acks: list[tuple[str, bytes]] = []
        self._naks: list[tuple[str, float, bytes]] = []
        self._wake = asyncio.Event()
        self._draining = False

    async def run(self) -> None:
        """Runs until cancelled, and then finishes what it has begun."""
        await self._connection.subscribe(f"{self._inbox}.*", self._receive)
        with counters.gauge("backlog", lambda: self._pending + len(self._queued)):
            await self._keep_pulling()

    async def _keep_pulling(self) -> None:
        next_tick = 0.0
        ahead: asyncio.Task[None] | None = None
        try:
            while True:
                self._wake.clear()
                if (now := self._loop.time()) >= self._pull_again_at and self._has_room:
                    self._pull(now)
                if now >= next_tick:
                    self._tick(now)
                    next_tick = now - now % _TICK + _TICK
                if self._is_behind and (ahead is None or ahead.done()):
                    ahead = self._loop.create_task(self._read_ahead())
                timer = self._loop.call_later(until_next(_TICK), self._wake.set)
                await self._wake.wait()
                timer.cancel()
        finally:
            if ahead:
                ahead.cancel()
            await self._drain()

    @property
    def _has_room(self) -> bool:
        """A quarter of the limit is kept for reading ahead."""
        return len(self._outside_lanes) < self._limit * 3 / 4 and self._bytes < MAX_MESSAGE_BYTES

    @property
    def _is_behind(self) -> bool:
        return not self._pause and self._loop.time() - self._behind_since > _TICK / 2

    def _pull(self, now: float) -> None:
        if self._open_pull and self._wanted and self._connection.is_receiving:
            return  # the last pull is slow, not lost, and another would fetch the same again
        if self._pulls.refusal.cause:
            self._connection.troubles["the broker refuses this member's pulls"] = now
        self._asked, body = self._pulls.next()
        self._wanted, self._open_pull = self._asked, f"{self._inbox}.{next(self._numbers)}"
        # A request that does not wait is answered at once, unless it is lost.
        self._pull_again_at = now + (EXPIRES + _TICK if self._pause else RENEW_AFTER)
        if self._connection.send(self._consumer.pull, body, self._open_pull):
            self._pulls.sent()
        else:
            self._pull_again_at = now

    def _receive(self, frame: Frame) -> None:
        now = self._loop.time()
        if not frame.reply:
            self._pull_ended(frame, now)
            return
        self._pulls.served()
        self._wanted -= 1
        if self._wanted == 0:
            self._pull_again_at = now
            self._wake.set()
        stored = Stored.delivered(frame)
        self._delivered = max(self._delivered, stored.seq) if stored.deliveries > 1 else stored.seq
        if job := self._jobs.get(stored.seq):
            job.reply = frame.reply
        elif (done := self._done_ahead.pop(str(stored.seq))) and done[0] == stored.time:
            self._acks.append((frame.reply, done[1]))
        elif not self._draining:
            self._begin(stored, frame.reply)
        self._pending = stored.pending
        is_level = not stored.pending and stored.deliveries == 1 and self._has_room
        self._behind_since = math.inf if is_level else min(self._behind_since, now)

    def _pull_ended(self, frame: Frame, now: float) -> None:
        if frame.subject == self._open_pull:
            self._open_pull = ""
            at_once = self._pulls.ended(frame, empty=self._wanted == self._asked)
            self._pull_again_at = now + (self._pause or (0 if at_once else EXPIRES / 2))
            self._wake.set()
        elif frame.status == b"408":  # it was renewed, and has now expired
            self._pulls.served()
        else:
            return
        if frame.status in (b"404", b"408"):
            self._pending = 0  # other workers may have taken the rest
        if frame.status == b"408":
            self._behind_since = math.inf

    async def _read_ahead(self) -> None:
        """Begin the newest messages, newest first, until the consumer has caught up."""
        while self._is_behind:
            with suppress(BusError):  # the pulls report what is wrong with the broker
                if window := self._newest_unread(await self._stream.last_seq()):
                    await self._begin_ahead(window)
                    continue
            await asyncio.sleep(_TICK / 2)

    def _newest_unread(self, last: int) -> list[int]:
        ahead = [seq for seq in self._outside_lanes if not self._jobs[seq].reply]
        room, now = min(_WINDOW, self._limit // 4 - len(ahead)), self._loop.time()
        unread = (
            seq
            for seq in range(last, max(last - _NEWEST, self._delivered), -1)
            if seq not in self._jobs and (self._read_ahead_again_at.get(str(seq)) or 0) <= now
        )
        return list(itertools.islice(unread, max(room, 0)))

    async def _begin_ahead(self, window: list[int]) -> None:
        found = await asyncio.gather(*map(self._stream.read, window))
        for seq, stored in zip(window, found, strict=True):
            self._read_ahead_again_at.put(str(seq), math.inf)
            if stored and seq > self._delivered and seq not in self._jobs:
                self._begin(stored, "")

    def _begin(self, stored: Stored, reply: str) -> None:
        is_young = clock.now() < stored.time + _WAIT_FOR_A_KEY
        stored = stored._replace(waits_for_key=is_young or stored.deliveries < _LOOKS_FOR_A_KEY)
        job = self._jobs[stored.seq] = _Job(stored, reply, self._loop.time())
        job.task = self._loop.create_task(self._work(job))
        self._outside_lanes[stored.seq] = len(stored.data)
        self._bytes += len(stored.data)

    def _make_room(self, seq: int) -> None:
        was_full = not self._has_room
        self._bytes -= self._outside_lanes.pop(seq, 0)
        if was_full:
            self._wake.set()

    async def _work(self, job: _Job) -> None:
        stored, verdict, delay = job.stored._replace(data=b""), b"+ACK", None
        reconnects, remark = self._connection.reconnects, b""
        try:
            if not is_id(stored.id):
                raise CheckFailed(
                    "malformed", "its subject holds no decision id", self._writer(stored)
                )
            delay = await self._handle_in_turn(job)
        except CheckFailed as error:
            facts = {"check": error.code, "cause": error.detail, "culprit": error.culprit}
            if isinstance(error, UnknownKey) and stored.waits_for_key:
                delay, remark = backoff(stored.deliveries), UNREADABLE
                counters.add("retries", stored.kind)
                log().warning("will_retry", kind=stored.kind, id=stored.id, **facts)
            elif reconnects == self._connection.reconnects:
                verdict = b"+TERM"
                counters.add("messages_dropped", error.code)
                log().warning("message_dropped", kind=stored.kind, id=stored.id[:64], **facts)
        except Exception as error:
            if isinstance(error, Full | NotSaved):
                self._connection.troubles["what it writes cannot be stored"] = self._loop.time()
            delay = backoff(1)
            if isinstance(error, NewerVersion):
                delay = backoff(stored.deliveries)
                remark = UNREADABLE
            counters.add("retries", stored.kind)
            log().error("will_retry", kind=stored.kind, id=stored.id, cause=loggable(error))
        finally:
            del self._jobs[stored.seq]
            self._make_room(stored.seq)
            job.stored = stored
        if delay is None and reconnects != self._connection.reconnects:
            delay = _TICK  # a restored broker may have given its sequence to another message
        if job.reply and delay is None:
            self._acks.append((job.reply, verdict))
        elif delay is None:
            self._done_ahead.put(str(stored.seq), (stored.time, verdict))
        elif job.reply:
            self._naks.append((job.reply, self._loop.time() + delay, remark))
        else:
            self._read_ahead_again_at.put(str(stored.seq), self._loop.time() + delay)

    async def _handle_in_turn(self, job: _Job) -> float | None:
        seq, full = job.stored.seq, None
        place = Place(self._lanes, job.stored.id, lambda: self._make_room(seq))
        with place.kept():
            while True:
                try:
                    if full is None:
                        await take_turn(cost(size=len(job.stored.data)))
                    return await self._handle(job.stored)
                except LaneFull as error:
                    full = error.key
                if len(self._queued) >= _MOST_QUEUED:
                    return random.uniform(*_CROWDED_DELAY)
                if is_dropped := len(job.stored.data) > _KEPT_BYTES:
                    job.stored = job.stored._replace(data=b"")
                self._make_room(seq)
                self._queued.add(seq)
                try:
                    await place.wait(full)
                finally:
                    self._queued.remove(seq)
                if is_dropped and not await self._read_again(job):
                    return _RETRY_DELAY

    async def _read_again(self, job: _Job) -> bool:
        """False if the stream has been restored, and no longer holds that message."""
        found = await self._stream.read(job.stored.seq)
        if found is None or (found.subject, found.time) != (job.stored.subject, job.stored.time):
            return False
        job.stored = job.stored._replace(data=found.data)
        await pace(cost(size=len(found.data)))
        return True

    def _tick(self, now: float) -> None:
        # Send acks and naks in bursts: a steady trickle of delayed naks starves the server's
        # redelivery timer, and an acknowledgement that is lost for being late costs only a repeat.
        acks, naks, self._acks, self._naks = self._acks, self._naks, [], []
        for reply, verdict in acks:
            self._connection.send(reply, verdict)
        for reply, due, remark in naks:
            delay = int(max(due - now, 0.01) * _NANOSECONDS)
            self._connection.send(reply, b'-NAK {"delay":%d%b}' % (delay, remark))
        for job in self._jobs.values():
            if job.reply and now - job.touched > ACK_WAIT / 2:
                job.touched = now
                self._connection.send(job.reply, b"+WPI")

    async def _drain(self) -> None:
        self._draining = True
        for seq in self._queued:
            self._jobs[seq].task.cancel()
        if tasks := [job.task for job in self._jobs.values()]:
            for unfinished in (await asyncio.wait(tasks, timeout=_DRAIN_TIMEOUT))[1]:
                unfinished.cancel()
        self._tick(self._loop.time())
