"""Hands events to a user's program: in order, at least once, and never stuck on one."""

import asyncio

import msgspec

from parley import clock
from parley.client.events.cursor import Cursor
from parley.client.events.event import Event
from parley.runtime.logs import log
from parley.runtime.programs import Program

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60.0


async def deliver(
    event: Event, program: Program, cursor: Cursor, attempts: int, timeout: float
) -> bool:
    """False if the event was set aside."""
    line, pause = msgspec.json.encode(event), _FIRST_PAUSE
    while failure := await program.run(line, timeout):
        if not (attempts := attempts - 1):
            cursor.set_aside(event["subject"], clock.now(), failure, line)
            log().error("set_aside", id=event["id"], cause=failure)
            return False
        log().warning("will_retry", kind="event", id=event["id"], cause=failure, pause=pause)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
    cursor.delivered(event["subject"])
    return True
