"""The server's own copy of a stream, which keeps every message's sequence and time.

A snapshot is a line of JSON with the stream's settings and state, and then the server's bytes.
"""

import asyncio
from collections.abc import Mapping
from typing import IO

import msgspec

from parley.bus import api
from parley.bus.connection import PATIENCE, RETRY_PAUSE, Connection
from parley.bus.errors import BusError
from parley.bus.mailbox import Mailbox
from parley.bus.names import Names

_CHUNK = 128 * 1024
_LONGEST_SILENCE = 600  # seconds. The last step of a restore reads the whole stream


class _Reply(msgspec.Struct):
    config: dict[str, object] = {}
    state: dict[str, object] = {}
    deliver_subject: str = ""
    error: api.Failure | None = None


async def take_snapshot(
    connection: Connection, names: Names, stream: str, file: IO[bytes], *, consumers: bool
) -> None:
    """It holds all that was stored when it began, and perhaps some more."""
    replies = await Mailbox.open(connection, _LONGEST_SILENCE)
    chunks = await Mailbox.open(connection, _LONGEST_SILENCE)
    wanted = {"deliver_subject": chunks.subject, "chunk_size": _CHUNK}
    request = msgspec.json.encode(wanted | {"no_consumers": not consumers})
    begun = await _ask(replies, f"{names.api_prefix}.STREAM.SNAPSHOT.{stream}", request)
    file.write(msgspec.json.encode(begun) + b"\n")
    while True:
        chunk = await chunks.next()
        if chunk.status not in (b"", b"204"):
            raise BusError(f"the broker broke off its snapshot of {stream}")
        if chunk.reply:
            connection.send(chunk.reply, b"")
        if not chunk.data:
            return
        await asyncio.to_thread(file.write, chunk.data)


async def restore_snapshot(
    connection: Connection, names: Names, snapshot: IO[bytes], settings: Mapping[str, object] = {}
) -> None:
    """Make the stream again, which must not exist. The server does not sync what it restores."""
    replies = await Mailbox.open(connection, _LONGEST_SILENCE)
    saved = msgspec.json.decode(snapshot.readline(), type=_Reply)
    stream = saved.config["name"]
    request = msgspec.json.encode({"config": {**saved.config, **settings}, "state": saved.state})
    begun = await _ask(replies, f"{names.api_prefix}.STREAM.RESTORE.{stream}", request)
    while chunk := snapshot.read(_CHUNK):
        await _ask(replies, begun.deliver_subject, chunk)
    made = await _ask(replies, begun.deliver_subject, b"")
    found, wanted = (msgspec.convert(it.state, api.State) for it in (made, saved))
    if found.messages < wanted.messages or found.last_seq < wanted.last_seq:
        raise BusError(f"the broker restored only part of {stream}")


async def _ask(replies: Mailbox, subject: str, data: bytes) -> _Reply:
    for _ in range(int(PATIENCE / RETRY_PAUSE)):
        replies.send(subject, data)
        if (frame := await replies.next()).status != b"503":
            break
        await asyncio.sleep(RETRY_PAUSE)  # nobody got it: a cluster's routes lag
    if frame.status or frame.data.startswith(b"-ERR"):
        raise BusError(f"the broker refused {subject}: {(frame.data or frame.status).decode()}")
    reply = msgspec.json.decode(frame.data or b"{}", type=_Reply)
    if reply.error:
        raise BusError(f"the broker refused {subject}: {reply.error.description}")
    return reply
