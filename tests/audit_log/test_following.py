import asyncio
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from parley.audit_log.mirror import catch_up, keep_copy
from parley.bus.bus import Bus
from parley.bus.following import WINDOW
from parley.protocol.log.entries import LogEntry
from tests.log import rfc9162
from tests.network import eventually


def head_of(records):
    entries = [LogEntry(seq, *record) for seq, record in enumerate(records, 1)]
    return len(entries), rfc9162.mth([entry.leaf for entry in entries])


def errors(capsys):
    lines = map(json.loads, capsys.readouterr().err.splitlines())
    return [line.get("check", line["event"]) for line in lines if line["level"] == "error"]


@asynccontextmanager
async def following(log, name):
    async with log.connect(name) as bus:
        with log.copy(name) as copy:
            task = asyncio.create_task(keep_copy(bus, log.membership(name), copy))
            try:
                yield copy
                assert not task.done()
            finally:
                task.cancel()
                await asyncio.wait([task])


def test_a_writer_killed_at_each_statement_leaves_whole_batches(tmp_path):
    command = [sys.executable, "-m", "tests.audit_log.killed_writer", tmp_path]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.stdout == "0 [0, 3, 6, 7]\n", ran.stderr


async def test_a_follower_killed_while_records_arrive_misses_none(log):
    records = []

    async def publish():
        while not done.is_set():
            records.extend(await log.publish(log.records(1)))
            await asyncio.sleep(0.002)

    done = asyncio.Event()
    publisher = asyncio.create_task(publish())
    for _ in range(3):
        before = log.head("Ana")[0]
        follower = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "parley.cli", "audit", "sync", "--follow"),
            *("--data", log.net.trial.data("Ana")),
            env=os.environ | log.net.env("Ana"),
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            await eventually(lambda before=before: log.head("Ana")[0] > before)
        finally:
            follower.kill()
        events = [json.loads(line) for line in (await follower.communicate())[1].splitlines()]
        assert [event["event"] for event in events] == ["ready"]
    done.set()
    await publisher
    assert await log.verify("Ana") == []
    assert log.head("Ana") == head_of(records)


async def test_an_honest_log_raises_no_alarm_through_restarts(log, capsys):
    records = []
    async with following(log, "Ana") as copy:
        for _ in range(3):
            async with log.connect("coordinator") as bus:
                for id, signed in log.records(3):
                    await bus.store("audit", id, signed)
                    assert await bus.store("audit", id, signed)  # a retry takes no sequence
                    records.append((id, signed))
            await eventually(lambda: copy.tree().size == len(records))
            await log.net.stop("broker")
            await log.net.start_broker()
        assert await log.verify("Ana") == []
    assert log.head("Ana") == head_of(records)
    assert errors(capsys) == []


async def test_a_leader_that_is_briefly_behind_raises_no_alarm(log, monkeypatch):
    records = await log.publish(log.records(3))
    await log.sync("Ana")
    records += await log.publish(log.records(3))
    bounds, read_from, first_try = Bus.bounds, Bus.read_from, {"bounds", "read"}

    async def stale_bounds(bus, kind):
        found = await bounds(bus, kind)
        if "bounds" in first_try:
            first_try.remove("bounds")
            return found._replace(last=2, messages=2)
        return found

    async def stale_read(bus, kind, seq, count):
        found = await read_from(bus, kind, seq, count)
        if count > 1 and "read" in first_try:
            first_try.remove("read")
            return found[1:]
        return found

    monkeypatch.setattr(Bus, "bounds", stale_bounds)
    monkeypatch.setattr(Bus, "read_from", stale_read)
    assert await log.sync("Ana") == []
    assert not first_try and log.head("Ana") == head_of(records)


async def test_a_follower_reports_a_wipe_once_and_resumes_after_a_restore(log, capsys):
    records, heard = await log.publish(log.records(3)), []
    async with following(log, "Ana") as copy:
        await eventually(lambda: copy.tree().size == 3)
        await log.rewrite([])
        await eventually(lambda: heard.extend(errors(capsys)) or "diverged" in heard)
        records += log.records(1)
        await log.publish(records)
        await eventually(lambda: copy.tree().size == 4)
    assert [*heard, *errors(capsys)].count("diverged") == 1
    assert log.head("Ana") == head_of(records)


async def test_two_writers_of_one_copy_add_each_record_once(log):
    records, alarms = await log.publish(log.records(WINDOW + 50)), []

    async def write():
        async with log.connect("Ana") as bus:
            with log.copy("Ana") as copy:
                await catch_up(bus, copy, log.group, alarms.append)

    await asyncio.gather(write(), write())
    assert (alarms, log.head("Ana")) == ([], head_of(records))
