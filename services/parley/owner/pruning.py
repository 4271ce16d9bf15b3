"""Forgets an owner's old decisions: who asked what, and the ballot.

Of each it keeps the id, which never gets a ballot again, and what a budget needs to count it.
"""

import sqlite3

from parley.owner.policy import HOUR
from parley.runtime.database import NotSaved, transaction

SCHEMA = """
CREATE TABLE pruned (
    id TEXT PRIMARY KEY,
    topic TEXT,
    answered_until INTEGER  -- its deadline, if it got verdicts that no share was kept for
) WITHOUT ROWID
"""

_BATCH = 500  # so that a daemon never waits long for the database
# A ballot may have to be sent again until its deadline, and the hourly budget looks an hour back.
_OLD = f"""
SELECT rowid, id, topic,
    iif(state = 'answered' AND id NOT IN (SELECT id FROM settled), deadline, NULL)
FROM decisions
WHERE rowid > ?1 AND asked < ?2 AND max(deadline, seen) < ?3
    AND proposal IS NULL AND id NOT IN (SELECT id FROM reserved)
ORDER BY rowid LIMIT {_BATCH}
"""


class Pruned:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def __contains__(self, id: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM pruned WHERE id = ?", (id,)).fetchone())

    def add(self, before: int, now: int) -> int:
        """Prune what was asked `before` and is needed no more. Returns how many that was."""
        database, count, after = self._database, 0, 0
        try:
            database.execute("PRAGMA secure_delete = ON")
            while True:
                with transaction(database):
                    if not (rows := database.execute(_OLD, (after, before, now - HOUR)).fetchall()):
                        break
                    for rowid, id, topic, until in rows:
                        # An id that was set aside after a restore has a suffix.
                        kept = (id.partition("~")[0], until and topic, until)
                        database.execute("REPLACE INTO pruned VALUES (?, ?, ?)", kept)
                        database.execute("DELETE FROM reasons WHERE id = ?", (id,))
                        database.execute("DELETE FROM decisions WHERE rowid = ?", (rowid,))
                count, after = count + len(rows), rows[-1][0]
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            raise NotSaved(f"cannot prune the database: {error}") from None
        return count
