"""Each fault is found, named, and proved to a member that has no copy."""

import base64
import copy as copying
import json
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from parley import clock
from parley.audit_log.copy import FILE_NAME
from parley.audit_log.faults import KEPT_OF_EACH_CODE, Faults
from parley.protocol.errors import CheckFailed
from parley.protocol.group.keys import Secret
from parley.protocol.log.entries import LogEntry
from parley.protocol.log.evidence import Code
from parley.protocol.times import to_instant
from tests.audit_log.logs import make_record
from tests.groups import Table


@pytest.fixture
async def records(log):
    records = await log.rewrite(log.records(6))
    assert await log.sync("Ana") == []
    return records


def altered(record):
    id, signed = record
    return id, replace(signed, body=signed.body.replace(b"agreed", b"timeout"))


async def test_an_honest_log_passes_and_a_copy_that_is_behind_catches_up(log, records):
    await log.publish(log.records(3))
    assert await log.verify("Ana") == []
    assert log.head("Ana")[0] == 9


@pytest.mark.parametrize("seq", [3, 6])
async def test_a_deleted_record(log, records, seq):
    await log.administer("STREAM.MSG.DELETE", seq=seq)
    assert await log.verify("Ana") == ["deleted"]
    assert any(records[seq - 1][0] in check.detail for check in log.checks)
    assert await log.recheck(log.evidence, online=False) == ["skipped"]

    await log.publish(log.records(1))
    with pytest.raises(CheckFailed, match="lost 1 of"):
        await log.sync("Ana")
    assert log.head("Ana")[0] == 7


@pytest.mark.parametrize("seq", [1, 3, 6])
async def test_a_record_deleted_before_the_copy_saw_it(log, records, seq):
    await log.administer("STREAM.MSG.DELETE", seq=seq)
    assert await log.verify("Bob") == ["gap"]
    assert log.head("Bob")[0] == 5


async def test_an_altered_record(log, records):
    await log.rewrite([*records[:2], altered(records[2]), *records[3:]])
    assert await log.verify("Ana") == ["altered"]
    assert await log.sync("Bob") == ["invalid"]
    assert await log.verify("Bob") == ["invalid"]


async def test_a_record_that_the_coordinator_signed_anew(log, records):
    second = make_record(log.coordinator, records[2][0], "deadlock")
    await log.rewrite([*records[:2], second, *records[3:]])
    assert await log.verify("Ana") == ["altered", "second_outcome"]
    assert await log.recheck(log.evidence, online=False) == ["skipped", "passed"]


async def test_reordered_records(log, records):
    await log.rewrite([records[n] for n in (0, 2, 1, 3, 4, 5)])
    assert await log.verify("Ana") == ["reordered"]


@pytest.mark.parametrize("subject", [None, "f" * 32, "no-id"])
async def test_a_duplicated_record(log, records, subject):
    await log.publish([(subject or records[1][0], records[1][1])])
    assert await log.sync("Ana") == ["duplicated"]
    assert await log.verify("Ana") == ["duplicated"]


async def test_two_records_for_one_id(log, records):
    await log.publish([make_record(log.coordinator, records[1][0], "timeout")])
    assert await log.verify("Ana") == ["second_outcome"]
    assert await log.recheck(log.evidence, online=False) == ["passed"]


async def test_a_stream_cut_at_its_end(log, records):
    await log.rewrite(records[:4])
    assert await log.verify("Ana") == ["truncated"]


async def test_a_stream_cut_at_its_start(log, records):
    await log.administer("STREAM.PURGE", seq=3)
    assert await log.verify("Ana") == ["truncated"]


@pytest.mark.parametrize("how", ["STREAM.PURGE", "STREAM.DELETE", "made anew"])
async def test_a_wiped_stream(log, records, how):
    await (log.rewrite([]) if how == "made anew" else log.administer(how))
    assert await log.verify("Ana") == ["wiped"]


async def test_a_copy_is_never_joined_to_another_history(log, records):
    before = log.head("Ana")
    await log.rewrite(log.records(9))
    with pytest.raises(CheckFailed, match="another record at sequence 6"):
        await log.sync("Ana")
    assert await log.verify("Ana") == ["altered"]
    assert log.head("Ana") == before

    await log.rewrite([*records, *log.records(2)])
    assert await log.sync("Ana") == []
    assert log.head("Ana")[0] == 8


async def test_a_receipt_with_no_audit_record(log):
    async with log.connect("coordinator") as bus:
        await bus.store("receipt", "a" * 32, b"sealed to others")
    assert await log.verify("Ana") == []
    assert log.checks[-1].state == "skipped"
    assert await log.verify("Ana", grace=-1) == ["unlogged"]

    await log.publish([make_record(log.coordinator, "a" * 32)])
    assert await log.recheck(log.evidence) == ["failed"]
    assert await log.verify("Ana", grace=-1) == []


async def test_a_record_that_contradicts_its_receipt(log):
    await log.net.start()
    finding = await log.net.decide()
    await log.net.stop("coordinator")
    await log.rewrite([make_record(log.coordinator, finding.id)])
    assert await log.verify("Ana") == ["second_outcome"]
    assert await log.recheck(log.evidence, online=False) == ["passed"]


async def test_garbage_stops_no_follower_and_splits_no_trees(log):
    stranger = make_record(Table()["coordinator"])
    garbage = [("b" * 32, b""), ("é*", b"\xff\n" * 900), ("c" * 32, b"[" * 3000), stranger]
    await log.publish([*log.records(1), *garbage, *log.records(1)])
    assert await log.sync("Ana") == ["invalid"] * 4
    assert await log.verify("Ana") == ["invalid"]

    # A member whose group file has another coordinator trusts no record, yet builds the same tree.
    members = [
        replace(m, keys=Secret([bytes(32)]).public) if m.name == "coordinator" else m
        for m in log.group.members
    ]
    log.group = replace(log.group, members=tuple(members))
    assert await log.sync("Bob") == ["invalid"] * 6
    assert log.head("Bob") == log.head("Ana")


async def test_a_record_backdated_with_a_retired_key(log):
    retired = clock.now() - 60_000
    old = next(m for m in log.group.members if m.name == "coordinator")
    new = replace(old, keys=Secret([bytes(32)]).public, since=to_instant(retired))
    members = [replace(m, until=new.since) if m is old else m for m in log.group.members]
    log.group = replace(log.group, members=(*members, new))
    await log.publish(log.records(1, time=retired - 1))
    assert await log.verify("Ana") == ["invalid"]
    assert "retired key" in log.checks[-1].detail


async def test_many_faults_are_counted_and_a_few_are_kept(log):
    await log.publish([(f"{n:032x}", b"") for n in range(KEPT_OF_EACH_CODE + 5)])
    assert await log.verify("Ana") == ["invalid"]
    assert len(log.evidence["faults"]) == KEPT_OF_EACH_CODE
    assert log.checks[-1].detail == "and 5 more"


async def test_no_evidence_holds_against_an_honest_log(log, records):
    await log.rewrite([records[n] for n in (0, 2, 1, 3, 4, 5)])
    await log.verify("Ana")
    await log.rewrite(records)
    first, second = (fault["held"][0] for fault in log.evidence["faults"])
    extras = {"seq": 2, "id": records[0][0], "checkpoint": log.evidence["checkpoint"]}
    faults = [
        {"code": code, "detail": "", "held": held, "shown": shown["leaf"], **extras}
        for code in Code.__args__
        for held in ([], [first], [first, first], [first, second])
        for shown in (first, second)
    ]
    assert set(await log.recheck({**log.evidence, "faults": faults})) == {"failed"}


async def test_a_member_cannot_blame_the_broker_for_what_it_added_to_its_own_copy(log, records):
    id, signed = records[0]
    with log.copy("Ana") as copy:
        added = [LogEntry.of(7, id, signed.body, signed), LogEntry.of(8, "", b"junk", None)]
        rows = copy.append([(entry, clock.now()) for entry in added], after=copy.last())
        faults = Faults(copy, log.group, copy.tree())
        await faults.inspect(rows, 6)
        path = faults.save_evidence(log.net.identity("Ana"), None)
    assert list(faults.counts) == ["duplicated", "invalid"]
    assert await log.recheck(json.loads(path.read_bytes())) == ["failed", "failed"]


async def test_evidence_with_a_changed_leaf_does_not_hold(log, records):
    await log.administer("STREAM.MSG.DELETE", seq=3)
    await log.verify("Ana")
    forged = copying.deepcopy(log.evidence)
    held = forged["faults"][0]["held"][0]
    held["leaf"] = base64.b64encode(base64.b64decode(held["leaf"]) + b" ").decode()
    assert await log.recheck(forged) == ["failed"]
    resized = log.evidence["checkpoint"].replace("\n6\n", "\n7\n")
    assert await log.recheck({**log.evidence, "checkpoint": resized}) == ["failed"]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE leaves SET leaf = CAST(leaf || ' ' AS BLOB) WHERE position = 2",
        "UPDATE leaves SET leaf = x'00' WHERE position = 2",
        "UPDATE leaves SET subtrees = zeroblob(32) WHERE position = 2",
        "UPDATE leaves SET id = 'other' WHERE position = 2",
        "DELETE FROM leaves WHERE position = 2",
    ],
)
async def test_a_damaged_copy_is_not_blamed_on_the_broker(log, records, damage):
    with closing(sqlite3.connect(log.net.trial.data("Ana") / FILE_NAME)) as database, database:
        database.execute(damage)
    with pytest.raises(CheckFailed, match="damaged at record 3"):
        await log.verify("Ana")
