"""Reminds the person, once, of each decision that still waits as its deadline nears."""

import asyncio
import sqlite3
from collections.abc import Callable

from parley.owner.notices import Notices
from parley.owner.records import HistoryEntry, Records
from parley.runtime.logs import Complaint

_INTERVAL = 5
_SHORTEST_NOTICE = 30_000  # with less, a reminder would come on the heels of the first notice
_LONGEST_NOTICE = 86_400_000
_MARK = "reminded_until"


def due(entry: HistoryEntry) -> int | None:
    """When a quarter of the time is left, but at most a day."""
    notice = min((entry.deadline - entry.asked) // 4, _LONGEST_NOTICE)
    return entry.deadline - notice if notice >= _SHORTEST_NOTICE else None


class Reminders:
    """Each reminder has a fixed time, so one saved time tells which were given before a restart."""

    def __init__(self, records: Records, notices: Notices) -> None:
        self._records, self._notices = records, notices
        self._until = int(records.settings().get(_MARK, 0))
        # A decision that first comes when it is due already gets only its `waiting` notice.
        self._known = {entry.id for entry in records.held()}

    async def run(self, now: Callable[[], int]) -> None:
        failure = Complaint("error", "will_retry", kind="reminder")
        while True:
            await asyncio.sleep(_INTERVAL)  # first, to hear of what closed while we were away
            try:
                await self.remind(now())
            except sqlite3.Error as error:
                failure.tell(error)

    async def remind(self, now: int) -> None:
        waiting: list[HistoryEntry] = []
        for page in self._records.held_pages():
            waiting += [entry for entry in page if entry.state == "waiting"]
            await asyncio.sleep(0)
        ripe = [
            entry
            for entry in waiting
            if entry.id in self._known and self._until < (due(entry) or 0) <= now < entry.deadline
        ]
        if ripe:
            self._records.remember({_MARK: str(now)})
        self._until, self._known = max(self._until, now), {entry.id for entry in waiting}
        for entry in ripe:
            self._notices.tell_about("reminder", entry)
