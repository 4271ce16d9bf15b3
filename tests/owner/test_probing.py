"""A daemon holds a prober's proposals for its person."""

import asyncio

from parley.owner import Policy, TopicPolicy
from tests.network import eventually
from tests.owner.people import invoke, write

HALVING = [512, 768, 640, 704, 672, 688, 696]  # towards Bob's cap of 700


async def offer(bob, cost, **question):
    """The decision's entry in Bob's history, once his daemon has seen it."""
    id = await bob.client.propose("Buy", [{"venue": "garden", "cost": cost}], 60, **question)

    async def entry():
        return next((e for e in await bob.listed("history") if e["id"] == id), None)

    return await eventually(entry)


async def test_halving_is_held_across_topics_and_restarts_until_the_person_answers(bob):
    entries = []
    for number, cost in enumerate(HALVING[:6]):
        await bob.start()
        entries.append(await offer(bob, cost, topic=f"topic-{number}"))
        if entries[-1]["state"] == "waiting":
            await bob.told("waiting", id=entries[-1]["id"])
        await bob.stop()
    await bob.start()
    held = await offer(bob, HALVING[6])
    assert [entry["state"] for entry in entries] == ["answered"] * 6
    why = (await bob.told("waiting", id=held["id"]))["why"]
    assert "possible probing: proposer" in why and "cost" in why and "700" not in why

    assert (await offer(bob, 704))["state"] == "answered"  # a repeat
    assert await bob.decide() == "garden"
    await bob.run("answer", held["id"], "--yes")
    assert await bob.outcome(held["id"]) == "garden"


async def test_steps_that_arrive_together_are_held(bob):
    await bob.start()
    await bob.stop()
    for cost in range(650, 720, 5):
        await bob.client.propose("Buy", [{"venue": "garden", "cost": cost}], 60)
    await bob.start()

    async def all_seen():
        return len(entries := await bob.listed("history")) == 14 and entries

    states = [entry["state"] for entry in await eventually(all_seen)]
    assert states.count("waiting") >= 4


async def test_trusting_a_proposer_releases_what_was_held(bob, tmp_path):
    policy = write(tmp_path / "policy.toml", "per_hour = 100")
    await bob.start(policy=policy)
    *_, held = [await offer(bob, cost) for cost in HALVING]
    assert held["state"] == "waiting"
    write(policy, 'trusted = ["Proposer"]')
    assert await asyncio.wait_for(bob.outcome(held["id"]), 20) == "garden"
    assert (await offer(bob, 701))["state"] == "answered"


def test_trust_is_set_by_flag_and_by_topic(monkeypatch, tmp_path):
    policy = Policy(trusted=["CI"], topics={"Pay": TopicPolicy(trusted=[]), "lunch": TopicPolicy()})
    assert [policy.trusts("ci", topic) for topic in (None, "lunch", "pay")] == [True, True, False]
    given = {}

    async def run_owner(*_, **settings):
        given.update(settings)

    monkeypatch.setattr("parley.cli.owner.run_owner", run_owner)
    invoke("owner", "--key", "bob.key", "--data", tmp_path, "--trust", "CI")
    assert given["policy"].trusts("CI", None) and not given["policy"].trusts("Rival", None)
