"""The console signs only what its preview showed, and runs a daemon no laxer than the last."""

import asyncio
import json
import re
from contextlib import closing

from parley.owner import Policy
from parley.owner.records import Records
from tests.network import eventually
from tests.web.consoles import field, words


async def propose(net, ana, options=None, title="Lunch"):
    id = await (await net.client()).propose(title, options or net.spec.options, 60)

    async def is_held():
        return "no sheet" in (await ana.get(f"/inbox/{id}")).text

    await eventually(is_held)
    return id


async def test_marks_are_kept_across_pages_and_unmarked_options_are_red_lines(net, ana):
    id = await propose(
        net, ana, [{**net.spec.options[0], "n": n} for n in range(120)], "<script>\u202e"
    )
    path = f"/inbox/{id}"
    second = await ana.post(path, {"how": "marks", "shown": 1, "mark3": "3", "page": 3})
    assert "101\N{EN DASH}120 of 120" in second.text
    assert "&lt;script&gt;\ufffd" in second.text
    form = {"how": "marks", "marks": field(second, "marks"), "shown": 3, "mark119": "1"}
    preview = await ana.post(path, form | {"step": "preview"})
    assert "You accept 2 of 120 options" in words(preview)
    assert "Who can read your verdicts: coordinator and auditor" in words(preview)

    for wrong in ({"marks": "33"}, {"mark119": "9"}, {"rest": "-"}, {"digest": ""}, {"how": ""}):
        sending = form | {"step": "send", "digest": field(preview, "digest")}
        assert (await ana.post(path, sending | wrong)).is_client_error
    await ana.http.get(ana.url + path, params=sending)
    client = await net.client()
    assert "Ana" not in (await client.progress(await client.look_up(id))).answered

    assert (await ana.post(path, sending)).is_success
    await client.wait(id)
    finding = (await (await net.client("Ana")).look_up(id)).finding
    assert {n: v for n, v in enumerate(finding.verdicts["Ana"]) if v >= 0}.keys() == {3, 119}
    assert "See how it stands" in (await ana.post(path, sending)).text


async def test_an_option_that_is_cut_short_can_be_read_whole(net, ana):
    id = await propose(
        net, ana, [{"terms": "a" * 300 + " <no refunds> " + "z" * 300}, {"terms": ""}]
    )
    listed = await ana.get(f"/inbox/{id}")
    assert "no refunds" not in listed.text
    assert re.findall(r"/options/\d+", listed.text) == ["/options/1"]
    assert "&lt;no refunds&gt;" in (await ana.get(f"/decisions/{id}/options/1")).text
    assert (await ana.get(f"/decisions/{id}/options/0")).status_code == 400


async def test_the_inbox_does_not_wait_for_a_slow_search_of_the_broker(net, ana, monkeypatch):
    async def never(*_, **__):
        await asyncio.Event().wait()

    monkeypatch.setattr("parley.client.owner.open_ids", never)
    id = await propose(net, ana)
    assert id in (await ana.get("/")).text
    await ana.post(f"/inbox/{id}", {"how": "decline", "step": "send"})
    assert "Nothing waits for you" in (await ana.get("/")).text


async def test_a_sheet_that_changes_after_its_preview_is_not_sent(net, ana):
    def write(limit):
        sheet = {"hard": [{"attr": "cost", "op": "<", "value": limit}]}
        (net.sheets / "other.json").write_text(json.dumps(sheet))

    id = await propose(net, ana, [{"cost": 1}, {"cost": 5}])
    write(2)
    form = {"how": "sheet", "sheet": "other"}
    preview = await ana.post(f"/inbox/{id}", form | {"step": "preview"})
    assert "You accept 1 of 2" in words(preview)
    write(10)
    again = await ana.post(
        f"/inbox/{id}", form | {"step": "send", "digest": field(preview, "digest")}
    )
    assert "nothing was sent" in words(again)
    assert "You accept 2 of 2" in words(again)
    outside = await ana.post(f"/inbox/{id}", form | {"step": "preview", "sheet": "../sheets/Bob"})
    assert "holds no sheet" in words(outside)

    assert "You decline" in words(await ana.post(f"/inbox/{id}", {"step": "decline"}))
    await ana.post(f"/inbox/{id}", {"how": "decline", "step": "send"})
    assert (await (await net.client()).wait(id)).status == "declined"

    await net.stop("broker")

    async def says_so():
        return "Cannot ask the broker" in words(await ana.get("/"))

    await eventually(says_so)
    assert (await ana.get("/decisions")).status_code == 503


async def test_an_answer_in_a_blind_group(network, console):
    net = await network(ballots="blind")
    await net.start("coordinator", "auditor", "Bob", "Cara")
    await net.start("Ana", sheet=None)
    await net.stop("Ana")
    ana = await console(net.trial.data("Ana"))
    id = await (await net.client()).propose("Lunch", net.spec.options, 60)
    form = {"how": "marks", "rest": "2", "step": "preview"}
    preview = await ana.post(f"/inbox/{id}", form)
    assert "Who can read your verdicts: nobody" in words(preview)
    await ana.post(f"/inbox/{id}", form | {"step": "send", "digest": field(preview, "digest")})
    await (await net.client()).wait(id)
    assert "garbled circuit proves the outcome" in words(await ana.get(f"/decisions/{id}"))


async def test_a_daemon_whose_limits_are_not_on_record_is_replaced_by_one_that_asks(net, console):
    await net.start("Ana")
    await net.stop("Ana")
    with closing(Records.open(net.trial.data("Ana"))) as records:
        records.remember({"ask": None, "policy": None})  # as the first release left it
        await console(net.trial.data("Ana"))
        id = await (await net.client()).propose("Lunch", net.spec.options, 60)
        await eventually(lambda: records.knows(id))
        assert records.find(id).state == "waiting"


async def test_its_daemon_makes_way_for_another_and_then_keeps_that_ones_limits(net, ana, logged):
    def stopped():
        return sum(event["member"] == "Ana" for event in logged("stopped"))

    await propose(net, ana)
    before = stopped()
    await net.start("Ana", ask=True, policy=Policy(per_hour=2))
    await eventually(lambda: stopped() == before + 1)
    await net.stop("Ana")

    client = await net.client()
    held = await client.propose("Asked", net.spec.options, 60)
    assert (await net.decide()).missing == ["Ana"]  # the third in an hour
    assert (await client.look_up(held)).status == "open"
    assert "Asked" in words(await ana.get("/"))
