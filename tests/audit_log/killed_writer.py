"""Appends to a copy again and again, each time dying at a later SQL statement."""

import itertools
import os
import signal
import sys
from pathlib import Path

from parley.audit_log import copy as copies
from parley.protocol.log.entries import LogEntry
from parley.runtime import database
from tests.groups import Table
from tests.log import rfc9162

ENTRIES = [LogEntry.of(seq, f"{seq:032x}", b"%d" % seq, None) for seq in range(1, 8)]


def follow(folder, identity):
    with copies.LogCopy.open(folder, identity) as copy:
        while (size := copy.tree().size) < len(ENTRIES):
            copy.append([(entry, 0) for entry in ENTRIES[size : size + 3]], after=copy.last())


def die_at(statement):
    connect, count = database.sqlite3.connect, itertools.count()

    def doomed(*arguments, **settings):
        connection = connect(*arguments, **settings)
        connection.set_trace_callback(
            lambda _: next(count) == statement and os.kill(os.getpid(), signal.SIGKILL)
        )
        return connection

    database.sqlite3.connect = doomed


def main(root):
    identity, sizes = Table()["Ana"], set()
    for statement in itertools.count():
        folder = root / str(statement)
        if (child := os.fork()) == 0:
            die_at(statement)
            follow(folder, identity)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with copies.LogCopy.open(folder, identity) as copy:
            copy.check_whole()
            sizes.add(copy.tree().size)
            follow(folder, identity)
            assert copy.tree().root() == rfc9162.mth([entry.leaf for entry in ENTRIES])
        if status != -signal.SIGKILL:
            print(status, sorted(sizes))
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]))
