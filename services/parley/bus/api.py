"""Calls to the JetStream API."""

import asyncio
import time

import msgspec
from msgspec import Struct

from parley.bus.connection import PATIENCE, RETRY_PAUSE, Connection
from parley.bus.errors import BusError, NoStream, Unreachable

NO_MESSAGE = 10037
NO_STREAM = 10059
STORE_FAILED = 10077  # the subject is taken, or the stream is full
CAP_REQUIRED = 10113
NO_ROOM = (10002, 10023, 10047)

_WHILE_ELECTING = (10005, 10008, 10009, 10118)


class Failure(Struct):
    code: int = 0
    err_code: int = 0
    description: str = ""


class Message(Struct):
    subject: str
    seq: int
    time: str
    data: bytes = b""
    hdrs: bytes = b""


class State(Struct):
    messages: int
    first_seq: int
    last_seq: int
    bytes: int = 0
    subjects: dict[str, int] = {}


class Reply(Struct):
    """The parts of any reply that Parley reads."""

    error: Failure | None = None
    message: Message | None = None
    state: State | None = None
    ts: str = ""  # the broker's clock
    config: dict[str, object] = {}
    consumers: list[str] | None = None
    total: int = 0  # of the consumers, which come in pages
    num_waiting: int = 0  # pull requests that are open


_decode = msgspec.json.Decoder(Reply).decode


async def call(
    connection: Connection,
    subject: str,
    data: bytes = b"",
    headers: dict[str, str] | None = None,
    *,
    expect: tuple[int, ...] = (),
) -> Reply:
    """Raises for any error whose code is not in `expect`."""
    give_up = time.monotonic() + PATIENCE
    while True:
        frame = await connection.request(subject, data, headers)
        try:
            reply = _decode(frame.data)
        except ValueError:
            raise BusError(f"the reply to {subject} is not JetStream's") from None
        if (error := reply.error) is None or error.err_code in expect:
            return reply
        if error.err_code == NO_STREAM:
            raise NoStream(f"the broker has no stream for {subject}")
        if error.err_code not in _WHILE_ELECTING and error.code < 500:
            raise BusError(f"the broker refused {subject}: {error.description}")
        if time.monotonic() > give_up:
            raise Unreachable(f"the broker cannot serve {subject}: {error.description}")
        await asyncio.sleep(RETRY_PAUSE)
