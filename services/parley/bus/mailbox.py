"""For requests that must not be repeated, and for those that have many replies."""

import asyncio
import os
from contextlib import suppress
from typing import Self

from parley.bus.connection import Connection
from parley.bus.errors import Unreachable
from parley.bus.link import Frame


class Mailbox:
    """It serves until the connection is lost, since a reply may be missing after that."""

    def __init__(self, connection: Connection, patience: int) -> None:
        self._connection, self._reconnects = connection, connection.reconnects
        self._patience = patience  # in seconds, for each reply
        self.subject = f"{connection.inbox}.{os.urandom(8).hex()}"
        self._frames: asyncio.Queue[Frame] = asyncio.Queue()

    @classmethod
    async def open(cls, connection: Connection, patience: int) -> Self:
        mailbox = cls(connection, patience)
        await connection.subscribe(mailbox.subject, mailbox._frames.put_nowait)
        return mailbox

    def send(self, subject: str, data: bytes) -> None:
        self._connection.send(subject, data, self.subject)

    async def next(self) -> Frame:
        for _ in range(self._patience):
            frame = None
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    frame = await self._frames.get()
            if self._connection.reconnects != self._reconnects or not self._connection.is_up:
                break
            if frame:
                return frame
        raise Unreachable(f"the broker at {self._connection.endpoint} went silent; try again")
