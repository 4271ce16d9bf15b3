"""Every database of the first release, through today's steps and through a step yet to come."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from parley.audit import auditor
from parley.audit_log import copy
from parley.client.events import cursor
from parley.owner import records
from parley.protocol.errors import InputError
from parley.runtime.database import holder, open_database, open_existing

DATABASES = {
    "data/Ana/owner.db": records._FORMAT,
    "data/Bob/owner.db": records._FORMAT,
    "data/Cara/owner.db": records._FORMAT,
    "data/auditor/audit-log.db": copy._FORMAT,
    "data/auditor/auditor.db": auditor._FORMAT,
    "watcher/watch.db": cursor._FORMAT,
}
NEXT_STEP = "CREATE TABLE added (name); INSERT INTO added SELECT name FROM holder"

KILLED_IN_A_STEP = """
import os, sys
from pathlib import Path
from parley.runtime import database

connect = database._connect

def connect_with_exit(path):
    connection = connect(path)
    connection.create_function("exit", 0, lambda: os._exit(9))
    return connection

database._connect = connect_with_exit
path, application_id, *steps = sys.argv[1:]
format = database.Format(Path(path).name, int(application_id), steps)
database.open_existing(Path(path).parent, format)
"""


class Stored:
    """One released database, and what it held before today's code opened it."""

    def __init__(self, path, format):
        self.path, self.format = path, format
        with closing(sqlite3.connect(path)) as database:
            self.holder = holder(database)
            tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
            self._queries = [select_all(database, table) for (table,) in tables.fetchall()]
        self.released_rows, self.released_schema = self.rows(), schema(path)

    def rows(self):
        """Those of the released tables, in the released columns."""
        with closing(sqlite3.connect(self.path)) as database:
            return {query: database.execute(query).fetchall() for query in self._queries}

    def with_steps(self, *steps):
        return self.format._replace(steps=[*self.format.steps, *steps])

    def open_as_daemon(self, format):
        open_database(self.path.parent, format, *self.holder).close()

    def open_as_command(self, format):
        open_existing(self.path.parent, format).close()


def select_all(database, table):
    columns = [f'"{column[1]}"' for column in database.execute(f"PRAGMA table_info({table})")]
    return f"SELECT {', '.join(columns)} FROM {table}"


def schema(path):
    with closing(sqlite3.connect(path)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        statements = database.execute("SELECT sql FROM sqlite_schema ORDER BY name").fetchall()
    return version, statements


@pytest.fixture(params=DATABASES)
def stored(request, folder):
    return Stored(folder / request.param, DATABASES[request.param])


either_way = pytest.mark.parametrize("open_", [Stored.open_as_daemon, Stored.open_as_command])


def test_the_list_names_every_released_database(folder):
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.db")} == set(DATABASES)


@either_way
@pytest.mark.parametrize("later", [(), (NEXT_STEP,)], ids=["today", "next"])
def test_it_keeps_every_row_and_ends_with_the_schema_of_a_new_one(stored, open_, later, tmp_path):
    format = stored.with_steps(*later)
    open_(stored, format)
    open_(stored, format)  # no step runs twice
    open_database(tmp_path / "new", format, *stored.holder).close()
    assert stored.rows() == stored.released_rows
    assert schema(stored.path) == schema(tmp_path / "new" / format.file_name)
    assert schema(stored.path)[0] == len(format.steps)


@either_way
def test_a_step_that_fails_halfway_changes_nothing_and_can_be_run_again(stored, open_):
    with pytest.raises(InputError, match=r"cannot open .*no such table: absent"):
        open_(stored, stored.with_steps(NEXT_STEP, "DELETE FROM holder; DROP TABLE absent"))
    assert (stored.rows(), schema(stored.path)) == (stored.released_rows, stored.released_schema)
    open_(stored, stored.with_steps(NEXT_STEP))
    assert schema(stored.path)[0] == len(stored.format.steps) + 1


def test_a_process_that_dies_in_a_step_changes_nothing(folder):
    stored = Stored(folder / "data/Bob/owner.db", records._FORMAT)
    format = stored.with_steps(f"{NEXT_STEP}; DELETE FROM decisions; SELECT exit()")
    words = [stored.path, str(format.application_id), *format.steps]
    died = subprocess.run([sys.executable, "-c", KILLED_IN_A_STEP, *words], check=False)
    assert died.returncode == 9
    assert (stored.rows(), schema(stored.path)) == (stored.released_rows, stored.released_schema)


@either_way
def test_a_newer_one_says_to_upgrade_and_is_left_alone(stored, open_):
    open_(stored, stored.with_steps(NEXT_STEP))
    newer = schema(stored.path)
    with pytest.raises(InputError, match=rf"has format version {newer[0]}, .* upgrade Parley"):
        open_(stored, stored.format)
    assert (stored.rows(), schema(stored.path)) == (stored.released_rows, newer)
