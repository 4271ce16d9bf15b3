"""One nats-py connection, with its incoming messages framed here.

nats-py stops reading at a subject or header that is not tidy UTF-8. The broker stores and
redelivers whatever bytes a member sends, so one such message would stall every daemon for good.
This is the only module that touches nats-py's private parts.
"""

from collections.abc import Callable
from typing import NamedTuple

from nats.aio.client import Client
from nats.protocol.parser import Parser


class Frame(NamedTuple):
    subject: str
    reply: str
    head: bytes  # the raw header block
    data: bytes

    @property
    def status(self) -> bytes:
        """Such as b"404". A stored message can carry one too, so it proves nothing alone."""
        return self.head[9:12] if self.head[8:9] == b" " else b""


Receiver = Callable[[Frame], None]


def parse_headers(block: bytes) -> dict[str, str]:
    """The last of a repeated name wins: the broker adds its own after the sender's."""
    lines = (line.partition(":") for line in block.decode("latin-1").split("\r\n")[1:])
    return {name: value.strip() for name, colon, value in lines if colon}


class Link(Client):
    def __init__(self) -> None:
        super().__init__()
        self._ps = self._framer = _Framer(self)

    async def deliver(self, subject: str, receiver: Receiver) -> None:
        """Call `receiver` as each message is read, so that none is ever queued or dropped."""
        subscription = await self.subscribe(subject)
        self._framer.receivers[subscription._id] = receiver


class _Framer(Parser):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.receivers: dict[int, Receiver] = {}
        self._unread = bytearray()

    async def parse(self, data: bytes = b"") -> None:
        unread = self._unread
        unread += data
        while (line_end := unread.find(b"\r\n")) >= 0:
            start = line_end + 2
            verb, *fields = unread[:line_end].decode("latin-1").split(" ")
            if verb != "MSG" and verb != "HMSG":
                control = bytes(unread[:start])
                del unread[:start]
                await super().parse(control)
                continue
            end = start + int(fields.pop())
            if len(unread) < end + 2:
                return
            body = start + int(fields.pop()) if verb == "HMSG" else start
            subject, sid, *reply = fields
            frame = Frame(
                subject, "".join(reply), bytes(unread[start:body]), bytes(unread[body:end])
            )
            del unread[: end + 2]
            if receiver := self.receivers.get(int(sid)):
                receiver(frame)
