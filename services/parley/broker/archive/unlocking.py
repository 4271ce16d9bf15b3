"""Remakes a stream without `deny_delete` and `deny_purge`, which no update can switch off.

The server's own snapshot and restore keep every sequence, time and consumer. The stream takes no
writes from before the snapshot until it is whole again, and members repeat those meanwhile.

The snapshot is on disk before the stream is deleted, and stays until the new stream is in use. So
after a kill at any step, `finish_unlocking` goes on from there.
"""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from parley.broker.archive.streams import configure, describe, is_locked
from parley.bus import api
from parley.bus.bus import Bus
from parley.bus.connection import PATIENCE, RETRY_PAUSE
from parley.bus.errors import BusError, NoStream, Unreachable
from parley.bus.link import Frame
from parley.bus.streams import stream_config
from parley.files.disk import write_bytes
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.messages.shapes import Kind
from parley.runtime.logs import log

MOVED: tuple[Kind, ...] = ("proposal", "seed", "ballot", "receipt", "confirm")

_CHUNK = 128 * 1024
_LONGEST_SILENCE = 600  # seconds. The last step of a restore reads the whole stream


class _Replica(msgspec.Struct):
    current: bool = False
    lag: int = 0


class _Cluster(msgspec.Struct):
    replicas: list[_Replica] = []


class _Reply(msgspec.Struct):
    """The one that begins a snapshot is the first line of its file. The server's bytes follow."""

    config: dict[str, object] = {}
    state: dict[str, object] = {}
    cluster: _Cluster = msgspec.field(default_factory=_Cluster)
    deliver_subject: str = ""
    error: api.Failure | None = None


async def unlock(bus: Bus, kind: Kind, folder: Path) -> None:
    if is_locked(config := (await describe(bus, kind)).config):
        log().info("unlocking", stream=kind)
        await configure(bus, kind, {**config, "subjects": [_fence(bus, kind)]})
        try:
            await _save(bus, kind, _path(folder, kind))
        except ParleyError:
            await _finish(bus, kind, folder)  # with no snapshot, this only lets writes in again
            raise
        await _finish(bus, kind, folder)


async def finish_unlocking(bus: Bus, folder: Path) -> None:
    """Call before anything that would create a missing stream anew."""
    for kind in MOVED:
        await _finish(bus, kind, folder)


async def _finish(bus: Bus, kind: Kind, folder: Path) -> None:
    path = _path(folder, kind)
    try:
        found = await describe(bus, kind)
    except NoStream:
        found = None
    is_fenced = found and found.config["subjects"] == [_fence(bus, kind)]
    if path.exists() and (is_fenced or not found):
        if found:
            delete = bus.names.api("STREAM.DELETE", kind)
            await api.call(bus.connection, delete, expect=(api.NO_STREAM,))
        await _restore(bus, kind, path)
        await _until_replicated(bus, kind)
        await asyncio.to_thread(os.sync)  # the server does not sync what it restores
    elif path.exists() and found and is_locked(found.config):
        raise InputError(
            f"the {kind} stream was made anew while {path} held its messages; stop the members,"
            f" delete the stream {bus.names.stream(kind)}, and run this again"
        )
    if is_fenced or path.exists():
        usual, config = stream_config(bus.names, kind), (await describe(bus, kind)).config
        await configure(bus, kind, config | {"subjects": usual["subjects"]})
        path.unlink(missing_ok=True)


def _path(folder: Path, kind: Kind) -> Path:
    return folder / f"{kind}.snapshot"


def _fence(bus: Bus, kind: Kind) -> str:
    """In place of the stream's subjects. No member can write to it."""
    return f"{bus.names.root}.{kind}.fenced.fenced.fenced"


async def _save(bus: Bus, kind: Kind, path: Path) -> None:
    replies, chunks = await _Mailbox.open(bus), await _Mailbox.open(bus)
    wanted = msgspec.json.encode({"deliver_subject": chunks.subject, "chunk_size": _CHUNK})
    snapshot = await replies.ask(bus.names.api("STREAM.SNAPSHOT", kind), wanted)
    loop = asyncio.get_running_loop()

    async def next_chunk() -> bytes:
        chunk = await chunks.next()
        if chunk.status not in (b"", b"204"):
            raise BusError(f"the broker broke off its snapshot of the {kind} stream")
        if chunk.reply:
            bus.connection.send(chunk.reply, b"")
        return chunk.data

    def contents() -> Iterator[bytes]:
        yield msgspec.json.encode(snapshot) + b"\n"
        while data := asyncio.run_coroutine_threadsafe(next_chunk(), loop).result():
            yield data

    await asyncio.to_thread(write_bytes, path, contents())


async def _restore(bus: Bus, kind: Kind, path: Path) -> None:
    replies = await _Mailbox.open(bus)
    with path.open("rb") as file:
        saved = msgspec.json.decode(file.readline(), type=_Reply)
        config = saved.config | {"deny_delete": False, "deny_purge": False}
        request = msgspec.json.encode({"config": config, "state": saved.state})
        begun = await replies.ask(bus.names.api("STREAM.RESTORE", kind), request)
        while chunk := file.read(_CHUNK):
            await replies.ask(begun.deliver_subject, chunk)
    made = await replies.ask(begun.deliver_subject, b"")
    if any(made.state.get(name) != saved.state[name] for name in ("messages", "last_seq")):
        raise BusError(f"the broker restored only part of {path}")


async def _until_replicated(bus: Bus, kind: Kind) -> None:
    """In a cluster one node takes the restore, and the others then copy from it."""
    replies = await _Mailbox.open(bus)
    while True:
        found = await replies.ask(bus.names.api("STREAM.INFO", kind), b"")
        copies = 1 + sum(replica.current and not replica.lag for replica in found.cluster.replicas)
        if copies == found.config["num_replicas"]:
            return
        await asyncio.sleep(RETRY_PAUSE)


class _Mailbox:
    """For requests that must not be repeated, and for a snapshot's chunks."""

    def __init__(self, bus: Bus) -> None:
        self._connection, self._reconnects = bus.connection, bus.connection.reconnects
        self.subject = f"{bus.connection.inbox}.{os.urandom(8).hex()}"
        self._frames: asyncio.Queue[Frame] = asyncio.Queue()

    @classmethod
    async def open(cls, bus: Bus) -> "_Mailbox":
        mailbox = cls(bus)
        await bus.connection.subscribe(mailbox.subject, mailbox._frames.put_nowait)
        return mailbox

    async def next(self) -> Frame:
        for _ in range(_LONGEST_SILENCE):
            try:
                async with asyncio.timeout(1):
                    frame = await self._frames.get()
            except TimeoutError:
                frame = None
            # After a lost connection, a chunk may be missing.
            if self._connection.reconnects != self._reconnects or not self._connection.is_up:
                break
            if frame:
                return frame
        raise Unreachable("the broker went silent while a stream was remade; start again")

    async def ask(self, subject: str, data: bytes) -> _Reply:
        for _ in range(int(PATIENCE / RETRY_PAUSE)):
            self._connection.send(subject, data, self.subject)
            if (frame := await self.next()).status != b"503":
                break
            await asyncio.sleep(RETRY_PAUSE)  # nobody got it: a cluster's routes lag
        if frame.status or frame.data.startswith(b"-ERR"):
            raise BusError(f"the broker refused {subject}: {(frame.data or frame.status).decode()}")
        reply = msgspec.json.decode(frame.data or b"{}", type=_Reply)
        if reply.error:
            raise BusError(f"the broker refused {subject}: {reply.error.description}")
        return reply
