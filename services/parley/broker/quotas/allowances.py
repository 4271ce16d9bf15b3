"""How much each member has written lately, and who is therefore held back. No I/O."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from parley.protocol.limits import MIB

Quota = Literal["junk", "disk"]

JUNK_BYTES = 16 * MIB
JUNK_MESSAGES = 1_024
LEAST_DISK = 64 * MIB  # below this, the disk is at fault and not a member

_PERIOD: dict[Quota, int] = {"junk": 3_600_000, "disk": 86_400_000}
_RESUME_AT = 0.9  # of the limit, so that a member is not let in for one message at a time


class Hold(NamedTuple):
    quota: Quota
    until: int  # if nothing else changes


@dataclass(slots=True)
class _Use:
    """Bytes written, which are forgiven at the rate of one limit in each period."""

    level: float = 0
    is_over: bool = False


class Allowances:
    def __init__(self, now: int) -> None:
        self._uses: defaultdict[tuple[str, Quota], _Use] = defaultdict(_Use)
        self._at = now
        self._free: int | None = None
        self._lost = 0.0  # the room that the disk has lately lost, forgiven as a member's use is

    def stored(self, member: str, size: int) -> None:
        self._uses[member, "disk"].level += size

    def junk(self, member: str, size: int) -> None:
        self._uses[member, "junk"].level += max(size, JUNK_BYTES // JUNK_MESSAGES)

    def holds(self, now: int, free: int) -> dict[str, Hold]:
        """Who is held back now, with `free` bytes left on the disk."""
        passed, self._at = max(now - self._at, 0), now
        limits: dict[Quota, int] = {"junk": JUNK_BYTES, "disk": max(free, LEAST_DISK)}
        forgiven = passed * limits["disk"] / _PERIOD["disk"]
        before, self._free = free if self._free is None else self._free, free
        self._lost = max(self._lost + before - free - forgiven, 0)
        holds: dict[str, Hold] = {}
        for (member, quota), use in self._uses.items():
            limit, rate = limits[quota], limits[quota] / _PERIOD[quota]
            use.level = max(use.level - passed * rate, 0)
            if quota == "disk":  # what has been deleted since, such as a parcel, does not count
                use.level = min(use.level, self._lost)
            use.is_over = use.level > (_RESUME_AT * limit if use.is_over else limit)
            if use.is_over:
                hold = Hold(quota, now + round((use.level - _RESUME_AT * limit) / rate))
                holds[member] = max(hold, holds.get(member, hold), key=lambda it: it.until)
        return holds
