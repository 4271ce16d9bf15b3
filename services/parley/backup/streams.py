"""A running broker's streams, copied in an order that keeps every decision whole.

1. How far each consumer has got. Whatever it had finished by then is in the copies that follow,
   and a restored consumer delivers the rest again.
2. The streams, from effects to causes, so that no receipt lacks its ballots or its proposal.
"""

import asyncio
import tempfile
import zipfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec

from parley.backup.container import STREAMS, Streams, new_entry
from parley.broker.binary import find_binary
from parley.broker.config import MAX_FILE_STORE, render
from parley.broker.server import admin_keys
from parley.bus import api
from parley.bus.connection import Connection
from parley.bus.endpoint import Endpoint
from parley.bus.errors import NoStream
from parley.bus.names import JETSTREAM_API, Names
from parley.bus.snapshots import restore_snapshot, take_snapshot
from parley.bus.streams import consumer_names
from parley.files.disk import write_bytes
from parley.protocol.errors import ParleyError
from parley.runtime.children import start_child, stop_child
from parley.runtime.tasks import cancel_all

_ORDER = ("confirm", "audit", "receipt", "ballot", "seed", "proposal", "change")
_LISTENING = "Listening for client connections on "


class _Floor(msgspec.Struct):
    stream_seq: int


class _Consumer(msgspec.Struct):
    config: dict[str, object]
    ack_floor: _Floor

    def resumed(self) -> dict[str, object]:
        """The settings of one that begins at the first message that this has not finished."""
        if not (done := self.ack_floor.stream_seq):
            return self.config
        start = {"deliver_policy": "by_start_sequence", "opt_start_seq": done + 1}
        return {**self.config, **start, "opt_start_time": None}


@asynccontextmanager
async def as_admin(endpoint: Endpoint, data: Path) -> AsyncIterator[Connection]:
    login = admin_keys(data / "admin.key").login_seed
    connection = Connection(endpoint, lambda: [login], "_INBOX")
    await connection.open(persist=False)
    try:
        yield connection
    finally:
        await connection.close()


async def read_consumers(
    connection: Connection, group_id: str
) -> dict[str, list[dict[str, object]]]:
    """For each stream that exists, in the order in which to copy them."""
    found = {}
    for stream in (f"parley-{group_id}-{kind}" for kind in _ORDER):
        with suppress(NoStream):
            await api.call(connection, f"{JETSTREAM_API}.STREAM.INFO.{stream}")
            listed = await consumer_names(connection, Names(group_id, JETSTREAM_API), stream)
            each = [await _describe(connection, stream, name) for name in sorted(listed)]
            found[stream] = [it.resumed() for it in each if "durable_name" in it.config]
    return found


async def _describe(connection: Connection, stream: str, name: str) -> _Consumer:
    frame = await connection.request(f"{JETSTREAM_API}.CONSUMER.INFO.{stream}.{name}")
    try:
        return msgspec.json.decode(frame.data, type=_Consumer)
    except ValueError:
        raise ParleyError("the broker's members have just changed; try again") from None


async def copy_streams(connection: Connection, streams: Streams, backup: zipfile.ZipFile) -> None:
    names = Names(streams.group_id, JETSTREAM_API)
    for stream in streams.consumers:
        with new_entry(backup, STREAMS + stream) as entry:
            await take_snapshot(connection, names, stream, entry, consumers=False)


async def restore_streams(backup: zipfile.ZipFile, streams: Streams, data: Path) -> None:
    names = Names(streams.group_id, JETSTREAM_API)
    async with _private_server(streams.group_id, data) as url, as_admin(url, data) as connection:
        for stream, consumers in streams.consumers.items():
            with backup.open(STREAMS + stream) as snapshot:
                await restore_snapshot(connection, names, snapshot)
            for config in consumers:
                create = (
                    f"{JETSTREAM_API}.CONSUMER.DURABLE.CREATE.{stream}.{config['durable_name']}"
                )
                request = msgspec.json.encode({"stream_name": stream, "config": config})
                await api.call(connection, create, request)


@asynccontextmanager
async def _private_server(group_id: str, data: Path) -> AsyncIterator[Endpoint]:
    """Only a server can read a snapshot. No member can log in to this one."""
    admin = {"nkey": admin_keys(data / "admin.key").public.login}
    settings = {
        "host": "127.0.0.1",
        "port": -1,
        "jetstream": {"store_dir": str(data.absolute()), "max_file_store": MAX_FILE_STORE},
        "accounts": {f"parley-{group_id}": {"jetstream": "enabled", "users": [admin]}},
    }
    with tempfile.TemporaryDirectory() as scratch:
        write_bytes(config := Path(scratch, "nats-server.conf"), render(settings).encode())
        server = await start_child(find_binary().path, "--config", config)
        try:
            assert server.stderr is not None
            line = ""
            async for raw in server.stderr:
                if _LISTENING in (line := raw.decode(errors="replace").strip()):
                    break
            else:
                raise ParleyError(f"nats-server cannot start: {line}")
            draining = asyncio.create_task(server.stderr.read())
            try:
                yield Endpoint(line.partition(_LISTENING)[2])
            finally:
                await cancel_all([draining])
        finally:
            await stop_child(server)
