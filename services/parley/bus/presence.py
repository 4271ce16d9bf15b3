"""Which members' daemons are up. One that is has a pull request open for proposals."""

import asyncio

from parley.bus import api
from parley.bus.connection import Connection
from parley.bus.names import CONSUMES, Names
from parley.protocol.group.roster import Role, Roster

_NO_CONSUMER = 10014
_LOOKS = 3
_PAUSE = 0.15  # between two requests, a daemon has none open


def presence_subject(names: Names, consumer: str = "*") -> str:
    return f"{names.api('CONSUMER.INFO', 'proposal')}.{consumer}"


async def daemons_up(
    connection: Connection, names: Names, roster: Roster
) -> dict[tuple[str, Role], bool]:
    async def is_up(member: str, role: Role) -> bool:
        subject = presence_subject(names, names.consumer("proposal", role, member).name)
        for _ in range(_LOOKS):
            if (await api.call(connection, subject, expect=(_NO_CONSUMER,))).num_waiting:
                return True
            await asyncio.sleep(_PAUSE)
        return False

    daemons = [(member, role) for role in CONSUMES for member in roster.names(role)]
    found = await asyncio.gather(*(is_up(*daemon) for daemon in daemons))
    return dict(zip(daemons, found, strict=True))
