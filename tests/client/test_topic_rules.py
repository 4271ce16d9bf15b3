"""Who gets a proposal. Ana, Bob and Cara own and propose; the topic `deal` is Ana's and Bob's."""

import json
import os
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from parley import clock
from parley.files.membership import load_group, save_group
from parley.owner import review, voter
from parley.protocol.choice.options import Options
from parley.protocol.decision import closing
from parley.protocol.errors import InputError
from parley.protocol.group.roster import Topic
from parley.protocol.messages import proposals
from tests.mcp.test_group_tools import answer, host
from tests.network import eventually

DEAL = Topic("deal", ("Ana", "Bob"))
OPTIONS = [{"price": 100}]
TOO_DEAR = [{"price": 900}]
SHEET = {"hard": [{"attr": "price", "op": "<=", "value": 500}]}
SPEC = {
    "title": "Price",
    "options": OPTIONS,
    "parties": [{"owner": name, **SHEET} for name in ("Ana", "Bob", "Cara")],
}
AGAINST_THE_RULES = [("Ana", "dael"), ("Ana", "deal\u200b"), ("Cara", "deal")]


def set_topics(net, *topics):
    group = load_group(net.group_path)
    members = tuple(
        replace(member, roles=("proposer", "owner")) if member.name in net.owners else member
        for member in group.members
    )
    save_group(net.group_path, replace(group, members=members, topics=topics))


@pytest.fixture
async def net(network):
    net = await network(spec=SPEC, broker=False)
    set_topics(net, DEAL, Topic("open deal", ("Ana", "Bob"), proposers=("Cara",)))
    await net.start_broker()
    return net


async def propose_unchecked(net, name, topic):
    """As a proposer does that knows no rules for topics."""
    identity, question = (
        net.identity(name),
        proposals.Question("Price", Options.parse(OPTIONS), topic),
    )
    with patch.object(proposals, "admit_topic", lambda roster, topic, proposer: topic):
        made = proposals.make_proposal(
            identity, question, os.urandom(32), clock.now(), 60, os.urandom
        )
    client = await net.client(name)
    await client.bus.store("proposal", made.id, proposals.seal_proposal(identity, made, os.urandom))
    return client, made.id


async def test_a_later_round_keeps_its_topic_from_python_the_command_and_mcp(net):
    await net.start()
    proposer, bob, cara = [await net.client(name) for name in ("proposer", "Bob", "Cara")]
    first = await proposer.decide("Price", TOO_DEAR, topic="deal")
    second = await bob.decide("Counter", OPTIONS, after=first.id, id="counter")
    assert (second.proposal.body.topic, second.proposal.owners) == ("deal", DEAL.owners)
    assert await bob.propose("Counter", OPTIONS, after=first.id, id="counter") == second.id
    assert (await cara.look_up(second.id)).proposal is None

    ran = await net.cli("Bob", "propose", "options.json", "--after", first.id, "--json")
    assert json.loads(ran.out)["topic"] == "deal"
    assert "on the topic deal: you, Ana, coordinator, auditor." in ran.err
    ran = await net.cli("Bob", "propose", "options.json", "--after", first.id, "--dry-run")
    assert "on the topic deal: you, Ana, coordinator, auditor." in ran.out
    async with host(net) as mcp:
        third = await answer(mcp, "parley_propose", title="Or?", options=OPTIONS, after=first.id)
    assert third["topic"] == "deal"

    with pytest.raises(InputError, match="its topic is not known"):
        await cara.propose("Mine", OPTIONS, after=first.id)
    named = await cara.decide("Mine", OPTIONS, after=first.id, topic="default")
    assert named.proposal.owners == ("Ana", "Bob", "Cara")


async def test_a_proposer_is_refused_an_unlisted_topic_and_one_that_it_is_outside(net):
    ana, cara = await net.client("Ana"), await net.client("Cara")
    for typed in ("dael", "de\u200bal"):
        with pytest.raises(InputError, match="the nearest is 'deal'"):
            await ana.propose("Price", OPTIONS, topic=typed)
    with pytest.raises(InputError, match="outside the topic 'deal'"):
        await cara.propose("Price", OPTIONS, topic="Deal\u200b")
    assert await ana.recent(1) == []

    await net.start()
    for client, typed in ((ana, " Deal\u200b"), (cara, "open deal")):
        finding = await client.decide("Price", OPTIONS, topic=typed)
        assert (finding.status, finding.proposal.owners) == ("agreed", DEAL.owners)


async def test_the_coordinator_rejects_such_a_proposal_and_the_auditor_confirms_that(net):
    await net.start("coordinator", "auditor")
    bob = await net.client("Bob")
    for name, topic in AGAINST_THE_RULES:
        client, id = await propose_unchecked(net, name, topic)
        for member in (client, bob):
            finding = (await member.wait(id)).finding
            assert (finding.status, finding.confirmed) == ("rejected", True)
            assert "'deal'" in finding.reason


async def test_owners_decline_such_a_proposal_whatever_the_coordinator_does(net, monkeypatch):
    monkeypatch.setattr(closing, "admit", lambda proposal: proposal)
    await net.start()
    for name, topic in AGAINST_THE_RULES:
        client, id = await propose_unchecked(net, name, topic)
        assert (await client.wait(id)).status == "declined"


async def test_a_decision_that_closed_without_these_rules_is_confirmed_as_before(net):
    await net.start("coordinator", *net.owners)
    with patch.object(closing, "admit", lambda p: p), patch.object(voter, "admit", lambda p: p):
        asked = [await propose_unchecked(net, name, topic) for name, topic in AGAINST_THE_RULES]
        for client, id in asked:
            await eventually(lambda client=client, id=id: client.bus.read("audit", id))
    await net.start("auditor")
    for client, id in asked:
        assert (await client.wait(id)).finding.decision == OPTIONS[0]


async def test_propose_says_who_reads_the_options_and_leaves_stdout_to_scripts(net):
    ran = await net.cli("Ana", "propose", "options.json", "--no-wait")
    assert len(ran.out.strip()) == 32
    assert "Who can read the options: you, Bob, Cara, coordinator, auditor." in ran.err
    dry = ("propose", "options.json", "--dry-run", "--json", "--topic", "DEAL")
    ran = await net.cli("Ana", *dry)
    assert json.loads(ran.out)["options"] == OPTIONS
    assert "on the topic deal: you, Bob, coordinator" in ran.err
    ran = await net.cli("Cara", *dry)
    assert ran.code == 2 and "outside the topic" in ran.err


async def test_an_owner_that_took_no_part_asks_the_broker_nothing_about_the_receipt(
    net, monkeypatch
):
    reviewed, fetched = [], []
    on_receipt, fetch_authentic = review.Review.on_receipt, review.fetch_authentic

    async def noting_review(self, stored):
        delay = await on_receipt(self, stored)
        reviewed.append(self._bus.member)
        return delay

    def noting_fetch(bus, membership, id):
        fetched.append(bus.member)
        return fetch_authentic(bus, membership, id)

    monkeypatch.setattr(review.Review, "on_receipt", noting_review)
    monkeypatch.setattr(review, "fetch_authentic", noting_fetch)
    await net.start()
    await net.decide(topic="deal")
    await eventually(lambda: "Cara" in reviewed)
    assert fetched == []
