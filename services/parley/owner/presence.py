"""Whether a daemon runs on an owner's folder.

Each holds a reader's lock on an empty SQLite file, which every system frees when a process dies.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

_LOCK = "owner.lock"


@contextmanager
def announced(data: Path) -> Iterator[None]:
    with closing(sqlite3.connect(data / _LOCK, isolation_level=None, timeout=30)) as lock:
        lock.execute("BEGIN")
        lock.execute("SELECT count(*) FROM sqlite_schema").fetchall()
        yield


def is_announced(data: Path) -> bool:
    with closing(sqlite3.connect(data / _LOCK, isolation_level=None, timeout=0)) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            return True
    return False
