"""The administrator's reads of the streams, and the only code that removes a message from one."""

import asyncio
from collections.abc import Container, Mapping, Sequence

import msgspec

from parley.bus import api
from parley.bus.bus import Bus
from parley.bus.errors import BusError
from parley.bus.stored import Stored
from parley.protocol.messages.shapes import Kind

LOCKS = ("deny_delete", "deny_purge")

_AT_ONCE = 256
_READ_IN_A_SYNC = 64 * 1024  # bytes that the server reads in less time than it takes to sync
_ALREADY_GONE = (10043, 10057)


async def describe(bus: Bus, kind: Kind) -> api.Reply:
    return await api.call(bus.connection, bus.names.api("STREAM.INFO", kind))


async def configure(bus: Bus, kind: Kind, config: Mapping[str, object]) -> None:
    subject = bus.names.api("STREAM.UPDATE", kind)
    await api.call(bus.connection, subject, msgspec.json.encode(config))


def is_locked(config: Mapping[str, object]) -> bool:
    return any(map(config.get, LOCKS))


async def read_after(bus: Bus, kind: Kind, seq: int, count: int) -> list[Stored]:
    """Up to `count` messages, stamps included, from the first past `seq`. None at the end."""
    if (first := await bus.get(kind, {"seq": seq + 1, "next_by_subj": ">"})) is None:
        return []
    return [first, *await read(bus, kind, range(first.seq + 1, first.seq + count))]


async def read(bus: Bus, kind: Kind, seqs: Sequence[int]) -> list[Stored]:
    """From the leader, whose word alone says what a sequence holds."""
    return list(filter(None, await asyncio.gather(*(bus.get(kind, {"seq": n}) for n in seqs))))


async def remove(bus: Bus, kind: Kind, seqs: Sequence[int]) -> list[int]:
    """Returns those that are left for a later call. The stream's newest message always is.

    Without that message, nats-server 2.10.27 can go back to earlier sequences after a kill, and
    consumers then skip new messages.

    A delete costs the server a sync for each message, so the run at the stream's start is purged.
    The others can join a later run, and are deleted only if there is none. A purge makes the server
    read the whole stream, so the run must be long enough to be worth that.
    """
    state = (await describe(bus, kind)).state
    assert state is not None
    going = {seq for seq in seqs if state.first_seq <= seq < state.last_seq}
    if state.first_seq in going:
        start = await _first_to_stay(bus, kind, state.first_seq, going)
        if state.bytes <= _READ_IN_A_SYNC * sum(seq < start for seq in going):
            await _purge_before(bus, kind, start)
            return [seq for seq in seqs if seq >= start]
    await _delete(bus, kind, sorted(going))
    return [seq for seq in seqs if seq >= state.last_seq]


async def _first_to_stay(bus: Bus, kind: Kind, seq: int, going: Container[int]) -> int:
    while seq in going:
        seq += 1
        if seq not in going:  # it may be the first of a gap
            if not (found := await read_after(bus, kind, seq - 1, 1)):
                raise BusError(f"the {kind} stream has lost its newest message")
            seq = found[0].seq
    return seq


async def _purge_before(bus: Bus, kind: Kind, seq: int) -> None:
    """The filter matches everything, and avoids two faults of nats-server 2.10.27.

    Without one, a purge that ends at a deleted sequence loses a message that should stay. And it
    rewrites a block in place, where a kill would lose the rest of that block.

    A kill can bring purged messages back. They are in the archive, and the next sweep removes them.
    """
    assert seq > 1  # which would mean all
    body = msgspec.json.encode({"filter": f"{bus.names.root}.>", "seq": seq})
    await api.call(bus.connection, bus.names.api("STREAM.PURGE", kind), body)


async def _delete(bus: Bus, kind: Kind, seqs: Sequence[int]) -> None:
    subject = bus.names.api("STREAM.MSG.DELETE", kind)
    for start in range(0, len(seqs), _AT_ONCE):
        bodies = (b'{"seq":%d,"no_erase":true}' % seq for seq in seqs[start : start + _AT_ONCE])
        await asyncio.gather(
            *(api.call(bus.connection, subject, body, expect=_ALREADY_GONE) for body in bodies)
        )
