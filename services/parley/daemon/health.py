"""Whether a daemon can serve decisions. A broker can take logins while its streams are gone."""

import asyncio
from collections.abc import Iterable, Sequence

from parley.bus.bus import Bus
from parley.bus.errors import BusError
from parley.bus.names import KINDS, kinds_of
from parley.protocol.group.identity import Identity
from parley.protocol.messages.shapes import Kind

PATIENCE = 2.0
_NO_ID = "0" * 32  # an owner may read the seed stream, but not ask for its state
_TROUBLE_LASTS = 3.0  # longer than the wait before a pull or a write is tried again


def streams_for(identity: Identity) -> Sequence[Kind]:
    """Those that its daemon needs. Only an owner may read a blind group's seeds."""
    return kinds_of(identity.group) if identity.holds("owner") else KINDS


async def why_unhealthy(bus: Bus | None, kinds: Iterable[Kind]) -> str | None:
    """None if all is well. The words are fixed, since anyone who asks can read them."""
    if bus is None or not bus.connection.is_up:
        return "not logged in to a broker"
    for trouble, time in bus.connection.troubles.items():
        if asyncio.get_running_loop().time() < time + _TROUBLE_LASTS:
            return trouble
    try:
        async with asyncio.timeout(PATIENCE):
            for kind in kinds:
                await (bus.read_next(kind, _NO_ID, 0) if kind == "seed" else bus.bounds(kind))
    except (BusError, TimeoutError):
        return "the broker does not serve this group's streams"
    return None
