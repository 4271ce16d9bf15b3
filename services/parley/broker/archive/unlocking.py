"""Remakes a stream without `deny_delete` and `deny_purge`, which no update can switch off.

The server's own snapshot and restore keep every sequence, time and consumer. The stream takes no
writes from before the snapshot until it is whole again, and members repeat those meanwhile.

The snapshot is on disk before the stream is deleted, and stays until the new stream is in use. So
after a kill at any step, `finish_unlocking` goes on from there.
"""

import asyncio
import os
from pathlib import Path

import msgspec

from parley.broker.archive.streams import LOCKS, configure, describe, is_locked
from parley.bus import api
from parley.bus.bus import Bus
from parley.bus.connection import RETRY_PAUSE
from parley.bus.errors import NoStream
from parley.bus.snapshots import restore_snapshot, take_snapshot
from parley.bus.streams import stream_config
from parley.files.disk import writing
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.messages.shapes import Kind
from parley.runtime.logs import log

MOVED: tuple[Kind, ...] = ("proposal", "seed", "ballot", "receipt", "confirm")


class _Replica(msgspec.Struct):
    current: bool = False
    lag: int = 0


class _Cluster(msgspec.Struct):
    replicas: list[_Replica] = []


class _Info(msgspec.Struct):
    config: dict[str, object] = {}
    cluster: _Cluster = msgspec.field(default_factory=_Cluster)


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
        with path.open("rb") as snapshot:
            unlocked = dict.fromkeys(LOCKS, False)
            await restore_snapshot(bus.connection, bus.names, snapshot, unlocked)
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
    with writing(path) as file:
        await take_snapshot(bus.connection, bus.names, bus.names.stream(kind), file, consumers=True)


async def _until_replicated(bus: Bus, kind: Kind) -> None:
    """In a cluster one node takes the restore, and the others then copy from it."""
    while True:
        frame = await bus.connection.request(bus.names.api("STREAM.INFO", kind))
        found = msgspec.json.decode(frame.data, type=_Info)
        copies = 1 + sum(replica.current and not replica.lag for replica in found.cluster.replicas)
        if copies == found.config.get("num_replicas"):
            return
        await asyncio.sleep(RETRY_PAUSE)
