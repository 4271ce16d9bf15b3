"""Holds a copy against the broker's whole log, against its receipts, or against another member."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from parley.audit_log.copy import LogCopy, Row
from parley.audit_log.faults import Faults, span, two_outcomes
from parley.audit_log.mirror import Diverged, entry_of, extend, seq_of
from parley.bus.bus import Bounds, Bus
from parley.bus.following import WINDOW, read_bounds, read_window, windows
from parley.bus.names import is_id
from parley.bus.stored import Stored
from parley.protocol.checks import Check
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion, NotARecipient, UnknownKey
from parley.protocol.group.identity import Identity
from parley.protocol.group.roster import Group
from parley.protocol.log.checkpoints import VerifiedCheckpoint
from parley.protocol.log.merkle import proves_consistency
from parley.protocol.messages.receipts import AuthenticReceipt, open_receipt

_RECEIPT_WINDOW = 8  # a receipt can take megabytes


@dataclass(frozen=True, slots=True)
class Comparison:
    faults: Faults
    findings: list[Check]  # what else there is to say

    @property
    def checks(self) -> list[Check]:
        return [*self.findings, *self.faults.checks()]


async def reach(bus: Bus, copy: LogCopy, size: int) -> None:
    """Catch up with another member's longer checkpoint, as far as the broker allows."""
    await _advance(bus, copy, await read_bounds(bus, "audit", expect=size))


async def compare_with_broker(
    bus: Bus, copy: LogCopy, identity: Identity, grace: float
) -> Comparison:
    """A receipt younger than `grace` seconds may still be waiting for its audit record."""
    copy.check_whole()
    findings = [Check("copy", "passed", "every stored hash follows from the records")]
    earlier = await read_bounds(bus, "audit", expect=seq_of(copy.last()))
    with suppress(Diverged):  # being behind is no difference, and a real one is found below
        await _advance(bus, copy, earlier)
    last = copy.last()
    faults = Faults(copy, identity.group, copy.tree(last.index + 1 if last else 0))

    await _compare_records(bus, faults, await read_bounds(bus, "audit", expect=seq_of(last)))
    if not faults.counts["altered"] and not faults.counts["reordered"]:
        faults.add_gap(seq_of(last) + 1, earlier.last)
    if not (in_records := faults.counts.total()):
        detail = f"{faults.tree.size:,} signed by the coordinator, and the same on the broker"
        findings.append(Check("records", "passed", detail))

    due = bus.clock.now() - int(grace * 1000)
    logged, waiting, spoilt = await _compare_receipts(bus, faults, identity, due)
    if spoilt:
        detail = f"{spoilt:,} receipts are missing or altered, on the broker or in its archive"
        findings.append(Check("archive", "failed", detail))
    elif faults.counts.total() == in_records:
        findings.append(Check("receipts", "passed", f"{logged:,} with an audit record"))
    if faults.newer and not faults.counts:
        raise faults.newer  # a log that was not read whole does not pass
    if waiting:
        findings.append(Check("receipts", "skipped", f"{waiting:,} too new to need a record yet"))
    return Comparison(faults, findings)


def compare_with_member(copy: LogCopy, group: Group, theirs: VerifiedCheckpoint) -> Comparison:
    """Call `reach` first if `theirs` is the longer: then the broker has no more to show."""
    tree, who = copy.tree(), theirs.signed_by
    if theirs.size <= tree.size:
        proof = tree.consistency_proof(theirs.size)
        if proves_consistency(proof, theirs.size, theirs.root, tree.size, tree.root()):
            detail = f"the {theirs.size:,} records signed by {who} begin these {tree.size:,}"
            return Comparison(Faults(copy, group, tree), [Check("history", "passed", detail)])
    copy.check_whole()
    faults = Faults(copy, group, copy.tree(min(theirs.size, tree.size)))
    if theirs.size <= tree.size:
        detail = f"{who} signed another history of the first {theirs.size:,} records"
        faults.add("forked", detail, checkpoint=theirs.note)
    else:
        detail = f"{who} signed for {theirs.size:,} records, and this copy gets only {tree.size:,}"
        faults.add("withheld", detail, checkpoint=theirs.note)
    return Comparison(faults, [])


async def _advance(bus: Bus, copy: LogCopy, bounds: Bounds) -> None:
    async for _ in extend(bus, copy, bounds):
        pass


async def _compare_records(bus: Bus, faults: Faults, bounds: Bounds) -> None:
    rows, previous_seq = islice(faults.copy.rows(), faults.tree.size), 0
    lost: tuple[Row, Row] | None = None  # the ends of a run that the broker no longer has
    while page := list(islice(rows, WINDOW)):
        await faults.inspect(page, previous_seq)
        previous_seq = page[-1].entry.seq
        shown: dict[int, Stored] = {}
        for run in _runs(page):
            shown |= {found.seq: found for found in await read_window(bus, "audit", bounds, run)}
        for row in page:
            if (stored := shown.get(row.entry.seq)) is None:
                lost = (lost[0] if lost else row, row)
                continue
            if lost:
                _add_loss(faults, bounds, *lost)
                lost = None
            if (entry := entry_of(stored)) != row.entry:
                faults.add_change(row, entry)
    if lost:
        _add_loss(faults, bounds, *lost)


def _runs(page: list[Row]) -> list[range]:
    """The consecutive sequences in a page: all of it, unless the log has gaps."""
    runs: list[range] = []
    for row in page:
        start = runs.pop().start if runs and runs[-1].stop == row.entry.seq else row.entry.seq
        runs.append(range(start, row.entry.seq + 1))
    return runs


def _add_loss(faults: Faults, bounds: Bounds, first: Row, last: Row) -> None:
    count = last.index + 1 - first.index
    which = first.entry.id if count == 1 else f"{count:,} records"
    detail = f"the broker no longer has {span(first.entry.seq, last.entry.seq)}: {which}"
    if count == faults.tree.size:
        faults.add("wiped", detail, first)
    elif last.entry.seq > bounds.last or first.entry.seq < bounds.first:
        faults.add("truncated", detail, first)
    else:
        faults.add("deleted", detail, first)


async def _compare_receipts(
    bus: Bus, faults: Faults, identity: Identity, due: int
) -> tuple[int, int, int]:
    """How many have a record, how many may yet get one, and how many an archive has spoilt."""
    logged = waiting = spoilt = 0
    bounds, has_archive = await read_bounds(bus, "receipt"), await bus.archived.retention()
    for window in windows(bounds, size=_RECEIPT_WINDOW):
        # After one loss, a second look at each window would only slow the rest.
        found = await read_window(
            bus, "receipt", bounds._replace(messages=0) if spoilt else bounds, window
        )
        spoilt += len(window) - len(found) if has_archive else 0
        for stored in found:
            if not is_id(stored.id):
                continue
            try:
                receipt = _open(faults, identity, stored)
            except CheckFailed:
                # Only a receipt that auditors could read is archived.
                receipt = None
                spoilt += await bus.archived.read("receipt", stored.id, None) == stored
            if held := faults.held(stored.id):
                logged += 1
                _compare_outcomes(faults, held[0], receipt)
            elif await has_record(bus, stored.id):
                logged += 1
            elif stored.time > due:
                waiting += 1
            else:
                detail = f"{stored.id} has a receipt and no audit record"
                faults.add("unlogged", detail, id=stored.id)
    return logged, waiting, spoilt


async def has_record(bus: Bus, id: str) -> bool:
    return (await read_bounds(bus, "audit")).messages > 0 and await bus.read(
        "audit", id
    ) is not None


def _open(faults: Faults, identity: Identity, stored: Stored) -> AuthenticReceipt | None:
    """None for a decision that this member had no part in."""
    try:
        return open_receipt(identity, stored.id, stored.data, stored.time)[0]
    except NewerVersion as error:
        faults.newer = error
        return None
    except (NotARecipient, UnknownKey):
        return None


def _compare_outcomes(faults: Faults, row: Row, receipt: AuthenticReceipt | None) -> None:
    if receipt and (claimed := row.entry.claimed):
        outcome = (receipt.body.outcome.status, receipt.transcript_sha256)
        differs = (claimed.status, claimed.transcript_sha256) != outcome
        if differs and row.entry.record(faults.group):
            faults.add("second_outcome", two_outcomes(claimed.id), row, receipt=receipt.signed)
