"""The records of a copy as a person or a script reads them, each checked as it is shown."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from parley.audit_log.copy import LogCopy, Row
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.group.roster import Group
from parley.protocol.times import to_instant


@dataclass(frozen=True, slots=True)
class Filter:
    id_prefix: str = ""
    statuses: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None
    last: int | None = None

    def admits(self, row: Row) -> bool:
        if self.since is not None and row.time < self.since:
            return False
        if self.until is not None and row.time >= self.until:
            return False
        if not self.statuses:
            return True
        return (claimed := row.entry.claimed) is not None and claimed.status in self.statuses


def listing(copy: LogCopy, group: Group, wanted: Filter) -> Iterator[dict[str, object]]:
    rows: Iterable[Row] = copy.with_prefix(wanted.id_prefix) if wanted.id_prefix else copy.rows()
    rows = filter(wanted.admits, rows)
    for row in deque(rows, wanted.last) if wanted.last else rows:
        yield _describe(group, row)


def _describe(group: Group, row: Row) -> dict[str, object]:
    time = to_instant(row.time).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    place = {"seq": row.entry.seq, "stored": time, "id": row.entry.id or None}
    try:
        record = row.entry.verify(group, row.time).body
    except CheckFailed as error:
        return {**place, "status": "invalid", "transcript_sha256": None, "cause": error.detail}
    except NewerVersion as error:
        return {**place, "status": "newer", "transcript_sha256": None, "cause": str(error)}
    return {**place, "status": record.status, "transcript_sha256": record.transcript_sha256}
