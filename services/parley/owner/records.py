"""An owner's database: who asked what, what waits, and the one ballot signed for each id."""

import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import msgspec

from parley import clock
from parley.files.disk import StrPath
from parley.owner import ledger, pruning, reasons
from parley.protocol.errors import InputError
from parley.protocol.group.identity import Identity
from parley.protocol.messages.proposals import AuthenticProposal, VerifiedProposal
from parley.protocol.messages.shapes import OwnBallot, SignedProposal, encode
from parley.protocol.times import to_instant
from parley.runtime.database import Format, GroupCommit, holder, open_database, open_existing

State = Literal["waiting", "answered", "declined", "missed"]

_SCHEMA = """
CREATE TABLE decisions (
    id TEXT NOT NULL UNIQUE,
    proposer TEXT NOT NULL,
    topic TEXT,
    title TEXT NOT NULL,
    options INTEGER NOT NULL,
    asked INTEGER NOT NULL,  -- by the broker's clock
    deadline INTEGER NOT NULL,
    state TEXT NOT NULL,
    why TEXT NOT NULL,
    outcome TEXT,
    seen INTEGER NOT NULL,  -- by our clock
    budget TEXT,  -- which hourly budget it drew on
    ballot BLOB,
    proposal BLOB  -- only while this database, not the broker, must remember to send a ballot
);
CREATE INDEX held ON decisions (deadline) WHERE proposal IS NOT NULL;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT)
"""
_TRAILS = "CREATE TABLE trails (key TEXT PRIMARY KEY, trail BLOB NOT NULL) WITHOUT ROWID"
_SENT_LATE = "CREATE TABLE sent_late (id TEXT PRIMARY KEY, deadline INTEGER NOT NULL) WITHOUT ROWID"
# `garbled` is the id of a decision that got a blind ballot. It is never cleared, not even when its
# row is set aside, so the database itself refuses a second one.
_BLIND = """
ALTER TABLE decisions ADD COLUMN garbled TEXT;
CREATE UNIQUE INDEX garbled_once ON decisions (garbled) WHERE garbled IS NOT NULL;
CREATE TABLE folder (created INTEGER NOT NULL)
"""
_FORMAT = Format(
    "owner.db",
    0x50_4C_4F_57,
    [_SCHEMA, _TRAILS, _SENT_LATE, _BLIND, ledger.SCHEMA, reasons.SCHEMA, pruning.SCHEMA],
)


class HistoryEntry(NamedTuple):
    """One decision as its owner knows it: who asked what, and how it was answered."""

    id: str
    proposer: str
    topic: str | None
    title: str
    options: int
    asked: int
    deadline: int
    state: State
    why: str = ""
    outcome: str | None = None  # the coordinator's word, or the check that it failed

    @classmethod
    def of(cls, proposal: AuthenticProposal, state: State, why: str = "") -> Self:
        id, proposer, time = proposal.id, proposal.proposer, proposal.time
        if not isinstance(proposal, VerifiedProposal):
            return cls(id, proposer, None, "", 0, time, time, state, why)
        body, title, count = proposal.body, proposal.title or "", proposal.count
        return cls(id, proposer, body.topic, title, count, time, body.deadline, state, why)

    def summary(self) -> dict[str, object]:
        times = {"asked": self.asked, "deadline": self.deadline}
        return self._asdict() | {
            name: to_instant(time).isoformat(timespec="milliseconds")
            for name, time in times.items()
        }


_ENTRIES = f"SELECT {', '.join(HistoryEntry._fields)} FROM decisions"
_IF_WAITING = "WHERE id = ? AND state = 'waiting'"


def _garbled(id: str, ballot: OwnBallot | None) -> str | None:
    return id if ballot and ballot.blind else None


def note_restored(path: Path) -> None:
    """If this file is an owner's records, date them from now.

    They lack every ballot since the backup, so no older blind proposal may be answered unasked.
    """
    if path.name == _FORMAT.file_name:
        with closing(open_existing(path.parent, _FORMAT)) as database:
            database.execute("UPDATE folder SET created = max(created, ?)", (clock.now(),))


class Records:
    """Reads return at once. Writes are awaited, and are on disk when they return."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._write = GroupCommit(database).write
        self.ledger = ledger.Ledger(database)
        self.pruned = pruning.Pruned(database)

    @classmethod
    def create(cls, data: StrPath, group_id: str, member: str) -> Self:
        database = open_database(Path(data), _FORMAT, group_id, member)
        once = "INSERT INTO folder SELECT ? WHERE NOT EXISTS (SELECT * FROM folder)"
        database.execute(once, (clock.now(),))
        return cls(database)

    @classmethod
    def open(cls, data: StrPath) -> Self:
        return cls(open_existing(Path(data), _FORMAT))

    def belong_to(self, identity: Identity) -> bool:
        return holder(self._database) == (identity.group.id, identity.name)

    def close(self) -> None:
        self._database.close()

    async def add(
        self,
        entry: HistoryEntry,
        now: int,
        budget: str | None = None,
        ballot: OwnBallot | None = None,
        held: SignedProposal | None = None,
    ) -> bool:
        """False if the id is there already or was pruned, in which case nothing changes."""
        row = (
            *entry,
            now,
            budget,
            ballot and encode(ballot),
            held and encode(held),
            _garbled(entry.id, ballot),
        )
        marks, is_new = ",".join("?" * len(row)), "?1 NOT IN (SELECT id FROM pruned)"
        insert = f"INSERT OR IGNORE INTO decisions SELECT {marks} WHERE {is_new}"
        return await self._write(insert, row)

    async def answer(self, id: str, ballot: OwnBallot, why: str) -> bool:
        """Give a waiting decision its ballot. False if it waits no longer."""
        state = "answered" if ballot.opening else "declined"
        change = "state = ?, why = ?, ballot = ?, garbled = ?"
        update = f"UPDATE OR IGNORE decisions SET {change} {_IF_WAITING}"
        return await self._write(update, (state, why, encode(ballot), _garbled(id, ballot), id))

    async def adopt(self, id: str, ballot: OwnBallot) -> None:
        """The broker holds a ballot of ours that this database has lost. That one counts."""
        state = "answered" if ballot.opening else "declined"
        update = "UPDATE decisions SET state = ?, why = 'sent earlier', ballot = ? WHERE id = ?"
        mark = "UPDATE OR IGNORE decisions SET garbled = coalesce(garbled, ?) WHERE id = ?"
        # In one turn of the event loop, and so in one transaction.
        await asyncio.gather(
            self._write(update, (state, encode(ballot), id)),
            self._write(mark, (_garbled(id, ballot), id)),
        )

    async def note_unanswered(self, id: str, why: str) -> None:
        """Why a decision waits, or was missed."""
        await self._write("UPDATE decisions SET why = ? WHERE id = ? AND ballot IS NULL", (why, id))

    async def charge(self, id: str, budget: str) -> None:
        await self._write("UPDATE decisions SET budget = ? WHERE id = ?", (budget, id))

    def is_charged(self, id: str) -> bool:
        """False for a decision that came while the policy was broken, and has yet to pass it."""
        return self._field(id, "budget") is not None

    async def release(self, id: str, outcome: str | None = None) -> None:
        """Stop holding a decision: its ballot is stored, or its time is over."""
        await self._write(
            "UPDATE decisions SET proposal = NULL, outcome = coalesce(?, outcome),"
            " state = iif(state = 'waiting', 'missed', state) WHERE id = ?",
            (outcome, id),
        )

    async def redate(self, id: str, asked: int) -> None:
        """A restored broker has stored the same proposal again."""
        await self._write("UPDATE decisions SET asked = ? WHERE id = ?", (asked, id))

    async def set_aside(self, lost: HistoryEntry) -> None:
        """Free the id of a proposal that the broker has lost. It stays in the history."""
        await self._write(
            "UPDATE decisions SET id = id || '~' || rowid, proposal = NULL,"
            " outcome = coalesce(outcome, 'lost'), state = iif(state = 'waiting', 'missed', state)"
            " WHERE id = ? AND asked = ?",  # another process may have replaced it already
            (lost.id, lost.asked),
        )

    async def note_sent_late(self, id: str) -> None:
        """Its ballot goes out after its proposal may have been acknowledged."""
        copy = "INSERT OR IGNORE INTO sent_late SELECT id, deadline FROM decisions WHERE id = ?"
        await self._write(copy, (id,))

    async def sent_late(self, now: int) -> list[str]:
        """Those of the ids so noted that can still take a ballot."""
        await self._write("DELETE FROM sent_late WHERE deadline < ?", (now,))
        rows = self._database.execute("SELECT id FROM sent_late ORDER BY deadline")
        return [id for (id,) in rows]

    def knows(self, id: str) -> bool:
        return self._field(id, "id") is not None

    def unsettled(self, before: int) -> list[str]:
        """The decisions asked `before` that have no outcome here, or still hold a share."""
        query = (
            "SELECT id FROM decisions WHERE asked < ?"
            " AND (outcome IS NULL OR id IN (SELECT id FROM reserved)) AND id NOT LIKE '%~%'"
        )
        return [id for (id,) in self._database.execute(query, (before,))]

    def has_forgotten(self, id: str) -> bool:
        return id in self.pruned and not self.knows(id)

    def has_garbled(self, id: str) -> bool:
        """Or may have, before it was pruned."""
        query = "SELECT 1 FROM decisions WHERE garbled = ?"
        return self._database.execute(query, (id,)).fetchone() is not None or id in self.pruned

    def created(self) -> int:
        """When this folder was first used, or was restored, by this machine's clock."""
        return int(self._database.execute("SELECT created FROM folder").fetchone()[0])

    def has_ballot(self, id: str) -> bool:
        query = "SELECT 1 FROM decisions WHERE id = ? AND ballot IS NOT NULL"
        return bool(self._database.execute(query, (id,)).fetchone())

    def ballot(self, id: str) -> OwnBallot | None:
        saved = self._field(id, "ballot")
        return msgspec.msgpack.decode(saved, type=OwnBallot) if saved else None

    def proposal(self, id: str) -> SignedProposal | None:
        saved = self._field(id, "proposal")
        return msgspec.msgpack.decode(saved, type=SignedProposal) if saved else None

    def _field(self, id: str, name: Literal["id", "budget", "ballot", "proposal"]) -> Any:
        row = self._database.execute(f"SELECT {name} FROM decisions WHERE id = ?", (id,)).fetchone()
        return row[0] if row else None

    def held(self) -> list[HistoryEntry]:
        return [entry for page in self.held_pages() for entry in page]

    def count_waiting(self, now: int) -> int:
        query = (
            "SELECT count(*) FROM decisions"
            " WHERE proposal IS NOT NULL AND deadline >= ? AND state = 'waiting'"
        )
        return int(self._database.execute(query, (now,)).fetchone()[0])

    def held_pages(self) -> Iterator[list[HistoryEntry]]:
        """The same, a few at a time. The database may change between pages."""
        query = (
            f"SELECT deadline, rowid, {', '.join(HistoryEntry._fields)} FROM decisions"
            " WHERE proposal IS NOT NULL AND (deadline, rowid) > (?, ?)"
            " ORDER BY deadline, rowid LIMIT 500"
        )
        after = (0, 0)
        while rows := self._database.execute(query, after).fetchall():
            after = rows[-1][:2]
            yield [HistoryEntry._make(row[2:]) for row in rows]

    def history(self) -> Iterator[HistoryEntry]:
        """The newest first."""
        return map(HistoryEntry._make, self._database.execute(f"{_ENTRIES} ORDER BY rowid DESC"))

    def find(self, start: str) -> HistoryEntry:
        """By its id, or by as much of the id as tells it from the others."""
        query = f"{_ENTRIES} WHERE id >= ?1 AND id < ?1 || 'g' AND id NOT LIKE '%~%' LIMIT 2"
        start = start.strip().lower()
        found = self._database.execute(query, (start,)).fetchall() if start.isalnum() else []
        if len(found) != 1:
            cause = "several decisions have" if found else "this owner knows no decision with"
            raise InputError(f"{cause} an id that starts with {start!r}")
        return HistoryEntry._make(found[0])

    def spent_since(self, time: int) -> list[tuple[str, int]]:
        rows = self._database.execute("SELECT budget, seen FROM decisions ORDER BY rowid DESC")
        recent = takewhile(lambda row: row[1] >= time, rows)
        return [(budget, seen) for budget, seen in recent if budget is not None][::-1]

    def trail(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT trail FROM trails WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def keep_trail(self, key: str, trail: bytes) -> None:
        """It joins the commit of the ballot that is written next, which reports any failure."""
        self._write("REPLACE INTO trails VALUES (?, ?)", (key, trail)).cancel()

    def reasons_for(self, id: str) -> reasons.Reasons | None:
        row = self._database.execute("SELECT reasons FROM reasons WHERE id = ?", (id,)).fetchone()
        return reasons.Reasons.unpack(row[0]) if row else None

    def keep_reasons(self, id: str, packed: bytes) -> None:
        """As `keep_trail`."""
        self._write("REPLACE INTO reasons VALUES (?, ?)", (id, packed)).cancel()

    def changes_by_others(self) -> int:
        """Differs after another process, such as `parley answer`, has written."""
        return int(self._database.execute("PRAGMA data_version").fetchone()[0])

    def remember(self, settings: dict[str, str | None]) -> None:
        self._database.executemany("REPLACE INTO settings VALUES (?, ?)", settings.items())

    def settings(self) -> dict[str, str]:
        """How the daemon was last started, so that its person need give only `--data`."""
        return dict(self._database.execute("SELECT * FROM settings WHERE value IS NOT NULL"))
