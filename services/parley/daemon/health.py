"""Whether a daemon can serve decisions. A broker can take logins while its streams are gone."""

import asyncio

from parley.bus.bus import Bus
from parley.bus.errors import BusError
from parley.bus.names import KINDS

PATIENCE = 2.0


async def ailment(bus: Bus | None) -> str | None:
    """None if all is well. The words are fixed, since anyone who asks can read them."""
    if bus is None or not bus.connection.is_up:
        return "not logged in to a broker"
    try:
        async with asyncio.timeout(PATIENCE):
            for kind in KINDS:
                await bus.bounds(kind)
    except (BusError, TimeoutError):
        return "the broker does not serve this group's streams"
    return None
