"""Hands events to a program or a webhook: at least once, and never stuck on one.

The watcher fills the outbox at its own pace, and the sender empties it.
"""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

from parley import clock
from parley.client.events.outbox import Outbox, Waiting
from parley.client.events.watcher import Watcher
from parley.client.events.webhook import Failure, Send, Webhook
from parley.protocol.errors import InputError
from parley.runtime import counters
from parley.runtime.logs import log
from parley.runtime.programs import Program
from parley.runtime.tasks import cancel_all, is_set_within

GIVE_UP_AFTER = 3 * 86400.0
_REQUESTS_AT_ONCE = 16
_TRIES_WHEN_ONCE = 5
_POLL = 1.0
_FIRST_PAUSE = 500  # milliseconds, as are the next two
_USUAL_PAUSE = 60_000
_LONGEST_PAUSE = 3_600_000


class Limits(NamedTuple):
    """When an event is set aside, and how long one try may take."""

    attempts: int | None
    give_up_after: float
    timeout: float | None


async def deliver(
    watcher: Watcher, outbox: Outbox, receiver: Program | Webhook, limits: Limits, follow: bool
) -> bool:
    """False if an event was set aside, or left for the next run."""
    if limits.timeout is not None and limits.timeout <= 0:
        raise InputError("the timeout must be above zero")
    async with _opened(receiver, limits.timeout) as (send, at_once):
        sender = _Sender(outbox, send, at_once, limits, follow)

        async def fill() -> None:
            async with aclosing(watcher.events(follow)) as events:
                async for event in events:
                    outbox.put(event)
                    sender.wake.set()
            sender.is_complete = True
            sender.wake.set()

        async def send_all(has_leftovers: bool) -> None:
            if has_leftovers:
                await watcher.caught_up.wait()  # they may have been refuted since
                outbox.make_all_due()
            await sender.run()

        jobs = fill(), send_all(outbox.count_waiting() > 0)
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            with (
                counters.gauge("events_waiting", outbox.count_waiting),
                counters.gauge("events_set_aside", outbox.count_set_aside),
                counters.gauge("event_wait_seconds", outbox.longest_wait),
            ):
                await asyncio.gather(*tasks)
        finally:
            await cancel_all(tasks)
    return sender.gave_up == outbox.count_waiting() == 0


@asynccontextmanager
async def _opened(
    receiver: Program | Webhook, timeout: float | None
) -> AsyncIterator[tuple[Send, int]]:
    """How to send, and how many events at once. A program never runs beside itself."""
    if isinstance(receiver, Webhook):
        async with receiver.open(timeout or 30) as post:
            yield post, _REQUESTS_AT_ONCE
        return

    async def run(_: str, line: bytes) -> Failure | None:
        cause = await receiver.run(line, timeout or 60)
        return Failure(cause) if cause else None

    yield run, 1


def _pause(waited: int, asked: int) -> int:
    """It doubles up to a minute, and then grows slowly, so a short outage is soon made up."""
    pause = min(_FIRST_PAUSE + waited, _USUAL_PAUSE + waited // 10) * random.uniform(0.8, 1)
    return min(max(round(pause), asked), _LONGEST_PAUSE)


class _Sender:
    """Sends one event of a decision at a time, so that none overtakes an earlier one."""

    def __init__(
        self, outbox: Outbox, send: Send, at_once: int, limits: Limits, follow: bool
    ) -> None:
        self._outbox, self._send, self._at_once = outbox, send, at_once
        self._limits, self._follow = limits, follow
        self._busy: dict[str, tuple[Waiting, asyncio.Task[None]]] = {}
        self.wake = asyncio.Event()
        self.is_complete = False  # no more will be put in the outbox
        self.gave_up = 0

    async def run(self) -> None:
        try:
            while True:
                self.wake.clear()
                for decision in [key for key, (_, task) in self._busy.items() if task.done()]:
                    self._busy.pop(decision)[1].result()
                self._begin_due(now := clock.now())
                due = self._outbox.next_due(now)
                if self.is_complete and not self._busy and due is None:
                    return
                await is_set_within(self.wake, min(_POLL, (due - now) / 1000) if due else _POLL)
        finally:
            await cancel_all([task for _, task in self._busy.values()])

    def _begin_due(self, now: int) -> None:
        for waiting in self._outbox.due(now, self._at_once - len(self._busy), self._busy):
            # Half the room is kept for new events, in case those that failed all hang.
            repeats = sum(each.tries > 0 for each, _ in self._busy.values())
            if not waiting.tries or repeats < self._at_once / 2:
                task = asyncio.create_task(self._try(waiting))
                task.add_done_callback(lambda _: self.wake.set())
                self._busy[waiting.decision] = waiting, task

    async def _try(self, waiting: Waiting) -> None:
        failure = await self._send(waiting.id, waiting.event)
        counters.add("deliveries", "failed" if failure else "delivered")
        if failure is None:
            return self._outbox.delivered(waiting)
        now, limits = clock.now(), self._limits
        # Time in which no watcher ran counts as one pause at most.
        passed = min(max(now - (waiting.tried or now), 0), _LONGEST_PAUSE)
        tries, waited = waiting.tries + 1, waiting.waited + passed
        waiting = waiting._replace(tries=tries, tried=now, waited=waited)
        if waited >= 1000 * limits.give_up_after or (limits.attempts and tries >= limits.attempts):
            self.gave_up += 1
            self._outbox.set_aside(waiting, failure.cause)
            log().error("set_aside", id=waiting.id, cause=failure.cause)
            return None
        pause = _pause(waited, failure.wait)
        is_long = tries >= _TRIES_WHEN_ONCE or pause > _USUAL_PAUSE
        if is_long and not (self._follow or limits.attempts):
            self._outbox.failed(waiting, None)
            log().error("left_for_next_run", id=waiting.id, cause=failure.cause)
        else:
            self._outbox.failed(waiting, now + pause)
            facts = {"id": waiting.id, "cause": failure.cause, "pause": pause / 1000}
            log().warning("will_retry", kind="event", **facts)
        return None
