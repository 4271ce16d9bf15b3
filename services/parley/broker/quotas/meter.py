"""Learns what was stored, and by whom, without reading a ballot."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from parley.bus import api
from parley.bus.connection import Connection
from parley.bus.link import Frame
from parley.bus.mailbox import Mailbox
from parley.bus.names import Names, ack_numbers, is_id
from parley.bus.quotas import METER, UNREADABLE
from parley.bus.stored import Stored
from parley.protocol.limits import MAX_MESSAGE_BYTES
from parley.protocol.messages.shapes import Kind
from parley.runtime.recent import Recent

_PATIENCE = 60
_REMEMBERED_BYTES = 4 * 1024 * 1024
_PULL = msgspec.json.encode({"batch": 10**6, "max_bytes": MAX_MESSAGE_BYTES, "no_wait": True})

# A sender can add headers of the same names. The server's own comes last, and is the one read.
_SIZE = b"Nats-Msg-Size: "
_ORIGIN = b"Nats-Request-Info: "
_ACCOUNT = re.compile(rb'"acc":"parley-[0-9a-f]+-([0-9a-f]+)"')


class Write(NamedTuple):
    id: str
    seq: int
    size: int
    writer: str  # a member's token. Empty for a proposal that was not seen to arrive


def writer_of(arrival: Frame) -> str:
    """The token in the name of the account from which a message has just come, if a member's."""
    account = _ACCOUNT.search(arrival.head.rpartition(_ORIGIN)[2])
    return account[1].decode() if account else ""


class Meter:
    def __init__(self, connection: Connection, names: Names) -> None:
        self._connection, self._names = connection, names
        self._proposers: Recent[str] = Recent(_REMEMBERED_BYTES)  # by subject
        self._verdicts: list[tuple[int, bool]] = []
        self._mailbox: Mailbox | None = None
        self._notices: Mapping[str, str] = {}
        self._counted: set[Kind] = set()

    async def listen(self) -> None:
        """The server says which account a message came from, but does not store that."""
        await self._connection.subscribe(self._names.slots("proposal"), self._on_proposal)
        coordinator = self._names.consumer("proposal", "coordinator", "")
        for acks in (coordinator.acks, coordinator.acks_v2):
            await self._connection.subscribe(acks, self._on_ack)

    def start_again(self) -> None:
        self._mailbox = None
        self._counted.clear()

    def verdicts(self) -> list[tuple[int, bool]]:
        """Each proposal that the coordinator has seen since the last call, and if it is junk."""
        verdicts, self._verdicts = self._verdicts, []
        return verdicts

    async def writes(self, kind: Kind) -> list[Write]:
        """What was stored since the last call."""
        if kind not in self._counted:
            await self._put_consumer(kind)
        self._mailbox = self._mailbox or await Mailbox.open(self._connection, _PATIENCE)
        self._mailbox.send(f"{self._names.api('CONSUMER.MSG.NEXT', kind)}.{METER}", _PULL)
        writes = []
        while (frame := await self._mailbox.next()).reply:
            stored = Stored.delivered(frame)
            size = len(frame.subject) + len(frame.head) + int(frame.head.rpartition(_SIZE)[2])
            writer = self._proposers.pop(frame.subject) if kind == "proposal" else stored.member
            writes.append(Write(stored.id, stored.seq, size, writer or ""))
        if frame.status == b"503":
            self._counted.remove(kind)
        return writes

    async def has(self, kind: Kind, id: str) -> bool:
        if not is_id(id):
            return False
        query = msgspec.json.encode({"subjects_filter": self._names.slot(kind, id)})
        reply = await api.call(self._connection, self._names.api("STREAM.INFO", kind), query)
        return bool(reply.state and reply.state.subjects)

    async def post(self, notices: Mapping[str, str]) -> None:
        """Leave each member that is held back the reason, under its token."""
        self._notices = notices
        await self._put_consumer("proposal")

    async def _put_consumer(self, kind: Kind) -> None:
        config = {
            "name": METER,
            "deliver_policy": "new",
            "ack_policy": "none",
            "headers_only": True,
            "mem_storage": True,
            "inactive_threshold": 600 * 10**9,
            **({"filter_subject": self._names.slots(kind)} if kind == "ballot" else {}),
            **({"metadata": self._notices} if kind == "proposal" else {}),
        }
        request = msgspec.json.encode({"stream_name": self._names.stream(kind), "config": config})
        subject = f"{self._names.api('CONSUMER.CREATE', kind)}.{METER}"
        await api.call(self._connection, subject, request)
        self._counted.add(kind)

    def _on_proposal(self, frame: Frame) -> None:
        """The first to write a slot is its writer, since the stream refuses the rest."""
        if self._proposers.get(frame.subject) is None:
            self._proposers.put(frame.subject, writer_of(frame), len(frame.subject))

    def _on_ack(self, frame: Frame) -> None:
        """Only the first counts: a coordinator's successor cannot read an older proposal."""
        match ack_numbers(frame.subject):
            case ["1", seq, *_] if seq.isdecimal() and frame.data != b"+WPI":
                self._verdicts.append(
                    (int(seq), frame.data == b"+TERM" or UNREADABLE in frame.data)
                )
