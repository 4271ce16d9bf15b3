"""Sheets by topic, as files and as functions."""

import asyncio
import base64
import json
import shlex
import sys
import threading

from parley.owner.notices import command_hook
from parley.protocol import HardConstraint, PreferenceSheet
from tests.network import eventually
from tests.owner.people import VENUES, prefers, write


async def test_each_topic_has_its_sheet_and_edits_need_no_restart(bob, tmp_path):
    folder = tmp_path / "sheets"
    write(folder / "default.json", prefers("garden"))
    write(folder / "Lunch.yaml", "utility:\n  - {attr: venue, prefer: diner}\n")
    write(tmp_path / "outside.json", prefers("rooftop"))
    await bob.start(sheet=folder)
    assert [await bob.decide(topic=topic) for topic in (None, "lunch")] == ["garden", "diner"]

    write(folder / "default.json", prefers("rooftop"))
    assert await bob.decide() == "rooftop"

    escaping, party = await bob.ask(topic="../outside"), await bob.ask(topic="party")
    write(folder / "party.toml", '[[utility]]\nattr = "venue"\nprefer = "garden"\n')
    assert await bob.outcome(party) == "garden"
    assert [entry["id"] for entry in await bob.listed("inbox")] == [escaping]


async def test_a_broken_sheet_holds_its_topic_until_it_is_mended(bob, tmp_path):
    folder = tmp_path / "sheets"
    write(folder / "default.json", prefers("garden"))
    write(folder / "party.json", prefers("rooftop"))
    await bob.start(sheet=folder)
    assert await bob.decide(topic="party") == "rooftop"

    write(folder / "party.json", {"hrad": [{"attr": "cost", "op": "<=", "value": 400}]})
    id = await bob.ask(topic="party")
    assert "hrad" in (await bob.told("broken_sheet", name="party"))["why"]
    assert await bob.decide() == "garden"
    assert await bob.client.bus.answered(id, ("Bob",)) == []
    assert (await bob.listed("inbox"))[0]["why"].startswith("broken sheet: ")

    write(folder / "party.json", prefers("rooftop", at_most=400))
    assert await bob.outcome(id) == "diner"
    assert [notice["event"] for notice in bob.notices].count("broken_sheet") == 1


async def test_the_hook_gets_json_on_stdin_and_a_failing_one_stops_nothing(bob, tmp_path):
    heard = tmp_path / "heard; $(x)"
    script = "import sys; open(sys.argv[1], 'a').write(sys.stdin.read()); sys.exit(1)"
    hook = command_hook(shlex.join([sys.executable, "-Sc", script, str(heard)]))
    await bob.start(ask=True, notify=hook)
    titles = ["$(touch pwned) `x`", "Second"]
    ids = [await bob.client.propose(title, VENUES, 60) for title in titles]
    await eventually(lambda: heard.exists() and heard.read_text().count("\n") == 2)
    notices = map(json.loads, heard.read_text().splitlines())
    assert {(n["event"], n["id"], n["title"], n["proposer"]) for n in notices} == {
        ("waiting", id, title, "proposer") for id, title in zip(ids, titles, strict=True)
    }


async def test_functions_may_be_plain_or_async_and_consult_live_data(bob):
    booked = set()

    async def is_free(venue):
        await asyncio.sleep(0)
        return venue not in booked

    async def dearest(option):
        return option["cost"] / 1000

    hard = [
        HardConstraint("calendar", lambda option: is_free(option["venue"])),
        HardConstraint("raises for the rooftop", lambda option: 1 / (900 - option["cost"]) > 0),
    ]
    failing = PreferenceSheet("Bob", utility=lambda option: option["stars"])
    await bob.start(sheet={"default": PreferenceSheet("Bob", hard, dearest), "stars": failing})
    assert await bob.decide() == "garden"
    booked.add("garden")
    assert await bob.decide() == "diner"
    assert await bob.decide(topic="stars") == "declined"
    assert "KeyError" in (await bob.told("sheet_failed"))["why"]


async def test_a_slow_plain_function_does_not_stop_the_daemon(bob):
    entered, released = threading.Event(), threading.Event()

    def slow(option):
        entered.set()
        assert released.wait(20)
        return option["venue"] == "diner"

    async def quick(option):
        return option["venue"] == "garden"

    sheets = {"slow": PreferenceSheet("Bob", utility=slow)}
    await bob.start(sheet=sheets | {"default": PreferenceSheet("Bob", utility=quick)})
    id = await bob.client.propose("Slow", VENUES, 60, topic="slow")
    await eventually(entered.is_set)
    assert await bob.decide() == "garden"
    assert (await bob.client.look_up(id)).status == "open"
    released.set()
    assert await bob.outcome(id) == "diner"


async def test_logs_hold_no_sheet_score_or_secret(bob, tmp_path, capfd):
    def raises(option):
        raise ValueError("confidential")

    sheet = {
        "hard": [{"attr": "cost", "op": "<=", "value": 765.25}],
        "utility": [
            {"attr": "venue", "scores": {"garden": 0.875}},
            {"attr": "confidential", "prefer": 1, "weight": 0},
        ],
    }
    path = write(tmp_path / "sheet.json", sheet)
    await bob.start(sheet=path)
    assert await bob.decide() == "garden"
    write(path, {"hard": [{"attr": "cost", "op": "confidential", "value": 765.25}]})
    await bob.ask()
    await bob.told("broken_sheet")
    await bob.stop()
    await bob.start(sheet=PreferenceSheet("Bob", utility=raises))
    await bob.told("sheet_failed")

    log = capfd.readouterr().err
    events = {json.loads(line)["event"] for line in log.splitlines()}
    assert {"answered", "sheet_warning", "broken_sheet", "waiting", "sheet_failed"} <= events
    keys = bob.net.identity("Bob").keys
    secrets = [base64.b64encode(keys.seed).decode(), keys.login_seed]
    assert [w for w in ("765.25", ": 0.875", "confidential", "garden", *secrets) if w in log] == []
