"""The administrator's reads of the streams, and the only code that removes a message from one."""

import asyncio
from collections.abc import Mapping, Sequence

import msgspec

from parley.bus import api
from parley.bus.bus import Bus
from parley.bus.stored import Stored
from parley.protocol.messages.shapes import Kind

_AT_ONCE = 256
_ALREADY_GONE = (10043, 10057)


async def describe(bus: Bus, kind: Kind) -> api.Reply:
    return await api.call(bus.connection, bus.names.api("STREAM.INFO", kind))


async def configure(bus: Bus, kind: Kind, config: Mapping[str, object]) -> None:
    subject = bus.names.api("STREAM.UPDATE", kind)
    await api.call(bus.connection, subject, msgspec.json.encode(config))


def is_locked(config: Mapping[str, object]) -> bool:
    return bool(config.get("deny_delete"))


async def read_after(bus: Bus, kind: Kind, seq: int, count: int) -> list[Stored]:
    """Up to `count` messages, stamps included, from the first past `seq`. None at the end."""
    if (first := await bus.get(kind, {"seq": seq + 1, "next_by_subj": ">"})) is None:
        return []
    return [first, *await read(bus, kind, range(first.seq + 1, first.seq + count))]


async def read(bus: Bus, kind: Kind, seqs: Sequence[int]) -> list[Stored]:
    """From the leader, whose word alone says what a sequence holds."""
    return list(filter(None, await asyncio.gather(*(bus.get(kind, {"seq": n}) for n in seqs))))


async def remove(bus: Bus, kind: Kind, seqs: Sequence[int]) -> list[int]:
    """Removes all but the stream's newest message, and returns that if it is among them.

    Two faults of nats-server 2.10.27 shape this. Without its newest message, a stream can go back
    to earlier sequences after a kill, and consumers then skip new messages. And a purge that ends
    at a deleted sequence loses a message that should stay.
    """
    state = (await describe(bus, kind)).state
    assert state is not None
    newest = [seq for seq in seqs if seq >= state.last_seq]
    seqs = [seq for seq in seqs if seq < state.last_seq]
    subject = bus.names.api("STREAM.MSG.DELETE", kind)
    for start in range(0, len(seqs), _AT_ONCE):
        bodies = (b'{"seq":%d,"no_erase":true}' % seq for seq in seqs[start : start + _AT_ONCE])
        await asyncio.gather(
            *(api.call(bus.connection, subject, body, expect=_ALREADY_GONE) for body in bodies)
        )
    return newest
