"""A watcher's database: how far it has read, what it has told, and its outbox.

A place moves only in the transaction that records every decision before it, and a decision is
recorded as told only after its event was taken or put in the outbox. So a crash can repeat an
event, but never lose one.
"""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, Self

from parley.client.events.feed import Place
from parley.files.disk import StrPath
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.identity import Identity
from parley.protocol.messages.shapes import Kind
from parley.runtime.database import Format, open_database, open_existing, transaction

# `failed` is by this member's own checks, which another group file can change. `refuted` is final.
Told = Literal["nothing", "confirmed", "failed", "refuted"]

_SCHEMA = """
CREATE TABLE decisions (
    id TEXT PRIMARY KEY,
    time INTEGER NOT NULL,  -- of its latest message, by the broker's clock
    told TEXT NOT NULL,
    outcome TEXT,  -- the status and hash that were confirmed, unless a message disagrees
    due INTEGER,  -- when to look again, although no message has come
    looks INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX due ON decisions (due) WHERE due IS NOT NULL;
CREATE TABLE set_aside (id TEXT PRIMARY KEY, time INTEGER NOT NULL, cause TEXT, event BLOB);
CREATE TABLE places (stream TEXT PRIMARY KEY, seq INTEGER NOT NULL, subject TEXT NOT NULL);
CREATE TABLE settings (name TEXT PRIMARY KEY, value)
"""
_OUTBOX = """
ALTER TABLE decisions ADD COLUMN heard TEXT NOT NULL DEFAULT '';
CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    decision TEXT NOT NULL UNIQUE,
    id TEXT NOT NULL,
    event BLOB NOT NULL,
    due INTEGER,  -- 0 for a new event, and null for one that is left for the next run
    tries INTEGER NOT NULL DEFAULT 0,
    tried INTEGER,
    waited INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX outbox_due ON outbox (due)
"""
_FORMAT = Format("watch.db", 0x50_4C_57_41, [_SCHEMA, _OUTBOX])
_SAVE_INTERVAL = 0.1
_LOCK_WAIT = 1.0


class Known(NamedTuple):
    id: str
    time: int = 0
    told: Told = "nothing"
    outcome: str | None = None
    due: int | None = None
    looks: int = 0
    heard: str = ""  # until it is told, the tokens of the auditors whose slots are known to be full


class Cursor:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._unsaved: list[tuple[str, tuple[object, ...]]] = []
        self._saved_at = time.monotonic()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, data: StrPath | None, identity: Identity, since: int | None
    ) -> AsyncIterator[Self]:
        """With no folder, one that lasts as long as the watcher: memory stays flat all the same."""
        with ExitStack() as stack:
            folder = data or stack.enter_context(TemporaryDirectory(prefix="parley-watch-"))
            database = open_database(Path(folder), _FORMAT, identity.group.id, identity.name)
            stack.enter_context(closing(database))
            await _take_lock(stack, Path(folder, _FORMAT.file_name))
            cursor = cls(database)
            cursor._start_at(since)
            stack.callback(cursor.save)
            yield cursor

    @classmethod
    @contextmanager
    def open_unlocked(cls, data: StrPath) -> Iterator[Self]:
        """To list or retry what was set aside, whether or not the watcher runs."""
        with closing(open_existing(Path(data), _FORMAT)) as database:
            yield cls(database)

    @property
    def since(self) -> int:
        return int(self._setting("since") or 0)

    def _start_at(self, since: int | None) -> None:
        """A cursor that exists only goes back, so that a restart with `since` skips nothing."""
        with self._writing() as database:
            if self._setting("since") is None:
                self._set("since", since or 0)
            elif since is not None:
                database.execute("DELETE FROM decisions WHERE time >= ?", (since,))
                database.execute("DELETE FROM places")
                read_to = self._setting("read_to")
                self._set("since", min(since, self.since if read_to is None else int(read_to)))
                self._set("read_to", None)

    def judge_by(self, group_digest: bytes) -> None:
        """What did not verify under one group file may under the next, such as a new key."""
        if self._setting("group") != group_digest:
            with self._writing() as database:
                database.execute(
                    "UPDATE decisions SET due = 0 WHERE told != 'refuted' AND outcome IS NULL"
                )
                self._set("group", group_digest)

    def places(self) -> dict[Kind, Place]:
        rows = self._database.execute("SELECT * FROM places")
        return {stream: Place(seq, subject) for stream, seq, subject in rows}

    def known(self, id: str) -> Known:
        row = self._database.execute("SELECT * FROM decisions WHERE id = ?", (id,)).fetchone()
        return Known._make(row) if row else Known(id)

    def due(self, now: int, count: int) -> list[str]:
        query = "SELECT id FROM decisions WHERE due <= ? ORDER BY due, time LIMIT ?"
        return [id for (id,) in self.read(query, now, count)]

    def record(self, known: Known) -> None:
        self.write("REPLACE INTO decisions VALUES (?,?,?,?,?,?,?)", *known)
        if time.monotonic() - self._saved_at > _SAVE_INTERVAL:
            self.save()

    def write(self, statement: str, *values: object) -> None:
        """It takes effect at the next `save` or `read`."""
        self._unsaved.append((statement, values))

    def read(self, query: str, *values: object) -> list[Any]:
        self.save()
        return self._database.execute(query, values).fetchall()

    def save(self, places: Mapping[Kind, Place] | None = None, read_to: int | None = None) -> None:
        if self._unsaved or places:
            with self._writing() as database:
                for statement, values in self._unsaved:
                    database.execute(statement, values)
                for stream, place in (places or {}).items():
                    database.execute("REPLACE INTO places VALUES (?,?,?)", (stream, *place))
                if read_to is not None:
                    self._set("read_to", read_to)
            self._unsaved.clear()
        self._saved_at = time.monotonic()

    def _setting(self, name: str) -> int | bytes | None:
        query = "SELECT value FROM settings WHERE name = ?"
        row = self._database.execute(query, (name,)).fetchone()
        return row[0] if row else None

    def _set(self, name: str, value: int | bytes | None) -> None:
        self._database.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with transaction(self._database):
                yield self._database
        except sqlite3.Error as error:
            raise ParleyError(f"cannot save the watcher's place: {error}") from None


async def _take_lock(stack: ExitStack, path: Path) -> None:
    """Two watchers on one cursor would each take events that the other then misses."""
    lock = stack.enter_context(closing(sqlite3.connect(path.with_suffix(".lock"), timeout=0)))
    give_up = time.monotonic() + _LOCK_WAIT
    while True:
        try:
            lock.execute("BEGIN EXCLUSIVE")
            return
        except sqlite3.OperationalError:
            if time.monotonic() > give_up:
                raise InputError(f"another watcher uses {path.parent}; give each its own") from None
            await asyncio.sleep(_LOCK_WAIT / 20)
