"""A member's copy of the audit log: keep it, check it and prove from it. See docs/audit.md."""

import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from parley.audit_log.comparison import Comparison, compare_with_broker, compare_with_member, reach
from parley.audit_log.copy import FILE_NAME, LogCopy, inclusion
from parley.audit_log.listing import Filter, listing
from parley.audit_log.mirror import catch_up, keep_copy
from parley.audit_log.recheck import recheck
from parley.bus.bus import Bus
from parley.client.member import Member
from parley.client.verifying import naming
from parley.files import read_text
from parley.files.disk import StrPath, display_name, require_writable
from parley.files.json_reader import parse_json
from parley.files.membership import load_group
from parley.protocol.checks import Check
from parley.protocol.errors import CheckFailed, InputError, ParleyError
from parley.protocol.group.identity import Identity
from parley.protocol.log.checkpoints import note_key, sign_checkpoint, verify_checkpoint
from parley.protocol.log.evidence import parse_evidence
from parley.protocol.log.proofs import format_proof
from parley.runtime.logs import log
from parley.runtime.tasks import together


class Audit(NamedTuple):
    """What a comparison found. After a fault, `evidence` is its file, or why there is none."""

    checks: list[Check]
    evidence: Path | InputError | None = None


class AuditLog:
    """The copy in the folder `data`. Only its async methods can need the broker."""

    def __init__(self, member: Member, data: StrPath) -> None:
        self.member, self._data = member, Path(data)

    async def sync(self, alarm: Callable[[CheckFailed], None]) -> tuple[int, int]:
        """Make the copy or bring it up to date. Gives its size before and after."""
        with LogCopy.open(self._data, self._identity) as copy:
            before = copy.tree().size
            try:
                await catch_up(await _bus(self.member), copy, self._identity.group, alarm)
            except CheckFailed as fault:
                alarm(fault)
            return before, copy.tree().size

    async def follow(self) -> None:
        """Keep the copy up to date until cancelled."""
        with LogCopy.open(self._data, identity := self._identity) as copy:
            bus = (await self.member.client(persist=True)).bus
            log().info("ready", role="follower", member=identity.name, group=identity.group.id)
            keeping = keep_copy(bus, self.member.membership, copy)
            await together(bus.connection.until_refused(), keeping)

    def records(
        self,
        prefix: str | None = None,
        statuses: Sequence[str] = (),
        since: int | None = None,
        until: int | None = None,
        last: int | None = None,
    ) -> Iterator[dict[str, object]]:
        """The oldest first. It needs no key."""
        group, start = load_group(self.member.group), "" if prefix is None else _id_prefix(prefix)
        with LogCopy.existing(self._data, group) as copy:
            yield from listing(copy, group, Filter(start, tuple(statuses), since, until, last))

    def checkpoint(self, size: int | None = None) -> str:
        with self._copy() as copy:
            if size is not None and size > (held := copy.tree().size):
                raise InputError(f"--size {size} is past the end of the copy, which holds {held:,}")
            return sign_checkpoint(self._identity, copy.tree(size))

    def verifier_key(self) -> str:
        return str(note_key(self._identity.group, self._identity.member))

    def prove(self, id: str) -> str:
        prefix = _id_prefix(id)
        with self._copy() as copy:
            rows = list(islice(copy.with_prefix(prefix), 2))
            if not rows:
                raise ParleyError(
                    f"the copy has no record of {prefix}; try `parley audit sync` first"
                )
            if rows[0].entry.id != rows[-1].entry.id:
                raise InputError(f"several ids start with {prefix}; give more of it")
            rows[0].entry.verify(self._identity.group, rows[0].time)
            tree = copy.tree()
            return format_proof(inclusion(tree, rows[0]), sign_checkpoint(self._identity, tree))

    async def verify(self, grace: float = 60, evidence: Path | None = None) -> Audit:
        """Compare the broker's whole log with the copy."""
        self.require_writable(evidence)
        with self._copy() as copy:
            found = await compare_with_broker(await _bus(self.member), copy, self._identity, grace)
            return self._conclude(found, evidence)

    async def compare(self, checkpoint: StrPath, evidence: Path | None = None) -> Audit:
        """Check another member's checkpoint file. Connects only if the copy is the shorter."""
        group, note = self._identity.group, read_text(checkpoint)
        self.require_writable(evidence, checkpoint)
        with naming(checkpoint):
            theirs = verify_checkpoint(group, note)
        with self._copy() as copy:
            if theirs.size > copy.tree().size:
                await reach(await _bus(self.member), copy, theirs.size)
            return self._conclude(compare_with_member(copy, group, theirs), evidence)

    def require_writable(self, out: StrPath | None, *inputs: StrPath) -> None:
        """Refuse to write over the copy, the member's own files or `inputs`."""
        if out:
            own = [self.member.group, self.member.key, self._data / FILE_NAME]
            require_writable(out, [*inputs, *own])

    @property
    def _identity(self) -> Identity:
        return self.member.membership.identity()

    def _copy(self) -> AbstractContextManager[LogCopy]:
        return LogCopy.existing(self._data, self._identity.group, self._identity.name)

    def _conclude(self, found: Comparison, evidence: Path | None) -> Audit:
        if not found.faults.kept:
            if any(check.state == "failed" for check in found.findings):
                return Audit(found.checks, InputError("only the broker can show that to others"))
            return Audit(found.checks)
        try:
            return Audit(found.checks, found.faults.save_evidence(self._identity, evidence))
        except InputError as error:  # a full disk must not hide the faults
            return Audit(found.checks, error)


async def recheck_evidence(member: Member, path: StrPath) -> list[Check]:
    """Check someone else's evidence. Without a key, what only the broker can show is skipped."""
    group, document = load_group(member.group), parse_json(read_text(path), display_name(path))
    connect = (lambda: _lent(member)) if member.key and member.membership else None
    with naming(path):
        return await recheck(group, parse_evidence(document), connect)


async def _bus(member: Member) -> Bus:
    return (await member.client()).bus


@asynccontextmanager
async def _lent(member: Member) -> AsyncIterator[Bus]:
    yield await _bus(member)


def _id_prefix(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{1,32}", prefix := text.strip().lower()):
        raise InputError(f"{text!r:.80} is not a decision id, or the start of one")
    return prefix
