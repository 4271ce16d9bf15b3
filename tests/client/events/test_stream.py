"""The stream of events, from Python."""

import asyncio
import shutil
from contextlib import aclosing
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from parley import clock
from parley.client import connect
from parley.client.events import CONFIRMED, REFUTED, feed
from parley.files.membership import load_group, save_group
from parley.protocol import InputError
from parley.protocol.group.keys import Secret
from parley.protocol.times import to_instant
from tests.client.events.stage import DINER, ROOFTOP, confirmed
from tests.network import eventually


async def test_each_member_sees_the_same_event_with_only_what_it_may_see(stage):
    stage = await stage()
    receipt = await stage.close()
    id = await stage.confirm(receipt)
    members = ("observer", "proposer", "Bob", "auditor")
    outside, *inside = [event for name in members for event in await stage.events(name)]
    assert datetime.fromisoformat(outside["time"]) == to_instant(receipt.body.closed)
    assert outside == {
        "specversion": "1.0",
        "id": f"{id}.confirmed",
        "source": f"/parley/{stage.net.trial.group.id}",
        "type": CONFIRMED,
        "subject": id,
        "time": outside["time"],
        "datacontenttype": "application/json",
        "data": {
            "id": id,
            "status": "agreed",
            "confirmed": True,
            "decision": None,
            "missing": [],
            "transcript_sha256": receipt.transcript_sha256,
        },
    }
    assert inside[0]["data"].pop("retry_key") is None
    assert inside == 3 * [outside | {"data": inside[0]["data"]}]
    assert inside[0]["data"]["decision"] == {"venue": "garden", "cost": 600}
    assert "transcript" not in inside[0]["data"]


async def test_a_silent_auditor_blocks_nothing_and_its_decision_is_not_lost(stage):
    stage = await stage()
    unheard = await stage.close()
    later = await stage.decide(2)
    assert await stage.resumed() == confirmed(*later)
    assert await stage.resumed() == []
    id = await stage.confirm(unheard)
    assert await stage.resumed() == confirmed(id)


async def test_an_open_group_needs_no_auditor(stage):
    stage = await stage(ballots="open", auditors=0)
    id = (await stage.close()).body.id
    assert await stage.resumed("Ana") == confirmed(id)
    assert await stage.events("observer") == []


@pytest.mark.parametrize("member", ["proposer", "observer"])
async def test_a_refutation_is_an_event_even_after_a_majority_confirmed(stage, member):
    stage = await stage(auditors=3, confirmations=2)
    receipt = await stage.close(DINER)
    async with aclosing((await stage.client(member)).watch(stage.data)) as events:
        first = asyncio.ensure_future(anext(events))
        id = await stage.confirm(receipt)
        await stage.confirm(receipt, "auditor 2")
        assert (await first)["type"] == CONFIRMED
        await stage.confirm(receipt, "auditor 3", "wrong_winner")
        refuted = await anext(events)
    assert (refuted["type"], refuted["id"]) == (REFUTED, f"{id}.refuted")
    assert refuted["data"] | {"reason": "", "retry_key": None} == {
        "retry_key": None,
        "id": id,
        "status": "refuted",
        "confirmed": False,
        "decision": None,
        "code": "wrong_winner",
        "reason": "",
        "culprit": "coordinator",
        "refuted_by": "auditor 3",
    }
    assert await stage.events(member) == [refuted]


async def test_an_owner_needs_no_auditor_to_refute_a_crossed_red_line(stage):
    stage = await stage()
    receipt = await stage.close(ROOFTOP)
    (event,) = await stage.events("Bob", stage.data)
    assert (event["data"]["code"], event["data"]["refuted_by"]) == ("red_line_crossed", None)
    await stage.confirm(receipt)
    assert await stage.resumed("Bob") == []


async def test_garbage_makes_no_event_and_hides_none(stage):
    stage = await stage()
    coordinator = (await stage.client("coordinator")).bus
    await coordinator.connection.request(f"{coordinator.names.root}.audit.no-id", b"{")
    await stage.store("coordinator", "audit", "0" * 32, b"\xff")
    await stage.store("auditor", "confirm", (await stage.close()).body.id, b"[]")
    ids = await stage.decide(1)
    assert await stage.resumed() == confirmed(*ids)


async def test_what_a_stale_group_file_hid_comes_once_it_is_updated(stage, tmp_path):
    stage = await stage()
    ids, group = await stage.decide(1), load_group(stage.net.group_path)
    old_keys = Secret([bytes(32)]).public
    stale = [replace(m, keys=old_keys) if m.name == "auditor" else m for m in group.members]
    path, key = tmp_path / "own.toml", stage.net.trial.key("observer")
    for members, expected in ((stale, []), (group.members, ids)):
        save_group(path, replace(group, members=tuple(members)))
        async with connect(stage.net.url, group=path, key=key) as client:
            assert [e["subject"] async for e in client.watch(stage.data, follow=False)] == expected


async def test_an_event_is_repeated_until_the_next_is_asked_for(stage, monkeypatch):
    monkeypatch.setattr(feed, "WINDOW", 3)
    stage = await stage()
    ids = await stage.decide(8)
    for taken in range(len(ids)):
        data = stage.data / str(taken)
        async with aclosing((await stage.client()).watch(data)) as events:
            assert [(await anext(events))["subject"] for _ in range(taken + 1)] == ids[: taken + 1]
        assert [event["subject"] for event in await stage.events(data=data)] == ids[taken:]


async def test_since_replays_and_never_skips_what_a_cursor_has_yet_to_tell(stage):
    async def a_later_moment():
        now = clock.now()
        await eventually(lambda: clock.now() > now)
        return datetime.now(UTC)

    stage = await stage()
    early = await stage.decide(3)
    between = await a_later_moment()
    late = await stage.decide(2)
    assert await stage.resumed(since=between) == confirmed(*late)
    assert await stage.resumed() == []
    assert await stage.resumed(since=between) == confirmed(*late)
    assert await stage.resumed(since=to_instant(0)) == confirmed(*early, *late)
    untold = await stage.decide(1)
    assert await stage.resumed(since=await a_later_moment()) == confirmed(*untold)
    assert await stage.events(since=await a_later_moment()) == []


async def test_it_follows_through_an_outage_and_a_broker_restored_from_backup(stage, tmp_path):
    stage = await stage()
    net, store = stage.net, stage.net.trial.folder / "broker"
    kept, seen, observer = await stage.decide(1), [], await stage.client("observer")

    async def follow():
        async for event in observer.watch():
            seen.append(event["subject"])

    async def restart(source, target):
        await net.stop("broker")
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target)
        await net.start_broker()

    net.tasks["follower"] = asyncio.create_task(follow())
    await restart(store, tmp_path / "backup")
    lost = await stage.decide(2)
    await eventually(lambda: len(seen) == 3)
    await restart(tmp_path / "backup", store)
    new = await stage.decide(3)
    await eventually(lambda: len(seen) == 6)
    assert seen == [*kept, *lost, *new]


async def test_a_cursor_serves_one_watcher_of_one_member(stage):
    stage = await stage()
    await stage.decide(1)
    async with aclosing((await stage.client()).watch(stage.data)) as events:
        await anext(events)
        with pytest.raises(InputError, match="another watcher"):
            await stage.resumed()
    with pytest.raises(InputError, match="another member"):
        await stage.resumed("Ana")


async def test_a_refutation_under_a_key_that_is_learnt_later_is_not_lost(stage, tmp_path):
    stage = await stage(auditors=3, confirmations=2)
    group, behind = load_group(stage.net.group_path), tmp_path / "behind.toml"
    members = tuple(
        replace(member, keys=Secret([bytes(32)]).public) if member.name == "auditor 3" else member
        for member in group.members
    )
    save_group(behind, replace(group, members=members))
    receipt = await stage.close()
    await stage.confirm(receipt, "auditor 3", "wrong_winner")
    await stage.confirm(receipt)
    await stage.confirm(receipt, "auditor 2")
    async with connect(stage.net.url, group=behind, key=stage.net.trial.key("observer")) as client:
        assert [e["type"] async for e in client.watch(stage.data, follow=False)] == [CONFIRMED]
    assert [event["type"] for event in await stage.events("observer", stage.data)] == [REFUTED]
