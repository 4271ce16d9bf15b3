"""What members and the broker tell each other about quotas. See `parley.broker.quotas`."""

import asyncio
import time
from contextlib import suppress

import msgspec

from parley.bus import api
from parley.bus.connection import Connection
from parley.bus.errors import BusError, Full
from parley.bus.names import Names
from parley.bus.presence import presence_subject
from parley.protocol.messages.shapes import Kind

# Receipts and audit records are not counted: to hold the coordinator back would stop everyone.
COUNTED: tuple[Kind, ...] = ("seed", "ballot", "confirm", "proposal")

# The consumer with which the broker counts. Its metadata says who is held back, and why.
METER = "quota"

# In a request to have a message again: it is kept only because it cannot be read yet.
UNREADABLE = b',"unreadable":true'

PAUSED = "it writes faster than the broker can store"

# A hold does not wait for its notice, so the refusal can come first.
_LOOKS, _BETWEEN_LOOKS = 8, 0.25


class OverQuota(Full):
    """The broker takes no more writes from this member for a while."""


async def wait_out_pause(connection: Connection, names: Names, member: str, give_up: float) -> bool:
    """Call once a write has been refused. True to try it again, False if no quota is the cause."""
    if (notice := await _read_notice(connection, names, member)) is None:
        return False
    if notice != PAUSED or time.monotonic() > give_up:
        raise OverQuota(f"{member} is over its quota at the broker: {notice}") from None
    await asyncio.sleep(1)
    return True


async def _read_notice(connection: Connection, names: Names, member: str) -> str | None:
    with suppress(BusError):  # other brokers keep no quotas
        for _ in range(_LOOKS):
            meter = await api.call(connection, presence_subject(names, METER))
            notices = msgspec.convert(meter.config.get("metadata", {}), dict[str, str])
            if notice := notices.get(names.token(member)):
                return notice
            await asyncio.sleep(_BETWEEN_LOOKS)
    return None
