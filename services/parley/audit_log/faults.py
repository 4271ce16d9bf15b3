"""Names what is wrong with a log, and gathers the leaves and signatures that show it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from parley import clock
from parley.audit_log.copy import LogCopy, Row, inclusion
from parley.files.disk import write_bytes
from parley.protocol.checks import Check
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.group.identity import Identity
from parley.protocol.group.roster import Group
from parley.protocol.log.checkpoints import sign_checkpoint
from parley.protocol.log.entries import LogEntry
from parley.protocol.log.evidence import Code, Evidence, Fault
from parley.protocol.log.merkle import Tree
from parley.protocol.messages.shapes import Signed

KEPT_OF_EACH_CODE = 20


class Faults:
    """The faults in one tree. All are counted, and the first of each code are kept."""

    def __init__(self, copy: LogCopy, group: Group, tree: Tree) -> None:
        self.copy, self.group, self.tree = copy, group, tree
        self.kept: list[Fault] = []
        self.counts: Counter[Code] = Counter()
        self.newer: NewerVersion | None = None  # no fault, and no reason to overlook the others

    def add(
        self,
        code: Code,
        detail: str,
        *held: Row,
        shown: LogEntry | None = None,
        seq: int | None = None,
        id: str | None = None,
        receipt: Signed | None = None,
        checkpoint: str | None = None,
    ) -> None:
        self.counts[code] += 1
        if self.counts[code] <= KEPT_OF_EACH_CODE:
            proofs = tuple(inclusion(self.tree, row) for row in held)
            leaf = shown.leaf if shown else None
            self.kept.append(Fault(code, detail, proofs, leaf, seq, id, receipt, checkpoint))

    def held(self, id: str) -> list[Row]:
        return [row for row in self.copy.with_id(id) if row.index < self.tree.size]

    async def inspect(self, rows: Sequence[Row], previous_seq: int) -> None:
        """Find what is wrong in consecutive rows themselves, whatever the broker shows now."""
        errors = await asyncio.to_thread(lambda: [self._error(row) for row in rows])
        for row, error in zip(rows, errors, strict=True):
            self.add_gap(previous_seq + 1, row.entry.seq - 1)
            previous_seq = row.entry.seq
            if isinstance(error, NewerVersion):
                self.newer = error
            elif error:
                self._add_invalid(row, error)
            elif (first := self.held(row.entry.id)[0]) != row:
                self._add_repeat(first, row)

    def add_gap(self, first: int, last: int) -> None:
        if first <= last:
            self.add("gap", f"the broker never showed this copy {span(first, last)}", seq=first)

    def add_change(self, row: Row, shown: LogEntry) -> None:
        mine = row.entry
        was = f"sequence {mine.seq} held {mine.id}, and now holds"
        moved = [other for other in self.held(shown.id) if other.entry.signed == shown.signed]
        if moved:
            detail = f"{was} the record from sequence {moved[0].entry.seq}"
            self.add("reordered", detail, row, shown=shown)
            return
        other = "a changed record" if shown.id == mine.id else shown.id
        self.add("altered", f"{was} {other}", row, shown=shown)
        if shown.id == mine.id and self._are_rivals(mine, shown):
            self.add("second_outcome", two_outcomes(mine.id), row, shown=shown)

    def checks(self) -> list[Check]:
        unlisted = self.counts - Counter(fault.code for fault in self.kept)
        return [
            *(Check(fault.code, "failed", fault.detail) for fault in self.kept),
            *(Check(code, "failed", f"and {count:,} more") for code, count in unlisted.items()),
        ]

    def save_evidence(self, identity: Identity, path: Path | None) -> Path:
        path = path or self.copy.folder / f"evidence-{clock.now()}.json"
        checkpoint = sign_checkpoint(identity, self.tree)
        write_bytes(path, Evidence("parley-log-evidence/1", checkpoint, self.kept).encode())
        return path

    def _error(self, row: Row) -> CheckFailed | NewerVersion | None:
        try:
            row.entry.verify(self.group, row.time)
        except (CheckFailed, NewerVersion) as error:
            return error
        return None

    def _add_invalid(self, row: Row, error: CheckFailed) -> None:
        entry = row.entry
        for original in self.held(claimed.id) if (claimed := entry.claimed) else ():
            same = original != row and original.entry.signed == entry.signed
            if same and original.entry.record(self.group):
                self._add_repeat(original, row)
                return
        self.add("invalid", f"sequence {entry.seq}: {error.detail}", row)

    def _add_repeat(self, first: Row, row: Row) -> None:
        if first.entry.signed.body == row.entry.signed.body and first.entry.record(self.group):
            where = f"sequences {first.entry.seq} and {row.entry.seq}"
            self.add("duplicated", f"{where} hold the record of {first.entry.id}", first, row)
        elif self._are_rivals(first.entry, row.entry):
            self.add("second_outcome", two_outcomes(row.entry.id), first, row)

    def _are_rivals(self, *entries: LogEntry) -> bool:
        records = [entry.record(self.group) for entry in entries]
        return len({record.signed.body for record in records if record}) == len(entries)


def span(first: int, last: int) -> str:
    return f"sequence {first}" if first == last else f"sequences {first} to {last}"


def two_outcomes(id: str) -> str:
    return f"two outcomes are signed for {id}, as also happens after a restore of the broker"
