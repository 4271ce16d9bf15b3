"""The group tools, through the official client, against a real broker and daemons."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager

import msgspec
import psutil
import pytest
from mcp import Client

from parley.client import Member, Standing
from parley.mcp import limits
from parley.mcp.group_tools import group_tools
from parley.mcp.outcomes import outcome
from parley.mcp.server import build_server
from parley.protocol.decision.saved import save
from parley.protocol.messages.attestations import make_confirmation
from tests.mcp.hosts import (
    COMMAND,
    ENVIRONMENT,
    VENUE,
    answer,
    call,
    content,
    launch,
    pipe_through,
    refusal,
    request,
)
from tests.network import eventually

QUESTION = {"title": "Pick a venue", "options": VENUE["options"]}
ROOFTOP, GARDEN = VENUE["options"][:2]
VERIFY = "parley_verify_signed_receipt"


@asynccontextmanager
async def host(net, member="proposer", mode="auto"):
    async with (
        Member(net.url, group=net.group_path, key=net.trial.key(member)) as own,
        Client(build_server(group_tools(own)), mode=mode) as client,
    ):
        yield client


def connections_to(net):
    return sum(
        bool(c.raddr) and c.raddr.port == net.port for c in psutil.Process().net_connections()
    )


def assert_nothing_to_act_on(result):
    text = json.dumps(result)
    assert "Do not act" in text
    assert "garden" not in text
    assert '"agreed"' not in text


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_host_proposes_with_progress_looks_up_and_verifies(network, mode):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Bob")
    key, reports = net.trial.key("proposer"), []
    server = {
        "legacy": launch("--group", net.group_path, "--key", key, "--server", net.url),
        "auto": launch(**net.env("proposer")),
    }[mode]

    async def on_progress(progress, total, message):
        reports.append((progress, total, message))

    async with Client(server, mode=mode) as client:
        assert len((await client.list_tools()).tools) == 7
        proposing = asyncio.create_task(
            client.call_tool("parley_propose", QUESTION, progress_callback=on_progress)
        )
        await eventually(lambda: reports and reports[-1][0] == 2)
        id, _, told = reports[-1][2].partition(": ")
        assert told == "2 of 3 owners have answered"
        waiting = await answer(client, "parley_status", id=id)  # while the other call waits
        assert (waiting["status"], waiting["confirmed"]) == ("open", False)
        assert_nothing_to_act_on(waiting)

        await net.start("Cara")
        decided = content(await proposing)
        assert (decided["id"], decided["status"], decided["confirmed"]) == (id, "agreed", True)
        assert decided["decision"] == GARDEN
        await eventually(lambda: reports[-1][:2] == (5, 5))
        steps = [step for step, _, _ in reports]
        assert steps == sorted(set(steps))

        found = await answer(client, "parley_status", id=id, include_receipt=True)
        receipt = found.pop("receipt")
        assert found == decided
        verified = await answer(client, VERIFY, receipt=receipt, sha256=found["transcript_sha256"])
        assert verified["verified"]
        assert verified["outcome"]["decision"] == GARDEN
        assert "attested by auditor" in [check["detail"] for check in verified["checks"]]


@pytest.mark.parametrize("ballots", ["sealed", "open"])
async def test_the_host_sees_only_the_verdicts_that_its_member_may_read(network, ballots):
    net = await network(ballots=ballots)
    await net.start()
    id = (await net.decide()).id
    for member in ("proposer", "Ana", "auditor"):
        async with host(net, member) as client:
            found = await answer(client, "parley_status", id=id, wait=20, include_receipt=True)
        assert found["decision"] == GARDEN
        receipt = found["receipt"]
        if ballots == "open" or member == "auditor":
            bob = found["transcript"]["entries"][0]["verdicts"][1]
            assert bob == {"owner": "Bob", "acceptable": False, "score": None, "reason": "red-line"}
        else:
            assert "transcript" not in found
            assert receipt["verdicts"] == {}
            assert set(receipt["own_verdicts"]) <= {member}


async def test_an_unconfirmed_or_refuted_outcome_gives_nothing_to_act_on(network):
    net = await network()
    await net.start("coordinator", *net.owners)
    auditor = await net.client("auditor")
    async with host(net) as client:
        id = (await answer(client, "parley_propose", **QUESTION, wait=0))["id"]

        async def closed():
            return (await (await net.client()).look_up(id)).finding

        unconfirmed = await eventually(closed)
        found = await answer(client, "parley_status", id=id, wait=0.1, include_receipt=True)
        assert (found["status"], found["confirmed"]) == ("unconfirmed", False)
        assert "receipt" not in found
        assert_nothing_to_act_on(found)

        receipt = json.loads(msgspec.json.encode(save(unconfirmed)))
        examined = await answer(client, VERIFY, receipt=receipt)
        assert not examined["verified"]
        assert_nothing_to_act_on(examined)

        refutation = make_confirmation(net.identity("auditor"), unconfirmed.receipt, "wrong_winner")
        await auditor.bus.store("confirm", id, refutation, "auditor")
        error = await refusal(client, "parley_status", id=id)
        assert "refuted by auditor" in error
        assert_nothing_to_act_on(error)

        receipt["confirmations"].append(json.loads(msgspec.json.encode(refutation)))
        examined = await answer(client, VERIFY, receipt=receipt)
        assert [check["state"] for check in examined["checks"]] == ["failed"]
        assert_nothing_to_act_on(examined)


def test_a_member_that_took_no_part_is_told_why_it_sees_no_decision():
    found = outcome(Standing("0" * 32, "agreed", True, "0" * 64), receipt=True)
    assert (found.status, found.decision, found.receipt) == ("agreed", None, None)
    assert "took no part" in found.advice
    assert outcome(Standing("0" * 32, "agreed", False, "0" * 64)).status == "unconfirmed"


async def test_a_receipt_that_was_altered_or_is_another_groups_fails(network):
    net, other = await network(), await network(broker=False)
    await net.start()
    receipt = json.loads(msgspec.json.encode(save(await net.decide())))
    await net.close()  # verifying needs no broker
    other.url = net.url
    for group, arguments in [
        (net, {"receipt": receipt | {"decision": ROOFTOP}}),
        (net, {"receipt": receipt, "sha256": "0" * 64}),
        (other, {"receipt": receipt}),
    ]:
        async with host(group) as client:
            examined = await answer(client, VERIFY, **arguments)
        assert not examined["verified"]
        assert "outcome" not in examined
        assert "failed" in [check["state"] for check in examined["checks"]]
    async with host(net) as client:
        assert (await answer(client, VERIFY, receipt=receipt))["verified"]
        assert "not a Parley receipt" in await refusal(client, VERIFY, receipt={"entries": []})
        assert "cannot reach the broker" in await refusal(client, "parley_propose", **QUESTION)


async def test_calls_share_a_connection_and_a_retry_resumes_a_cancelled_one(network):
    net = await network()
    question, reports = QUESTION | {"retry_key": "party"}, []

    async def on_progress(progress, total, message):
        reports.append(message)

    before = connections_to(net)
    async with host(net, mode="legacy") as client:
        proposing = asyncio.create_task(
            client.call_tool("parley_propose", question, progress_callback=on_progress)
        )
        await eventually(lambda: reports)
        assert connections_to(net) == before + 1
        proposing.cancel()
        await answer(client, "parley_decisions")
        assert connections_to(net) == before + 1

        await net.start()
        decided = await answer(client, "parley_propose", **question)
        assert reports[0].startswith(decided["id"])
        assert decided["decision"] == GARDEN
        changed = question | {"title": "Another"}
        assert "another question" in await refusal(client, "parley_propose", **changed)


async def test_at_the_end_of_input_a_waiting_call_is_answered_and_a_cancelled_one_is_not(network):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Bob")
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    lines = [
        call("parley_propose", 1, **QUESTION, timeout=3600, wait=3600),
        call("parley_propose", 2, **QUESTION, timeout=1.5),
        request("ping", 2),
        json.dumps(cancel).encode(),
        request("ping", 3),
    ]
    taken, pong, late = await asyncio.to_thread(pipe_through, lines, **net.env("proposer"))
    assert (taken["id"], taken["error"]["message"]) == (2, "this id is in use")
    assert (pong["id"], late["id"]) == (3, 2)
    found = late["result"]["structuredContent"]
    assert (found["status"], found["decision"]) == ("timeout", None)
    assert "Cara" in found["missing"]


async def test_a_second_round_follows_a_deadlock_and_a_large_result_is_cut(network, monkeypatch):
    net = await network(ballots="open")
    await net.start()
    async with host(net) as client:
        first = await answer(client, "parley_propose", title="Roof?", options=[ROOFTOP])
        assert (first["status"], first["confirmed"], first["decision"]) == ("deadlock", True, None)
        grid = {"venue": ["garden"], "cost": [900, 600]}
        second = await answer(client, "parley_propose", title="Or?", grid=grid, after=first["id"])
        assert (second["decision"], second["after"]) == (GARDEN, first["id"])

        monkeypatch.setattr(limits, "MAX_EVALUATIONS", 5)
        monkeypatch.setattr(limits, "MAX_RECEIPT_BYTES", 1000)
        found = await answer(client, "parley_status", id=second["id"], include_receipt=True)
    assert found["decision"] == GARDEN
    assert not {"transcript", "receipt"} & set(found)
    assert [warning.split()[1] for warning in found["warnings"]] == ["transcript", "receipt"]


async def test_bad_arguments_are_refused_and_nothing_is_proposed(network):
    net = await network()
    async with host(net) as client:
        for change, cause in [
            ({"parties": VENUE["parties"]}, "unknown argument 'parties'"),
            ({"options": [{"n": n} for n in range(501)]}, "limit of 500"),
            ({"options": None, "grid": {"a": [0] * 30, "b": [0] * 30}}, "limit of 500"),
            ({"options": None}, "there are no options"),
            ({"grid": {"a": [1]}}, "not both"),
            ({"timeout": "30s"}, "timeout: expected seconds"),
            ({"timeout": 0}, "above zero"),
            ({"wait": -1}, "wait: expected seconds"),
            ({"title": 3}, "title: expected text"),
            ({"retry_key": ""}, "empty"),
            ({"after": "0" * 32}, "no decision"),
        ]:
            assert cause in await refusal(client, "parley_propose", **QUESTION | change)
        assert "no decision" in await refusal(client, "parley_status", id="0" * 32)
        for id in ("*", "a b", ""):
            assert "not a decision" in await refusal(client, "parley_status", id=id)
    async with host(net, "Ana") as client:
        assert "proposer" in await refusal(client, "parley_propose", **QUESTION)
    assert await (await net.client()).recent(1) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--group", "group.toml"], "--group needs --key"), (["--key", "a.key"], "group.toml")],
)
def test_a_wrong_setting_stops_the_start(tmp_path, arguments, cause):
    done = subprocess.run(
        [*COMMAND, *arguments],
        input="",
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=ENVIRONMENT,
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_without_a_key_the_environments_broker_settings_are_not_read():
    (reply,) = pipe_through([request("tools/list")], NATS_URL="not://a url", PARLEY_GROUP="absent")
    assert len(reply["result"]["tools"]) == 3
