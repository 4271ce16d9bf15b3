"""Honest members, a real broker, and every way in which a decision can end."""

import asyncio
import os

import pytest

from parley import clock
from parley.client import Unconfirmed
from parley.protocol import HardConstraint, PreferenceSheet
from parley.protocol.choice.options import Options
from parley.protocol.choice.rules import RULES
from parley.protocol.errors import InputError, LimitError
from parley.protocol.local import decide_spec
from parley.protocol.messages.proposals import Question, make_proposal, seal_proposal
from rigs.specs import make_spec
from tests.network import eventually

GARDEN = {"venue": "garden", "cost": 600}


async def test_each_member_of_a_sealed_group_sees_only_its_share(network):
    net = await network()
    await net.start()
    found = await net.decide()
    assert (found.status, found.decision, found.confirmed) == ("agreed", GARDEN, True)
    assert found.verdicts == {}
    seen = {}
    for name in ("Bob", "auditor"):
        standing = await (await net.client(name)).wait(found.id)
        assert standing.transcript_sha256 == found.transcript_sha256
        seen[name] = (sorted(standing.finding.verdicts), "transcript" in standing.summary())
    assert seen == {"Bob": (["Bob"], False), "auditor": (["Ana", "Bob", "Cara"], True)}
    client = await net.client("Ana")
    audit = await eventually(lambda: client.bus.read("audit", found.id))
    assert found.transcript_sha256.encode() in audit.data


async def test_an_open_group_replays_the_rule_with_no_auditor(network):
    net = await network(ballots="open", auditors=0)
    await net.start()
    found = await net.decide()
    assert (found.decision, found.confirmed, found.weight.attested) == (GARDEN, True, False)
    assert sorted(found.verdicts) == net.owners


@pytest.mark.parametrize("rule", RULES)
async def test_the_network_picks_the_local_winner(network, rule):
    net = await network(make_spec(60, 4, seed=RULES.index(rule)), rule=rule)
    await net.start()
    assert (await net.decide()).winner == decide_spec(net.spec, rule).winner


async def test_a_grid_travels_unexpanded(network):
    grid = {"price": list(range(100)), "days": list(range(100))}
    parties = [
        {"owner": "Buyer", "hard": [{"attr": "price", "op": "<=", "value": 7}]},
        {
            "owner": "Seller",
            "utility": [{"attr": "price", "direction": "higher", "lo": 0, "hi": 99}],
        },
    ]
    net = await network({"grid": grid, "parties": parties})
    await net.start()
    found = await net.decide()
    assert found.decision == {"price": 7, "days": 0}
    assert len(found.proposal.signed.body) < 1000


async def test_deadlock(network):
    net = await network()
    await net.start()
    found = await (await net.client()).decide("Dear", [{"cost": 900}, {"venue": "no price"}])
    assert (found.status, found.decision, found.confirmed) == ("deadlock", None, True)


async def test_an_absent_owner_is_named_in_a_timeout(network):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Cara")
    found = await net.decide(timeout=2)
    assert (found.status, found.missing, found.confirmed) == ("timeout", ["Bob"], True)
    assert (await (await net.client("auditor")).wait(found.id)).finding.verdicts == {}


async def test_an_owner_that_starts_before_the_deadline_is_counted(network):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Cara")
    others_answered = asyncio.Event()

    async def on_progress(progress):
        if progress.answered == ["Ana", "Cara"]:
            others_answered.set()

    deciding = asyncio.create_task(net.decide(on_progress=on_progress))
    await others_answered.wait()
    await net.start("Bob")
    assert (await deciding).decision == GARDEN


async def test_ballots_count_by_when_they_were_stored_not_when_they_are_read(network):
    net = await network()
    await net.start("auditor", *net.owners)
    client = await net.client()
    id = await client.propose("Late coordinator", net.spec.options, timeout=2)
    deadline = (await client.look_up(id)).proposal.body.deadline
    await eventually(lambda: clock.now() > deadline)
    await net.start("coordinator")
    assert (await client.wait(id)).finding.decision == GARDEN


async def test_a_decline_ends_the_decision_at_once(network):
    net = await network()
    await net.start("coordinator", "auditor")
    await net.start("Bob", sheet=PreferenceSheet("Bob", utility=lambda option: 1 / 0))
    found = await net.decide(timeout=86_400)
    assert (found.status, found.missing, found.confirmed) == ("declined", ["Bob"], True)


async def test_a_proposal_that_had_expired_is_rejected(network):
    net = await network()
    await net.start()
    client, identity = await net.client(), net.identity("proposer")
    question = Question("Stale", net.spec.options)
    stale = make_proposal(identity, question, os.urandom(32), clock.now() - 5000, 1, os.urandom)
    await client.bus.store("proposal", stale.id, seal_proposal(identity, stale, os.urandom))
    standing = await client.wait(stale.id)
    assert standing.status == "rejected"
    assert "expired" in standing.finding.reason


async def test_an_async_sheet_consults_live_data(network):
    net = await network()
    booked = {"garden"}

    async def is_free(option):
        await asyncio.sleep(0)
        return option["venue"] not in booked

    await net.start("coordinator", "auditor", "Ana", "Bob")
    await net.start("Cara", sheet=PreferenceSheet("Cara", [HardConstraint("free", is_free)]))
    assert (await net.decide()).decision["venue"] == "diner"
    booked.add("diner")
    assert (await net.decide()).status == "deadlock"


async def test_repeating_an_id_repeats_no_decision(network):
    net = await network()
    await net.start()
    first, second = await asyncio.gather(net.decide(id="order 7"), net.decide(id="order 7"))
    third = await net.decide(id="order 7")
    assert first.transcript_sha256 == second.transcript_sha256 == third.transcript_sha256
    client = await net.client()
    with pytest.raises(InputError, match="used for another question"):
        await client.decide(net.spec.title, [GARDEN], id="order 7")
    assert await client.recent(10) == [first.id]


async def test_a_wait_for_a_silent_auditor_ends_and_can_be_resumed(network):
    net = await network()
    await net.start("coordinator", *net.owners)
    with pytest.raises(Unconfirmed, match="auditor") as raised:
        await net.decide(patience=0.2)
    assert (raised.value.standing.status, raised.value.standing.confirmed) == ("agreed", False)
    await net.start("auditor")
    assert (await (await net.client()).wait(raised.value.id)).confirmed


async def test_a_wait_for_a_silent_coordinator_ends(network):
    net = await network()
    with pytest.raises(Unconfirmed, match="coordinator"):
        await net.decide(timeout=0.1, patience=0.1)


async def test_what_is_past_a_limit_is_never_sent(network):
    net = await network()
    client = await net.client()
    with pytest.raises(LimitError, match="bytes in a proposal"):
        await client.decide("Large", [{"note": "x" * 5_000_000}])
    with pytest.raises(InputError, match="30 days"):
        await client.decide("Slow", [GARDEN], timeout=31 * 86_400)
    with pytest.raises(InputError, match="no proposer role"):
        await (await net.client("Ana")).decide("Mine", Options.parse([GARDEN]))
    with pytest.raises(InputError, match="not a decision id"):
        await client.look_up("*")
    assert await client.recent(10) == []
