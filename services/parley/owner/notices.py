"""Tells the person behind a daemon, in the log and through a hook, that it needs them."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec

from parley.owner.records import HistoryEntry
from parley.protocol.errors import ParleyError
from parley.protocol.times import to_instant
from parley.runtime.logs import log, loggable
from parley.runtime.programs import Program

Notice = dict[str, object]
Hook = Callable[[Notice], Awaitable[None]]

_BACKLOG = 1_000
_HOOK_TIMEOUT = 30


def command_hook(command: str) -> Hook:
    program = Program(command)

    async def run(notice: Notice) -> None:
        if failure := await program.run(msgspec.json.encode(notice), _HOOK_TIMEOUT):
            raise ParleyError(failure)

    return run


class Notices:
    """Logs each notice at once, and queues it for the hook."""

    def __init__(self, hook: Hook | None) -> None:
        self._hook = hook
        self._queue: asyncio.Queue[Notice] = asyncio.Queue(_BACKLOG)

    def tell(self, event: str, private: Notice | None = None, **facts: object) -> None:
        """What is `private`, such as words from a sheet, reaches the hook but not the log."""
        log().warning(event, **facts)
        if self._hook and not self._queue.full():
            self._queue.put_nowait({"event": event, **facts, **(private or {})})

    def tell_about(self, event: str, entry: HistoryEntry) -> None:
        private: Notice = {"topic": entry.topic, "title": entry.title, "why": entry.why}
        private["deadline"] = to_instant(entry.deadline).isoformat()
        self.tell(event, private, id=entry.id, proposer=entry.proposer)

    async def deliver(self) -> None:
        """One at a time and beside the daemon's work, which a slow hook never delays."""
        while True:
            notice = await self._queue.get()
            assert self._hook is not None
            try:
                await self._hook(notice)
            except Exception as error:
                log().error("hook_failed", notice=notice["event"], cause=loggable(error))
