"""A member's own copy of the audit log, in SQLite.

One row holds a leaf and the hashes of the subtrees that it completes. Rows are only ever added, in
order, and the last one is the follower's cursor: whatever kills a writer leaves a whole tree.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from parley.protocol.errors import CheckFailed, InputError, ParleyError
from parley.protocol.group.identity import Identity
from parley.protocol.group.roster import Group
from parley.protocol.log.entries import LogEntry
from parley.protocol.log.merkle import HASH_BYTES, Frontier, Tree
from parley.protocol.log.proofs import Inclusion
from parley.runtime.database import Format, holder, open_database, open_existing, transaction

FILE_NAME = "audit-log.db"

_SCHEMA = """
CREATE TABLE leaves (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    time INTEGER NOT NULL,
    leaf BLOB NOT NULL,
    subtrees BLOB NOT NULL
) STRICT;
CREATE INDEX leaves_by_id ON leaves (id)
"""
_FORMAT = Format(FILE_NAME, 0x50_4C_4C_47, [_SCHEMA])
_PAGE_ROWS = 1000


@dataclass(frozen=True, slots=True)
class Row:
    index: int
    time: int  # when the broker says that it stored the message
    entry: LogEntry


class LogCopy:
    """The log's entries as this member was shown them, and the Merkle tree over them."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database = database
        self.folder = folder

    @classmethod
    def open(cls, folder: Path, identity: Identity) -> Self:
        """Open this member's copy, or start one."""
        return cls(open_database(folder, _FORMAT, identity.group.id, identity.name), folder)

    @classmethod
    def existing(cls, folder: Path, group: Group, member: str | None = None) -> Self:
        """Never starts one: a mistyped folder must not pass for a log with nothing wrong in it."""
        path = folder / FILE_NAME
        if not path.is_file():
            raise InputError(f"{folder} holds no copy of the log; `parley audit sync` makes one")
        copy = cls(open_existing(folder, _FORMAT), folder)
        group_id, name = holder(copy._database)
        if group_id != group.id or member not in (None, name):
            copy.close()
            whose = f"the copy of {name!r}" if group_id == group.id else "another group's log"
            raise InputError(f"{folder} holds {whose}")
        return copy

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def append(self, messages: Iterable[tuple[LogEntry, int]], after: Row | None) -> list[Row]:
        """Add entries with their times at one commit, unless another writer has passed `after`."""
        with self._errors("write"), transaction(self._database):
            if self.last() != after:
                return []
            frontier, rows, values = self.tree().frontier(), [], []
            for entry, time in messages:
                index, leaf = frontier.size, entry.leaf
                rows.append(Row(index, time, entry))
                values.append((index, entry.id, time, leaf, b"".join(frontier.append(leaf))))
            self._database.executemany("INSERT INTO leaves VALUES (?, ?, ?, ?, ?)", values)
        return rows

    def last(self) -> Row | None:
        return next(iter(self._select("ORDER BY position DESC LIMIT 1")), None)

    def with_id(self, id: str) -> list[Row]:
        """The first rows under this id. An honest log has one at most."""
        return self._select("WHERE id = ? ORDER BY position LIMIT 16", id)

    def with_prefix(self, prefix: str) -> Iterator[Row]:
        condition = "INDEXED BY leaves_by_id WHERE id >= ? AND id < ?"
        return self._pages(condition, prefix, prefix + "\U0010ffff")

    def rows(self) -> Iterator[Row]:
        return self._pages("WHERE true")

    def tree(self, size: int | None = None) -> Tree:
        """The tree as it is now, or as it was at `size`. Later appends do not change it."""
        if size is None:
            size = last.index + 1 if (last := self.last()) else 0
        return Tree(size, self._subtree)

    def check_whole(self) -> None:
        """Hash every leaf again, so that a damaged copy is never held against the broker."""
        frontier = Frontier()
        query = "SELECT position, id, leaf, subtrees FROM leaves WHERE position >= ? LIMIT ?"
        while page := self._query(query, frontier.size, _PAGE_ROWS):
            for position, id, leaf, subtrees in page:
                index = frontier.size
                hashes = b"".join(frontier.append(leaf))
                if (position, subtrees) != (index, hashes) or id != LogEntry.from_leaf(leaf).id:
                    raise self._damaged(index)

    def _subtree(self, end: int, height: int) -> bytes:
        query = "SELECT substr(subtrees, ?, ?) FROM leaves WHERE position = ?"
        found = self._query(query, height * HASH_BYTES + 1, HASH_BYTES, end - 1)
        if not found or len(found[0][0]) != HASH_BYTES:
            raise self._damaged(end - 1)
        return bytes(found[0][0])

    def _pages(self, condition: str, *values: object) -> Iterator[Row]:
        """A read that stayed open for a slow reader would keep SQLite's journal growing."""
        condition, start = f"{condition} AND position >= ? ORDER BY position LIMIT ?", 0
        while page := self._select(condition, *values, start, _PAGE_ROWS):
            yield from page
            start = page[-1].index + 1

    def _select(self, condition: str, *values: object) -> list[Row]:
        found = self._query(f"SELECT position, time, leaf FROM leaves {condition}", *values)
        return [Row(index, time, LogEntry.from_leaf(leaf)) for index, time, leaf in found]

    def _query(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._errors("read"):
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise ParleyError(f"cannot {verb} {self.folder / FILE_NAME}: {error}") from None

    def _damaged(self, index: int) -> CheckFailed:
        path = self.folder / FILE_NAME
        return CheckFailed("damaged_copy", f"{path} is damaged at record {index + 1:,}")


def inclusion(tree: Tree, row: Row) -> Inclusion:
    return Inclusion(row.index, row.entry.leaf, tuple(tree.inclusion_proof(row.index)))
