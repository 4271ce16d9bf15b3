"""The events that a program or a webhook has yet to take, in the watcher's database.

It holds only the latest event of each decision, so a refutation replaces an outcome that waits.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import msgspec

from parley.client.events.cursor import Cursor
from parley.client.events.event import Event
from parley.files.disk import StrPath
from parley.protocol.times import to_instant


class Waiting(NamedTuple):
    seq: int
    decision: str
    id: str
    event: bytes
    tries: int
    tried: int | None  # when it last failed
    waited: int  # the milliseconds for which it has been failing while a watcher ran


class Outbox:
    """Changes are saved with the cursor's, in order, and before any reading."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor

    def put(self, event: Event) -> None:
        self._cursor.write(
            "REPLACE INTO outbox (decision, id, event, due) VALUES (?, ?, ?, 0)",
            *(event["subject"], event["id"], msgspec.json.encode(event)),
        )

    def make_all_due(self) -> None:
        self._cursor.write("UPDATE outbox SET due = tries")

    def due(self, now: int, count: int, busy: Collection[str]) -> list[Waiting]:
        """New events come first, in order. None is of a decision in `busy`."""
        rows = self._cursor.read(
            "SELECT seq, decision, id, event, tries, tried, waited FROM outbox WHERE due <= ?"
            " ORDER BY due, seq LIMIT ?",
            *(now, count + len(busy)),
        )
        return [each for each in map(Waiting._make, rows) if each.decision not in busy][:count]

    def next_due(self, after: int) -> int | None:
        rows = self._cursor.read("SELECT min(due) FROM outbox WHERE due > ?", after)
        return int(rows[0][0]) if rows[0][0] else None

    def delivered(self, waiting: Waiting) -> None:
        self._cursor.write("DELETE FROM outbox WHERE seq = ?", waiting.seq)
        self._cursor.write("DELETE FROM set_aside WHERE id = ?", waiting.decision)

    def failed(self, waiting: Waiting, due: int | None) -> None:
        self._cursor.write(
            "UPDATE outbox SET tries = ?, tried = ?, waited = ?, due = ? WHERE seq = ?",
            *(waiting.tries, waiting.tried, waiting.waited, due, waiting.seq),
        )

    def set_aside(self, waiting: Waiting, cause: str) -> None:
        self._cursor.write(
            "REPLACE INTO set_aside SELECT decision, ?, ?, event FROM outbox WHERE seq = ?",
            *(waiting.tried, cause, waiting.seq),
        )
        self._cursor.write("DELETE FROM outbox WHERE seq = ?", waiting.seq)

    def hand_back(self) -> None:
        """For a watcher that yields events itself: it checks these decisions and tells them."""
        self._cursor.write(
            "UPDATE decisions SET told = 'nothing', outcome = NULL, due = 0"
            " WHERE id IN (SELECT decision FROM outbox)"
        )
        self._cursor.write("DELETE FROM outbox")

    def count_waiting(self) -> int:
        return int(self._cursor.read("SELECT count(*) FROM outbox")[0][0])

    def count_set_aside(self) -> int:
        return int(self._cursor.read("SELECT count(*) FROM set_aside")[0][0])

    def longest_wait(self) -> float:
        return float(self._cursor.read("SELECT max(waited) FROM outbox")[0][0] or 0) / 1000


def list_set_aside(data: StrPath) -> Iterator[dict[str, object]]:
    """The events that a watcher with this folder gave up on, each with its cause."""
    with Cursor.open_unlocked(data) as cursor:
        rows = cursor.read("SELECT time, cause, event FROM set_aside ORDER BY time")
    for when, cause, event in rows:
        instant = to_instant(when).isoformat(timespec="seconds")
        yield {"set_aside": instant, "cause": cause, "event": msgspec.json.decode(event)}


def retry_set_aside(data: StrPath) -> int:
    """Have the running or the next watcher check each afresh, and hand it over. Says how many."""
    with Cursor.open_unlocked(data) as cursor:
        cursor.write(
            "REPLACE INTO decisions SELECT id, coalesce(decisions.time, set_aside.time), 'nothing',"
            " NULL, 0, 0, coalesce(heard, '') FROM set_aside LEFT JOIN decisions USING (id)"
        )
        return Outbox(cursor).count_set_aside()
