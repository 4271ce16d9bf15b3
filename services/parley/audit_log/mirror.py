"""Keeps a member's copy level with the broker's audit stream. It reads no other stream.

The copy grows only while the broker still shows its last entry, so it never holds the start of
one history and the end of another.
"""

import asyncio
from collections.abc import AsyncIterator, Callable

from parley.audit_log.copy import LogCopy, Row
from parley.audit_log.faults import Faults
from parley.bus.bus import Bounds, Bus
from parley.bus.errors import Unreachable
from parley.bus.following import read_bounds, read_window, windows
from parley.bus.stored import Stored
from parley.files.membership import Membership
from parley.protocol.errors import CheckFailed, ParleyError
from parley.protocol.group.roster import Group
from parley.protocol.log.entries import LogEntry
from parley.runtime import counters
from parley.runtime.logs import log

# Polling makes one commit serve many decisions, and notices a stream that has gone quiet or back.
POLL_SECONDS = 1.0

_ADVICE = "`parley audit verify` gathers the evidence"

Alarm = Callable[[CheckFailed], None]


class Diverged(CheckFailed):
    def __init__(self, what: str) -> None:
        super().__init__("diverged", f"{what}, so the copy stays as it is; {_ADVICE}")


async def extend(bus: Bus, copy: LogCopy, bounds: Bounds) -> AsyncIterator[tuple[list[Row], int]]:
    """Append up to `bounds.last`. Yields each committed batch, and the sequence before it."""
    last = copy.last()
    await _require_continuity(bus, bounds, last)
    for window in windows(bounds, after=seq_of(last)):
        found = await read_window(bus, "audit", bounds, window)
        messages = [(entry_of(stored), stored.time) for stored in found]
        # Another process may be writing the same copy; then go on from where it has got to.
        while fresh := [message for message in messages if message[0].seq > seq_of(last)]:
            await _require_continuity(bus, bounds, last)
            if rows := copy.append(fresh, after=last):
                yield rows, seq_of(last)
            last = copy.last()


async def catch_up(bus: Bus, copy: LogCopy, group: Group, alarm: Alarm) -> None:
    """`alarm` hears of faults among the new records. A fault in the log as a whole is raised."""
    bounds = await read_bounds(bus, "audit", expect=seq_of(copy.last()))
    newer = None
    async for rows, previous_seq in extend(bus, copy, bounds):
        faults = Faults(copy, group, copy.tree())
        await faults.inspect(rows, previous_seq)
        for check in faults.checks():
            alarm(CheckFailed(check.name, check.detail))
        newer = faults.newer or newer
    if lost := bounds.last - bounds.messages:
        raise CheckFailed("deleted", f"the broker has lost {lost:,} of its records; {_ADVICE}")
    if newer:
        raise newer


async def keep_copy(bus: Bus, membership: Membership, copy: LogCopy) -> None:
    """Follow the log until cancelled. No fault stops it: each is logged, once."""
    told = ""
    while True:
        try:
            await catch_up(bus, copy, membership.identity().group, _report)
            told = ""
        except Unreachable:
            pass  # the connection logs its own troubles
        except ParleyError as error:
            if str(error) != told:
                _report(error)
            told = str(error)
        await asyncio.sleep(POLL_SECONDS)


def entry_of(stored: Stored) -> LogEntry:
    try:
        signed = stored.signed
    except CheckFailed:
        signed = None
    return LogEntry.of(stored.seq, stored.id, stored.data, signed)


def seq_of(row: Row | None) -> int:
    return row.entry.seq if row else 0


def _report(error: ParleyError) -> None:
    if isinstance(error, CheckFailed):
        counters.add("alarms", error.code)
        log().error("audit_log_fault", check=error.code, cause=error.detail)
    else:
        log().error("audit_log_stalled", cause=str(error))


async def _require_continuity(bus: Bus, bounds: Bounds, last: Row | None) -> None:
    if last is None:
        return
    seq = last.entry.seq
    # Another writer of this copy may have seen later bounds.
    if bounds.last < seq and (bounds := await read_bounds(bus, "audit", expect=seq)).last < seq:
        raise Diverged(f"the broker's log has gone back from sequence {seq}")
    if (shown := await bus.read_seq("audit", seq)) and entry_of(shown) != last.entry:
        raise Diverged(f"the broker shows another record at sequence {seq}")
