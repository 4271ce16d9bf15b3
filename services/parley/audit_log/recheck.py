"""A third party's check of someone else's evidence. It needs no copy of the log."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack

from parley.audit_log.comparison import has_record
from parley.audit_log.mirror import entry_of
from parley.bus.bus import Bounds, Bus
from parley.bus.following import read_bounds, read_window
from parley.bus.stored import Stored
from parley.protocol.checks import Check
from parley.protocol.errors import CheckFailed
from parley.protocol.group.roster import Group
from parley.protocol.log.checkpoints import verify_checkpoint
from parley.protocol.log.evidence import Claim, Evidence, Proven, check_fault

Connect = Callable[[], AbstractAsyncContextManager[Bus]]


async def recheck(group: Group, evidence: Evidence, connect: Connect | None) -> list[Check]:
    """One line for each fault, "passed" if it is real. Connects only if signatures cannot say."""
    try:
        checkpoint = verify_checkpoint(group, evidence.checkpoint)
    except CheckFailed as error:
        return [Check.failed(error)]
    checks = []
    bus: Bus | None = None
    async with AsyncExitStack() as stack:
        for fault in evidence.faults:
            try:
                found = check_fault(group, checkpoint, fault)
            except CheckFailed as error:
                checks.append(Check(fault.code, "failed", error.detail))
                continue
            if isinstance(found, Proven):
                checks.append(Check(fault.code, "passed", found.detail))
            elif connect is None:
                detail = f"not checked, as it takes a login to the broker: {found.detail}"
                checks.append(Check(fault.code, "skipped", detail))
            else:
                bus = bus or await stack.enter_async_context(connect())
                if await _is_so(bus, group, found):
                    checks.append(Check(fault.code, "passed", found.detail))
                else:
                    detail = f"the broker does not bear out that {found.detail}"
                    checks.append(Check(fault.code, "failed", detail))
    return checks


async def _is_so(bus: Bus, group: Group, claim: Claim) -> bool:
    if claim.that == "never_logged":
        closed = await bus.read("receipt", claim.id) is not None
        return closed and not await has_record(bus, claim.id)
    bounds = await read_bounds(bus, "audit", expect=claim.seq)
    if claim.that == "ends_before":
        return bounds.messages < claim.seq
    if claim.that == "skips":
        return claim.seq <= bounds.last and not await _read(bus, bounds, claim.seq)
    shown = [found for entry in claim.entries for found in await _read(bus, bounds, entry.seq)]
    same = tuple(map(entry_of, shown)) == claim.entries
    match claim.that:
        case "lacks":
            return not shown
        case "differs":
            return bool(shown) and not same
        case "holds":
            return same
        case "holds_invalid":
            return same and not claim.entries[0].record(group, shown[0].time)


async def _read(bus: Bus, bounds: Bounds, seq: int) -> list[Stored]:
    return await read_window(bus, "audit", bounds, range(seq, seq + 1))
