"""Only the messages that were named leave a stream."""

import asyncio
import random

from parley.broker.archive import streams
from parley.bus import api
from tests.archive.tools import admin_bus


async def fill(bus, count):
    await asyncio.gather(*(api.call(bus.connection, bus.names.clock(str(n))) for n in range(count)))


async def held(bus, count):
    return [stored.seq for stored in await streams.read(bus, "ballot", range(1, count + 1))]


async def test_a_purge_that_meets_a_gap_leaves_every_other_message_and_the_newest(archiving):
    async with admin_bus(await archiving(keep=3600)) as bus:
        await fill(bus, 14)
        for seqs in (range(2, 10), [1], [11, 13], [10, 14]):
            await streams.remove(bus, "ballot", seqs)
        assert await held(bus, 14) == [12, 14]


async def test_messages_go_in_any_order(archiving):
    chance, staying, left = random.Random(0), set(range(1, 121)), []
    async with admin_bus(await archiving(keep=3600)) as bus:
        await fill(bus, 120)
        order = sorted(staying, key=lambda seq: seq + chance.uniform(0, 15))
        for start in range(0, 120, 6):
            staying -= set(seqs := order[start : start + 6])
            left = await streams.remove(bus, "ballot", [*left, *seqs])
            assert await held(bus, 120) == sorted([*staying, *left])
        assert left == [120]


async def test_the_start_of_a_stream_goes_without_a_delete_for_each(archiving, monkeypatch):
    monkeypatch.delattr(streams, "_delete")
    async with admin_bus(await archiving(keep=3600)) as bus:
        await fill(bus, 20)
        left = await streams.remove(bus, "ballot", [*range(1, 10), 11, 12])
        assert await streams.remove(bus, "ballot", [*left, 10]) == []
        assert await held(bus, 20) == list(range(13, 21))


async def test_a_large_stream_is_not_read_through_for_a_few_messages(archiving, monkeypatch):
    monkeypatch.delattr(streams, "_purge_before")
    async with admin_bus(await archiving(keep=3600)) as bus:
        await fill(bus, 2)
        await api.call(bus.connection, bus.names.clock("large"), bytes(1_000_000))
        assert await streams.remove(bus, "ballot", [1, 2]) == []
        assert await held(bus, 3) == [3]
