"""Chooses the messages that leave the streams, and moves them: to the disk first, then away.

Members prefer the archive to the streams, slot by slot, so a decision reads the same when only
some of its messages have moved. A sweep may therefore stop anywhere, and keeps no state on disk.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

from parley.broker.archive import streams
from parley.broker.archive.store import Store
from parley.bus.archived import Retention
from parley.bus.bus import Bus
from parley.bus.names import is_id, kinds_of
from parley.bus.stored import Stored
from parley.protocol.decision.trust import weigh
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.group.roster import Group
from parley.protocol.limits import MIB
from parley.protocol.messages.attestations import verify_audit_record, verify_confirmation
from parley.protocol.messages.ballots import lacks_parcel, without_parcel
from parley.protocol.messages.shapes import Kind
from parley.runtime.recent import Recent

_BATCH_MESSAGES = 2_048
_BATCH_BYTES = 16 * MIB
_AT_ONCE = 8  # so many of the largest messages stay under the broker's limit for a slow reader
_MOST_AT_ONCE = 256
_LONGEST_PAUSE = 3_600_000


class _Waiting(NamedTuple):
    """A decision with old messages that must stay for now."""

    look_at: int
    seqs: list[int]


class Sweep:
    """What it has seen holds for one connection only, since the broker may be restored."""

    def __init__(self, bus: Bus, store: Store, retention: Retention) -> None:
        self._bus, self._store, self._retention = bus, store, retention
        self._has_finished = False  # until it has once, it reads few messages at a time
        self._seen: dict[Kind, int] = {}  # up to this sequence
        self._left: dict[Kind, list[int]] = {}  # archived, and not yet removed
        self._waiting: dict[Kind, dict[str, _Waiting]] = {}
        self._logged: Recent[int] = Recent(8 * _BATCH_MESSAGES)  # the audit record's time
        self._audited: Recent[bool] = Recent(_BATCH_MESSAGES)

    async def run(self, group: Group) -> int:
        """Moves what is due now, and returns how many decisions that was."""
        now, moved = self._bus.clock.now(), {}
        for kind in kinds_of(group):  # proposals come first, and the rest follow theirs
            if kind != "audit" and not streams.is_locked(
                (await streams.describe(self._bus, kind)).config
            ):
                moved[kind] = await self._sweep(group, kind, now)
        self._has_finished = True
        return moved.get("proposal", 0)

    async def _sweep(self, group: Group, kind: Kind, now: int) -> int:
        batch: list[Stored] = []
        size = count = 0
        async for window in self._old_messages(kind, now):
            verdicts = await asyncio.gather(*(self._may_go(group, kind, m, now) for m in window))
            for stored, may_go in zip(window, verdicts, strict=True):
                if not may_go:
                    self._wait(kind, stored, now)
                    continue
                if kind == "ballot" and group.is_ever_blind:
                    stored = stored._replace(data=without_parcel(stored.data))
                batch.append(stored)
                size, count = size + len(stored.data), count + 1
            if len(batch) >= _BATCH_MESSAGES or size >= _BATCH_BYTES:
                await self._move(kind, batch)
                batch, size = [], 0
        if batch or self._left.get(kind):
            await self._move(kind, batch)
        return count

    async def _move(self, kind: Kind, batch: list[Stored]) -> None:
        if messages := [stored for stored in batch if stored.kind == kind]:  # a stamp is empty
            self._store.add(messages)
        if kind == "ballot" and any(lacks_parcel(stored.data) for stored in messages[-1:]):
            await self._bus.stamp()  # so that no parcel stays for being the newest message
        seqs = [*self._left.get(kind, ()), *(stored.seq for stored in batch)]
        self._left[kind] = await streams.remove(self._bus, kind, seqs)

    async def _old_messages(self, kind: Kind, now: int) -> AsyncIterator[list[Stored]]:
        waiting = self._waiting.setdefault(kind, {})
        due = [id for id in waiting if waiting[id].look_at <= now or self._has_gone(id)]
        seqs = [seq for id in due for seq in waiting.pop(id).seqs]
        for start in range(0, len(seqs), _AT_ONCE):
            yield await streams.read(self._bus, kind, seqs[start : start + _AT_ONCE])
        cutoff = now - self._retention.of_kind(kind)
        count = _AT_ONCE
        while window := await streams.read_after(self._bus, kind, self._seen.get(kind, 0), count):
            if self._has_finished:  # or large messages could cut off every new sweep
                largest = max(len(stored.data) for stored in window)
                count = max(_AT_ONCE, min(4 * count, _MOST_AT_ONCE, _BATCH_BYTES // (largest + 1)))
            young = next((n for n, stored in enumerate(window) if stored.time > cutoff), None)
            if old := window[:young]:
                self._seen[kind] = old[-1].seq
                yield old
            if young is not None:
                return

    def _wait(self, kind: Kind, stored: Stored, now: int) -> None:
        """The longer it has been overdue, the less often it is looked at."""
        keep = self._retention.of_kind(kind)
        waiting = _Waiting(
            now + min((now - stored.time - keep) // 2, 10 * keep, _LONGEST_PAUSE), []
        )
        if is_id(stored.id):
            self._waiting[kind].setdefault(stored.id, waiting).seqs.append(stored.seq)

    def _has_gone(self, id: str) -> bool:
        return self._store.has(self._bus.names.slot("proposal", id))

    async def _may_go(self, group: Group, kind: Kind, stored: Stored, now: int) -> bool:
        if stored.kind != kind:
            return stored.subject.startswith(self._bus.names.clock(""))
        if not is_id(id := stored.id):
            return False
        cutoff = now - self._retention.of_kind(kind)
        if self._has_gone(id):
            return await self._was_logged(id, cutoff)
        if kind == "proposal":
            return await self._is_confirmed(group, stored, cutoff)
        if self._retention.of_kind(kind) == self._retention.keep:
            return False
        # A parcel is needed until every auditor has evaluated it.
        if not self._audited.get(id) and (proposal := await self._bus.read_live("proposal", id)):
            self._audited.put(id, await self._is_confirmed(group, proposal, cutoff, by_all=True))
        return bool(self._audited.get(id))

    async def _was_logged(self, id: str, cutoff: int) -> bool:
        """Streams from an older backup can lack the record that leads members to the archive."""
        if (time := self._logged.get(id)) is None:
            if (record := await self._bus.read_live("audit", id)) is None:
                return False
            self._logged.put(id, time := record.time)
        return time <= cutoff

    async def _is_confirmed(
        self, group: Group, proposal: Stored, cutoff: int, *, by_all: bool = False
    ) -> bool:
        """Closed by `cutoff`, refuted by no auditor, and attested if there are any."""
        id, roster = proposal.id, group.at(proposal.time)
        logged, *said = await asyncio.gather(
            self._bus.read_live("audit", id),
            *(self._bus.read_live("confirm", id, auditor) for auditor in roster.auditors),
        )
        if logged is None or logged.time > cutoff or (by_all and not all(said)):
            return False
        self._logged.put(id, logged.time)
        try:
            record = verify_audit_record(group, id, logged.signed, logged.time)
            heard = [verify_confirmation(group, id, it.signed, it.time) for it in said if it]
            return weigh(roster, record, heard).attested or not roster.auditors
        except (CheckFailed, NewerVersion):
            return False
