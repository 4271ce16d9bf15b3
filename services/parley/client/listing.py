"""Lists that answer promptly however long the history is, for a program that stays open."""

import asyncio
import time
from contextlib import aclosing
from typing import NamedTuple

from parley.client.client import Client
from parley.client.owner import Inbox, OwnerSession
from parley.runtime.recent import Recent
from parley.runtime.tasks import cancel_all

_KEPT = 2_000
_GOOD_FOR = 30.0  # seconds; an auditor can still refute what was confirmed
_SEARCH_PATIENCE = 0.1
_SEARCH_REST = 900.0  # a search also holds up other reads


class Row(NamedTuple):
    time: int  # when it was proposed
    summary: dict[str, object]  # empty if the broker no longer holds it
    checked: float


class Listing:
    """The group's decisions. Verifying a large one takes time, so rows are kept."""

    def __init__(self) -> None:
        self._rows: Recent[Row] = Recent(_KEPT)
        self._checking: dict[range, asyncio.Task[None]] = {}

    async def aclose(self) -> None:
        await cancel_all(self._checking.values())

    async def rows(self, client: Client, numbers: range, patience: float) -> list[Row | None]:
        """None for each that was not verified within `patience` seconds. Ask again for those."""
        if (task := self._checking.get(numbers)) is None or task.done():
            await self.aclose()
            task = asyncio.create_task(self._check(client, numbers))
            self._checking = {numbers: task}
        await asyncio.wait([task], timeout=patience)
        if task.done() and not task.cancelled():
            task.result()
        return [self._rows.get(_key(client, number)) for number in numbers]

    async def _check(self, client: Client, numbers: range) -> None:
        keys = {number: _key(client, number) for number in numbers}
        stale = [number for number, key in keys.items() if not _is_good(self._rows.get(key))]
        async with aclosing(client.listed(stale)) as rows:
            async for row in rows:
                self._rows.put(keys[row.number], Row(row.time, row.summary, time.monotonic()))


class LiveInbox:
    """Asking the broker for what the daemon has missed can take a search of all its decisions.

    A search that is slow goes on in the background, and is then not repeated for a while.
    """

    def __init__(self, owner: OwnerSession) -> None:
        self._owner = owner
        self._search: asyncio.Task[Inbox] | None = None
        self._found = Inbox([], 0, 0, None)
        self._rest_until = 0.0

    async def aclose(self) -> None:
        await cancel_all([self._search] if self._search else [])

    async def current(self) -> Inbox:
        if self._search is None and time.monotonic() >= self._rest_until:
            self._search = search = asyncio.create_task(self._owner.inbox())
            if (await asyncio.wait([search], timeout=_SEARCH_PATIENCE))[0]:
                self._search, self._found = None, search.result()
                return self._found
        if (ended := self._search) and ended.done():
            self._search, self._found = None, ended.result()
            self._rest_until = time.monotonic() + (0 if self._found.gap else _SEARCH_REST)
        held, records = self._owner.held(self._owner.membership.now()), self._owner.records
        missed = [
            e for e in self._found.waiting if e.deadline >= held.now and not records.knows(e.id)
        ]
        waiting = sorted(held.waiting + missed, key=lambda entry: entry.deadline)
        return held._replace(waiting=waiting, gap=self._found.gap)


def _is_good(row: Row | None) -> bool:
    return bool(row and row.summary.get("confirmed") and time.monotonic() < row.checked + _GOOD_FOR)


def _key(client: Client, number: int) -> str:
    """A broker that comes back may have been restored, and number its decisions otherwise."""
    return f"{client.bus.connection.reconnects}/{number}"
