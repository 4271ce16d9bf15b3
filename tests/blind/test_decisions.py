"""A blind group on a real broker."""

import json
import re
from datetime import UTC, datetime

import pytest

from parley.bus.errors import Refused
from parley.protocol import decide_spec
from tests.group.test_rotation import rotate, run
from tests.mcp.hosts import answer
from tests.mcp.test_group_tools import QUESTION, VERIFY, host
from tests.network import eventually, parley
from tests.owner.people import PAIR, VENUES, Bob, command, prefers, write

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(("rule", "auditors"), [("egalitarian", 1), ("ranked", 0)])
async def test_every_participant_proves_the_rules_winner(network, rule, auditors):
    net = await network(ballots="blind", rule=rule, auditors=auditors)
    await net.start()
    finding = await net.decide()

    assert (finding.status, finding.trust) == ("agreed", "proved")
    assert finding.winner == decide_spec(net.spec, rule=rule).winner
    assert finding.title == net.spec.title and not finding.verdicts
    for owner in net.owners:
        found = (await (await net.client(owner)).wait(finding.id)).finding
        assert (found.trust, found.winner, list(found.verdicts)) == (
            "proved",
            finding.winner,
            [owner],
        )
    for operator in ("coordinator", *net.trial.names("auditor")):
        summary = (await (await net.client(operator)).wait(finding.id)).summary()
        assert (summary["status"], summary["title"], summary["decision"]) == ("agreed", None, None)


async def test_an_answer_by_hand_through_to_status_watch_receipt_and_report(network, tmp_path):
    net = await network(PAIR, ballots="blind")
    await net.start("coordinator", "auditor", "Ana")
    bob = Bob(net, await net.client())
    await bob.start(ask=True)
    id = await bob.ask()

    async def shown(name, *words):
        result = await command(*words, env=net.env(name))
        assert result.exit_code == 0 or words[0] == "status", result.output
        return result.stdout

    assert [(row["title"], row["options"]) for row in await bob.listed("inbox")] == [
        ("Pick a venue", 3)
    ]
    assert "garden" in await shown("Ana", "status", id)
    assert "garden" not in await shown("coordinator", "status", id)
    assert json.loads(await shown("auditor", "status", id, "--json"))["status"] == "open"
    answered = await bob.run(
        "answer", id, "--sheet", write(tmp_path / "s.json", prefers("diner")), "--yes"
    )
    assert "Who can read your verdicts: nobody. An owner together with" in answered.stdout
    assert await bob.outcome(id) == "diner"
    assert "Pick a venue" in (await bob.run("explain", id)).stdout

    for name, winner in (("Bob", VENUES[2]), ("coordinator", None)):
        receipt, page = tmp_path / f"{name}.json", tmp_path / f"{name}.html"
        await shown(name, "receipt", id, "--out", receipt)
        assert "Fairness is proved." in await shown("Ana", "verify", receipt)
        await shown(name, "report", receipt, "--out", page)
        assert "circuit proves the outcome" in page.read_text()
        assert ("diner" in page.read_text()) == bool(winner)
        events = [
            event async for event in (await net.client(name)).watch(since=LONG_AGO, follow=False)
        ]
        assert [event["data"]["decision"] for event in events] == [winner]


async def test_a_running_group_turns_blind_and_a_key_rotates_in_mid_decision(network, capfd):
    net = await network(PAIR)
    await net.start()
    sealed = await net.decide()

    async def reloaded():
        await eventually(lambda: '"reloaded"' in capfd.readouterr().err)

    run("group", "set", "--ballots", "blind", "--group", net.group_path)
    await reloaded()
    await net.stop("Bob")
    client, coordinator = await net.client(), await net.client("coordinator")
    id = await client.propose("Pick a venue", VENUES, 60)
    await eventually(lambda: coordinator.bus.read("ballot", id, "Ana"))
    with pytest.raises(Refused):
        await coordinator.bus.read_next("seed", id, 0)
    rotate(net, "Bob")
    await reloaded()
    await net.start("Bob")

    finding = (await client.wait(id)).finding
    assert (finding.trust, finding.decision) == ("proved", sealed.decision)
    assert (await client.look_up(sealed.id)).finding.trust == "attested"


async def test_a_second_round_keeps_its_topics_owners_and_rule(network):
    net = await network(ballots="blind", broker=False)
    words = ("price", "--owner", "Ana", "--owner", "Bob", "--rule", "ranked")
    run("group", "topic", *words, "--group", net.group_path)
    await net.start_broker()
    await net.start()
    client = await net.client()
    first = await client.decide("Too dear", [net.spec.options[0]], 20, topic="price")
    second = await net.decide(after=first.id)

    assert (first.status, first.trust, second.status) == ("deadlock", "proved", "agreed")
    assert (second.proposal.owners, second.proposal.body.terms.rule) == (("Ana", "Bob"), "ranked")
    outsider = await (await net.client("Cara")).wait(second.id)
    assert (outsider.status, outsider.finding) == ("agreed", None)


async def test_the_largest_ballots_fit_the_broker(network):
    parties = [
        {"owner": name, "utility": [{"attr": "n", "direction": "higher", "lo": 0, "hi": 499}]}
        for name in "AB"
    ]
    spec = {"title": "Many", "grid": {"n": list(range(500))}, "parties": parties}
    net = await network(spec, ballots="blind", rule="ranked")
    await net.start()
    assert (await net.decide(timeout=100)).decision == {"n": 499}


async def test_the_demo_shows_what_the_coordinator_sees():
    ran = await parley("demo", "--ballots", "blind")
    _, operators, proposer = re.split("── The (?:coordinator|proposer)", ran.out)
    assert ran.code == 0 and "garden" in proposer and "proved" in proposer
    assert "3 options" in operators and "garden" not in operators and "venue" not in operators


async def test_a_host_proposes_and_verifies_over_mcp(network):
    net = await network(ballots="blind", auditors=0)
    await net.start()
    async with host(net) as client, host(net, "coordinator") as operator:
        decided = await answer(client, "parley_propose", **QUESTION)
        decided = await answer(client, "parley_status", id=decided["id"], include_receipt=True)
        checked = await answer(client, VERIFY, receipt=decided["receipt"])
        seen = await answer(operator, "parley_status", id=decided["id"])

    assert (
        checked["verified"] and checked["outcome"]["decision"] == decided["decision"] == VENUES[1]
    )
    assert (seen["status"], seen["decision"]) == ("agreed", None) and "blind" in seen["advice"]
