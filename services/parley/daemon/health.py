"""Whether a daemon can serve decisions. A broker can take logins while its streams are gone."""

import asyncio
from collections.abc import Iterable

from parley.bus.bus import Bus
from parley.bus.errors import BusError
from parley.bus.names import KINDS
from parley.protocol.messages.shapes import Kind

PATIENCE = 2.0
_TROUBLE_LASTS = 3.0  # longer than the wait before a pull or a write is tried again


async def why_unhealthy(bus: Bus | None, kinds: Iterable[Kind] = KINDS) -> str | None:
    """None if all is well. The words are fixed, since anyone who asks can read them."""
    if bus is None or not bus.connection.is_up:
        return "not logged in to a broker"
    for trouble, time in bus.connection.troubles.items():
        if asyncio.get_running_loop().time() < time + _TROUBLE_LASTS:
            return trouble
    try:
        async with asyncio.timeout(PATIENCE):
            for kind in kinds:
                await bus.bounds(kind)
    except (BusError, TimeoutError):
        return "the broker does not serve this group's streams"
    return None
