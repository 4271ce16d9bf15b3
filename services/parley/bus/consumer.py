"""Works through one durable consumer: at least once, concurrently, in bounded memory.

A handler returns None when it is done with a message, or the seconds after which it wants it
again. A message that fails a check is dropped for good; after any other error it comes back.
A key that is not in the group file gets more time, since it may be the file that is behind.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec

from parley import clock
from parley.bus.connection import Connection
from parley.bus.link import Frame
from parley.bus.names import Consumer, is_id
from parley.bus.stored import Stored
from parley.protocol.errors import CheckFailed
from parley.protocol.limits import MAX_MESSAGE_BYTES
from parley.runtime import counters
from parley.runtime.logs import log, loggable

Handler = Callable[[Stored], Awaitable[float | None]]

ACK_WAIT = 1.5

_BATCH = 64
_PULL_EXPIRES = 1.0
_TICK = 0.25
_DRAIN_TIMEOUT = 5.0
_RETRY_DELAY = 1.0
# Half an hour both ways: an old message is new to a daemon that was away, and retries for other
# causes use up looks.
_WAIT_FOR_A_KEY = 30 * 60_000
_LOOKS_FOR_A_KEY = 16
_DOUBLINGS = 8
_NANOSECONDS = 1_000_000_000


def waits_for_key(stored: Stored, error: CheckFailed) -> bool:
    """Whether the message comes back if its handler raises `error`."""
    return error.code in ("unknown_key", "unknown_ballot_key") and (
        stored.deliveries < _LOOKS_FOR_A_KEY or clock.now() < stored.time + _WAIT_FOR_A_KEY
    )


@dataclass(slots=True)
class _Job:
    reply: str
    size: int
    touched: float
    task: asyncio.Task[None]


class Puller:
    def __init__(
        self, connection: Connection, consumer: Consumer, handle: Handler, limit: int, pause: float
    ) -> None:
        """With a `pause`, look for work only that often, in the background of more urgent work."""
        self._connection, self._consumer, self._handle = connection, consumer, handle
        self._limit, self._pause = limit, pause
        self._loop = asyncio.get_running_loop()
        self._inbox = f"{connection.inbox}.{consumer.stream[-7:]}-{consumer.name[:5]}"
        self._pulls = itertools.count()
        self._open_pull = ""
        self._wanted = 0
        self._pull_again_at = 0.0
        self._jobs: dict[int, _Job] = {}
        self._bytes = 0
        self._acks: list[tuple[str, bytes]] = []
        self._naks: list[tuple[str, float]] = []
        self._wake = asyncio.Event()
        self._draining = False

    async def run(self) -> None:
        """Runs until cancelled, and then finishes what it has begun."""
        await self._connection.subscribe(f"{self._inbox}.*", self._receive)
        next_tick = 0.0
        try:
            while True:
                self._wake.clear()
                if (now := self._loop.time()) >= self._pull_again_at and self._has_room:
                    self._pull(now)
                if now >= next_tick:
                    self._tick(now)
                    next_tick = now + _TICK
                timer = self._loop.call_later(_TICK, self._wake.set)
                await self._wake.wait()
                timer.cancel()
        finally:
            await self._drain()

    @property
    def _has_room(self) -> bool:
        return len(self._jobs) < self._limit and self._bytes < MAX_MESSAGE_BYTES

    def _pull(self, now: float) -> None:
        if self._open_pull and self._wanted and self._connection.is_receiving:
            return  # the last pull is slow, not lost, and another would fetch the same again
        self._wanted, self._open_pull = _BATCH, f"{self._inbox}.{next(self._pulls)}"
        request = {"batch": _BATCH, "max_bytes": MAX_MESSAGE_BYTES}
        request |= {"no_wait": True} if self._pause else {"expires": int(_PULL_EXPIRES * 1e9)}
        self._pull_again_at = now + _PULL_EXPIRES + _TICK  # in case the request is lost
        body = msgspec.json.encode(request)
        if not self._connection.send(self._consumer.pull, body, self._open_pull):
            self._pull_again_at = now

    def _receive(self, frame: Frame) -> None:
        now = self._loop.time()
        if not frame.reply:
            if frame.subject == self._open_pull:
                self._open_pull = ""
                ran_its_course = frame.status == b"408" or self._wanted < _BATCH
                self._pull_again_at = now + (self._pause or (0 if ran_its_course else _TICK))
                self._wake.set()
            return
        self._wanted -= 1
        if self._wanted == 0:
            self._pull_again_at = now
            self._wake.set()
        stored = Stored.delivered(frame)
        if job := self._jobs.get(stored.seq):
            job.reply = frame.reply
        elif not self._draining:
            task = self._loop.create_task(self._work(stored))
            self._jobs[stored.seq] = _Job(frame.reply, len(frame.data), now, task)
            self._bytes += len(frame.data)

    async def _work(self, stored: Stored) -> None:
        verdict, delay = b"+ACK", None
        try:
            if not is_id(stored.id):
                raise CheckFailed("malformed", "its subject holds no decision id")
            delay = await self._handle(stored)
        except CheckFailed as error:
            facts = {"check": error.code, "cause": error.detail, "culprit": error.culprit}
            if waits_for_key(stored, error):
                delay = _RETRY_DELAY * 2 ** min(stored.deliveries - 1, _DOUBLINGS)
                counters.add("retries", stored.kind)
                log().warning("will_retry", kind=stored.kind, id=stored.id, **facts)
            else:
                verdict = b"+TERM"
                counters.add("messages_dropped", error.code)
                log().warning("message_dropped", kind=stored.kind, id=stored.id[:64], **facts)
        except Exception as error:
            delay = _RETRY_DELAY
            counters.add("retries", stored.kind)
            log().error("will_retry", kind=stored.kind, id=stored.id, cause=loggable(error))
        finally:
            was_full = not self._has_room
            job = self._jobs.pop(stored.seq)
            self._bytes -= job.size
            if was_full:
                self._wake.set()
        if delay is None:
            self._acks.append((job.reply, verdict))
        else:
            self._naks.append((job.reply, self._loop.time() + delay))

    def _tick(self, now: float) -> None:
        # In bursts: a steady trickle of delayed naks starves the server's redelivery timer, and
        # an acknowledgement that is lost for being late costs only a repeat.
        acks, naks, self._acks, self._naks = self._acks, self._naks, [], []
        for reply, verdict in acks:
            self._connection.send(reply, verdict)
        for reply, due in naks:
            delay = int(max(due - now, 0.01) * _NANOSECONDS)
            self._connection.send(reply, b'-NAK {"delay":%d}' % delay)
        for job in [job for job in self._jobs.values() if now - job.touched > ACK_WAIT / 2]:
            job.touched = now
            self._connection.send(job.reply, b"+WPI")

    async def _drain(self) -> None:
        self._draining = True
        if tasks := [job.task for job in self._jobs.values()]:
            for unfinished in (await asyncio.wait(tasks, timeout=_DRAIN_TIMEOUT))[1]:
                unfinished.cancel()
        self._tick(self._loop.time())
