"""Answers members' reads of the archive. A member gets no more than the streams would give it."""

from functools import partial

import msgspec

from parley.broker.archive.store import Store
from parley.bus.archived import SHARED, Answer, Query, archive_subject
from parley.bus.connection import Connection
from parley.bus.link import Frame
from parley.bus.names import Names
from parley.bus.stored import Stored
from parley.protocol.errors import ParleyError

# Replies go out with the administrator's rights, so never to a subject of the asker's choosing.
_INBOXES = ("_R_.", "_INBOX.")


async def serve(connection: Connection, names: Names, store: Store) -> None:
    await connection.subscribe(archive_subject(names, "*"), partial(_answer, connection, store))


def _answer(connection: Connection, store: Store, frame: Frame) -> None:
    if not (frame.reply.startswith(_INBOXES) and frame.reply.isascii()):
        return
    try:
        query = msgspec.msgpack.decode(frame.data, type=Query)
        found = _find(store, query, frame.subject.rpartition(".")[2])
        connection.send(frame.reply, msgspec.msgpack.encode(Answer(found)))
    except (ValueError, OverflowError, RecursionError, ParleyError) as error:
        connection.send(frame.reply, msgspec.msgpack.encode(Answer(error=str(error)[:200])))


def _find(store: Store, query: Query, token: str) -> Stored | None:
    found = store.read(query.subject) if query.subject else store.read_seq(query.kind, query.seq)
    if found and found.kind == "ballot":
        return found if token in ("ballots", found.member) else None
    return found if found and found.kind in SHARED else None
