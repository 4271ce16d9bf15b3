"""A member's own records in SQLite: on disk before anything that depends on them is sent."""

import asyncio
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from parley.files.disk import make_folder
from parley.protocol.errors import InputError, ParleyError


class NotSaved(ParleyError):
    """The database took no write, as on a full disk."""


class Format(NamedTuple):
    """One kind of database. A new file runs every step, and an older file the steps that it lacks.

    A file's version is the number of steps that it has run, so a released step never changes.
    """

    file_name: str
    application_id: int
    steps: Sequence[str]  # SQL scripts, with `;` between statements and nowhere else


def open_database(folder: Path, format: Format, group_id: str, member: str) -> sqlite3.Connection:
    """Open or create one member's database, in autocommit mode. See `transaction`."""
    path = folder / format.file_name
    try:
        make_folder(folder)
        path.touch(mode=0o600)
        database = _connect(path)
        database.execute("PRAGMA journal_mode = WAL")
        with transaction(database):
            if not database.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                database.execute("CREATE TABLE holder (group_id, name)")
                database.execute("INSERT INTO holder VALUES (?, ?)", (group_id, member))
                database.execute(f"PRAGMA application_id = {format.application_id:d}")
            _migrate(database, path, format)
        if holder(database) != (group_id, member):
            raise InputError(f"{path} belongs to another member or group; give each its own folder")
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot open {path}: {error}") from None
    return database


def open_existing(folder: Path, format: Format) -> sqlite3.Connection:
    """For a command that works beside a daemon, and knows only its folder."""
    path = folder / format.file_name
    if not path.is_file():
        raise InputError(f"{folder} holds no {path.name}; is it the daemon's --data folder?")
    try:
        database = _connect(path)
        if _version(database, path, format) < len(format.steps):
            with transaction(database):
                _migrate(database, path, format)
    except sqlite3.Error as error:
        raise InputError(f"cannot open {path}: {error}") from None
    return database


def holder(database: sqlite3.Connection) -> tuple[str, str]:
    """The id of the group, and the name of the member, whose database this is."""
    group_id, name = database.execute("SELECT group_id, name FROM holder").fetchone()
    return group_id, name


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


class GroupCommit:
    """Writes made in one turn of the event loop share one transaction, and so one fsync."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._waiting: list[tuple[str, Sequence[object], asyncio.Future[bool]]] = []

    def write(self, statement: str, values: Sequence[object]) -> asyncio.Future[bool]:
        """Resolves once it is on disk, to whether it changed a row."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit)
        done: asyncio.Future[bool] = loop.create_future()
        self._waiting.append((statement, values, done))
        return done

    def _commit(self) -> None:
        batch, self._waiting = self._waiting, []
        try:
            with transaction(self._database):
                counts = [self._database.execute(sql, values).rowcount for sql, values, _ in batch]
        except sqlite3.Error as error:
            for *_, done in batch:
                if not done.done():
                    done.set_exception(NotSaved(f"cannot save to the database: {error}"))
            return
        for (*_, done), count in zip(batch, counts, strict=True):
            if not done.done():
                done.set_result(count > 0)


def _connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None, timeout=30)
    database.execute("PRAGMA synchronous = FULL")
    database.execute("PRAGMA fullfsync = ON")  # or macOS leaves a commit in the drive's cache
    # A short log is soon written over, and that syncs in half the time that adding to a file takes.
    database.execute("PRAGMA wal_autocheckpoint = 100")
    return database


def _migrate(database: sqlite3.Connection, path: Path, format: Format) -> None:
    """Call inside a transaction, so that a crash leaves the file at its old version, and whole."""
    for version in range(_version(database, path, format), len(format.steps)):
        for statement in format.steps[version].split(";"):
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {version + 1:d}")


def _version(database: sqlite3.Connection, path: Path, format: Format) -> int:
    if database.execute("PRAGMA application_id").fetchone()[0] != format.application_id:
        raise InputError(f"{path} is another program's database")
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > len(format.steps):
        raise InputError(
            f"{path} has format version {found}, and this Parley reads up to"
            f" {len(format.steps)}; upgrade Parley"
        )
    return found
