"""A sheet's budget is never overspent, and frees what was not agreed."""

import asyncio
import json
import shutil
import sqlite3
import sys
from contextlib import aclosing
from datetime import datetime
from decimal import Decimal
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from parley.client import OwnerSession, Superseded
from parley.owner.ledger import SCHEMA, Account, Ledger
from parley.owner.periods import periods
from parley.protocol.choice.sheets import Assessment, parse_sheet
from parley.protocol.choice.spec import parse_spec
from parley.protocol.errors import InputError
from parley.protocol.local.consensus import decide_spec
from tests.network import eventually
from tests.owner.people import PAIR, Bob, write
from tests.system.faults.test_restores import back_up, restore


def sheet(limit, **more):
    return {"budget": {"attr": "cost", "limit": limit, "per": "year"}, **more}


CHEAPEST = {"utility": [{"attr": "cost", "direction": "lower", "lo": 0, "hi": 1000}]}


async def propose(bob, *costs, timeout=60, **question):
    return await bob.client.propose("Buy", [{"cost": c} for c in costs], timeout, **question)


async def result(bob, id):
    finding = (await bob.client.wait(id)).finding
    return finding.decision["cost"] if finding.decision else finding.status


async def buy(bob, *costs, **question):
    return await result(bob, await propose(bob, *costs, **question))


async def why_of(bob, id):
    async def entry():
        return next((e for e in await bob.listed("history") if e["id"] == id), None)

    return (await eventually(entry))["why"]


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "sheet.json", sheet(1000, **CHEAPEST))


async def test_the_dearest_option_is_reserved_and_only_the_winner_is_spent(bob, path):
    await bob.net.stop("Ana")
    await bob.start(sheet=path)
    first = await propose(bob, 100, 700, 1200)
    why = await why_of(bob, first)
    assert "(1,000 left of 1,000 a year) strikes 1 of 3 options and reserves 700" in why
    second = await propose(bob, 400)
    assert "(300 left of 1,000 a year) strikes 1 of 1" in await why_of(bob, second)
    await bob.net.start("Ana")
    assert [await result(bob, id) for id in (first, second)] == [100, "deadlock"]
    assert [await buy(bob, cost) for cost in (901, 900, 1)] == ["deadlock", 900, "deadlock"]

    ran = await bob.run("explain", second)
    assert "budget for cost (300 left of 1,000 a year): cost is 400, crossed" in ran.stdout
    assert "other verdicts" not in ran.output


async def test_a_share_is_freed_only_once_the_outcome_is_confirmed(bob, path):
    await bob.net.stop("Ana", "auditor")
    await bob.start(sheet=path)
    id = await propose(bob, 800, timeout=1)
    await eventually(lambda: bob.client.bus.read("audit", id))
    assert "(200 left" in await why_of(bob, await propose(bob, 800))
    await bob.net.start("Ana", "auditor")
    assert await result(bob, id) == "timeout"
    assert await buy(bob, 1000) == 1000


async def test_amounts_are_exact_and_odd_ones_gain_nothing(bob, tmp_path):
    document = sheet(0.6, define={"total": "cost * 3"})
    document["budget"]["attr"] = "total"
    await bob.start(sheet=write(tmp_path / "sheet.json", document))
    assert await buy(bob, "ask us", -50) == -50
    assert [await buy(bob, 0.1) for _ in range(3)] == [0.1, 0.1, "deadlock"]
    assert await buy(bob, 0) == 0
    why = (await bob.told("waiting", id=await propose(bob, "ask us")))["why"]
    assert "total <= 0.6 can be judged on no option" in why


async def test_one_sheet_has_one_budget_and_a_folder_has_one_a_topic(bob, path, tmp_path):
    await bob.start(sheet=path)
    assert [await buy(bob, 600, topic=topic) for topic in "ab"] == [600, "deadlock"]
    await bob.stop()
    for topic in "ab":
        write(tmp_path / "sheets" / f"{topic}.json", sheet(1000))
    await bob.start(sheet=tmp_path / "sheets")
    assert [await buy(bob, 600, topic=topic) for topic in "Ab"] == ["deadlock", 600]


@pytest.mark.parametrize("ballots", ["open", "sealed", "blind"])
async def test_what_was_agreed_before_the_budget_or_a_lost_folder_counts(network, path, ballots):
    net = await network(PAIR, ballots=ballots, rule="egalitarian")
    await net.start("coordinator", "auditor", "Ana")
    bob = Bob(net, await net.client())
    await bob.start(sheet=write(path, CHEAPEST))
    assert await buy(bob, 900, 300) == 300
    write(path, sheet(1000, **CHEAPEST))
    assert [await buy(bob, 701), await buy(bob, 700, 200)] == ["deadlock", 200]
    await bob.stop()
    shutil.rmtree(bob.data)
    await bob.start(sheet=path)
    assert [await buy(bob, 501), await buy(bob, 500)] == ["deadlock", 500]


async def test_a_restored_broker_neither_frees_a_deal_nor_counts_it_twice(bob, path):
    await back_up(bob.net)
    await bob.start(sheet=path)
    assert await buy(bob, 300, id="order-7") == 300
    assert await buy(bob, 701) == "deadlock"
    await restore(bob.net)
    with pytest.raises(Superseded):
        await buy(bob, 300, id="order-7")
    assert [await buy(bob, 701), await buy(bob, 700)] == ["deadlock", 700]


async def test_answers_by_hand_share_the_budget(bob, path, tmp_path):
    await bob.net.stop("Ana")
    await bob.start(sheet=path, ask=True)
    first, second, third = [await bob.ask() for _ in range(3)]
    assert "reserves 900" in (await bob.run("answer", first, "--dry-run")).stdout
    no_budget = write(
        tmp_path / "other.json", {"hard": [{"attr": "cost", "op": "<", "value": 700}]}
    )
    assert "reserves 600" in (await bob.run("answer", first, "--sheet", no_budget)).stdout
    ran = await bob.run("answer", second, "--yes")
    assert "budget for cost (400 left of 1,000 a year)" in ran.stdout
    assert "You accept 1 of 3" in ran.stdout
    async with aclosing(OwnerSession(bob.data)) as session:
        with pytest.raises(InputError, match=r"past the budget for cost \(100 left"):
            await session.answer(third, Assessment([False, False, True], [1.0] * 3))
        assert session.records.ballot(third) is None
    explained = json.loads((await bob.run("explain", third, "--json")).stdout)
    assert explained["red_lines"][-1]["crossed"] == 3


async def test_concurrent_decisions_and_kills_never_overspend(bob, path):
    async def start():
        words = ("-m", "parley.cli", "owner", "--sheet", path, "--data", bob.data)
        return await asyncio.create_subprocess_exec(
            sys.executable, *words, env=bob.net.env("Bob"), stderr=asyncio.subprocess.PIPE
        )

    ids = []
    for _ in range(2):
        daemon = await start()
        try:
            ids += await asyncio.gather(*(propose(bob, 30) for _ in range(25)))
            while b'"answered"' not in (line := await daemon.stderr.readline()):
                assert line
        finally:
            daemon.kill()
            await daemon.communicate()
    await bob.start(sheet=path)
    results = [await result(bob, id) for id in ids]
    assert (results.count(30), results.count("deadlock")) == (33, 17)


def test_in_one_process_the_limit_caps_each_option():
    party = {"owner": "Bob", **sheet(1000), "utility": [{"attr": "cost", "prefer": 1001}]}
    spec = parse_spec({"options": [{"cost": 1001}, {"cost": 1000}], "parties": [party]})
    assert [decide_spec(spec).decision for _ in range(2)] == [{"cost": 1000}] * 2


def at(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.parametrize(
    ("per", "time", "start", "end"),
    [
        ("day", "2027-03-28T12:00Z", "2027-03-27T23:00Z", "2027-03-28T22:00Z"),
        ("week", "2027-01-03T22:59Z", "2026-12-27T23:00Z", "2027-01-03T23:00Z"),
        ("month", "2028-02-29T12:00Z", "2028-01-31T23:00Z", "2028-02-29T23:00Z"),
        ("quarter", "2027-12-31T22:59Z", "2027-09-30T22:00Z", "2027-12-31T23:00Z"),
        ("year", "2027-12-31T23:00Z", "2027-12-31T23:00Z", "2028-12-31T23:00Z"),
    ],
)
def test_periods_follow_the_zone(per, time, start, end):
    found = periods(per, ZoneInfo("Europe/Oslo"), at(time), at(time))
    assert list(found) == [(at(start), at(end))]


def test_a_decision_across_midnight_needs_room_in_both_days_and_is_spent_in_one():
    database = sqlite3.connect(":memory:", isolation_level=None)
    database.executescript(SCHEMA)
    daily = parse_sheet({"owner": "Bob", "budget": {"attr": "cost", "limit": 100, "per": "day"}})
    ledger, account = Ledger(database), Account.of(daily, None, by_topic=False)
    evening, morning = at("2027-05-01T23:00Z"), at("2027-05-02T01:00Z")

    def proposal(id, deadline):
        body = SimpleNamespace(topic=None, deadline=deadline)
        return SimpleNamespace(id=id, digest=id.encode(), body=body)

    def left(first, last):
        return ledger.charge(account, proposal("other", last), [], first).left

    ledger.reserve(account, proposal("a", morning), [Decimal(70), Decimal(40)], [True] * 2, evening)
    assert (left(evening, evening), left(morning, morning)) == (30, 30)
    ledger.settle("a", b"a", 1, closed=morning + 10 * 86_400_000)
    assert (left(evening, evening), left(morning, morning), left(evening, morning)) == (100, 60, 60)
    database.close()
