"""The archive file: each message as the broker stored it, with its subject, sequence and time."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from parley.bus.stored import Stored
from parley.protocol.errors import ParleyError
from parley.protocol.messages.shapes import Kind
from parley.runtime.database import Format, open_database, transaction

_SCHEMA = """
CREATE TABLE archive (id TEXT NOT NULL);
CREATE TABLE messages (
    slot TEXT NOT NULL,  -- the subject, without the group's prefix
    kind TEXT NOT NULL,
    seq INTEGER NOT NULL,
    time INTEGER NOT NULL,
    head BLOB NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (slot, time, seq)
);
CREATE INDEX sequences ON messages (kind, seq)
"""
FORMAT = Format("archive.db", 0x50_4C_41_52, [_SCHEMA])


class Store:
    """Only ever added to. If a slot was filled again after it was emptied, the first counts."""

    def __init__(self, folder: Path, group_id: str) -> None:
        self.path, self._prefix = folder / FORMAT.file_name, f"parley.{group_id}."
        self._database = database = open_database(folder, FORMAT, group_id, "")
        with self._using():
            first = "INSERT INTO archive SELECT ? WHERE NOT EXISTS (SELECT 1 FROM archive)"
            database.execute(first, (os.urandom(16).hex(),))
            self.id: str = database.execute("SELECT id FROM archive").fetchone()[0]

    def close(self) -> None:
        self._database.close()

    def add(self, messages: Sequence[Stored]) -> None:
        """They are on disk when this returns. Safe to repeat."""
        rows = [(self._slot(m.subject), m.kind, m.seq, m.time, m.head, m.data) for m in messages]
        with self._using(), transaction(self._database):
            self._database.executemany("INSERT OR IGNORE INTO messages VALUES (?,?,?,?,?,?)", rows)

    def has(self, subject: str) -> bool:
        with self._using():
            query = "SELECT 1 FROM messages WHERE slot = ?"
            return bool(self._database.execute(query, (self._slot(subject),)).fetchone())

    def read(self, subject: str) -> Stored | None:
        return self._one("slot = ? ORDER BY rowid", self._slot(subject))

    def read_seq(self, kind: Kind, seq: int) -> Stored | None:
        """The latest, since a restored stream gives old sequences to new messages."""
        return self._one("kind = ? AND seq = ? ORDER BY rowid DESC", kind, seq)

    def _one(self, condition: str, *values: object) -> Stored | None:
        query = f"SELECT slot, seq, time, data, head FROM messages WHERE {condition} LIMIT 1"
        with self._using():
            row = self._database.execute(query, values).fetchone()
        return Stored(self._prefix + row[0], *row[1:]) if row else None

    def _slot(self, subject: str) -> str:
        return subject.removeprefix(self._prefix)

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise ParleyError(f"cannot use {self.path.name}: {error}") from None
