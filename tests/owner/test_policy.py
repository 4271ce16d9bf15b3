"""Who may ask an owner, and how often."""

import json

import pytest

from parley.owner import Policy, TopicPolicy
from parley.owner.policy import HOUR, Budgets, load_policy
from parley.protocol import InputError
from tests.owner.people import write


async def test_a_probing_proposer_is_stopped_by_the_budget(bob):
    policy = Policy(per_hour=2, topics={"Lunch": TopicPolicy(per_hour=1)})
    await bob.start(policy=policy)
    probes = [await bob.decide(topic=topic) for topic in (None, "one", "two", "three")]
    assert probes == ["garden", "garden", "declined", "declined"]
    assert (await bob.told("budget_spent"))["proposer"] == "proposer"
    assert len(bob.notices) == 1

    await bob.stop()
    await bob.start(policy=policy)
    probes = [await bob.decide(topic=topic) for topic in ("four", "lunch", " LUNCH")]
    assert probes == ["declined", "garden", "declined"]

    history = json.loads((await bob.run("history", "--json")).stdout)
    assert history["asked_by"] == {"proposer": 7}
    declined = await bob.listed("history", "--state", "declined", "--last", 2)
    assert [(entry["topic"], entry["why"]) for entry in declined] == [
        ("four", "past the budget of 2 an hour"),
        (" LUNCH", "past the budget of 1 an hour"),
    ]
    assert len(await bob.listed("history", "--topic", "lunch", "--since", "1h")) == 2
    assert await bob.listed("history", "--proposer", "Ana") == []
    assert await bob.listed("history", "--since", "2999-01-01") == []
    assert "Showing 7 of 7: 7 from proposer." in (await bob.run("history")).stdout


def test_a_budget_comes_back_after_an_hour():
    budgets = Budgets([("", 0)])
    times = [5_000, HOUR, HOUR + 1_000, HOUR + 2_000, HOUR + 6_000]
    assert [budgets.spend("", 2, now) for now in times] == [True, False, True, False, True]


async def test_only_listed_proposers_may_ask_and_a_stray_name_is_told(bob, tmp_path):
    text = 'proposers = ["porposer"]\n[topics.lunch]\nproposers = ["Proposer"]\n'
    await bob.start(policy=write(tmp_path / "policy.toml", text))
    await bob.told("unknown_proposer", name="porposer")
    assert [await bob.decide(), await bob.decide(topic="lunch")] == ["declined", "garden"]
    await bob.told("not_allowed", proposer="proposer")
    assert len(bob.notices) == 2


async def test_a_misspelt_topic_in_the_policy_is_told(bob, tmp_path):
    folder = write(tmp_path / "sheets" / "salary.json", {}).parent
    await bob.start(sheet=folder, policy=Policy(topics={"salery": TopicPolicy(per_hour=1)}))
    assert "did you mean 'salary'" in (await bob.told("unknown_topic"))["why"]


async def test_a_broken_policy_holds_decisions_and_the_mended_one_judges_them(bob, tmp_path):
    path = write(tmp_path / "policy.toml", "per_huor = 5")
    with pytest.raises(InputError, match=r"policy\.toml.*per_huor"):
        await bob.start(policy=path)
    await bob.start(policy=write(path, "per_hour = 5"))

    write(path, "per_hour = ")
    ids = [await bob.ask(timeout=60), await bob.ask(timeout=70)]
    assert "policy.toml" in (await bob.told("broken_policy"))["why"]
    write(path, "per_hour = 1")
    assert [await bob.outcome(id) for id in ids] == ["garden", "declined"]


def test_the_default_topic_is_also_that_of_a_proposal_with_none():
    policy = Policy(topics={"default": TopicPolicy(per_hour=3)})
    assert policy.for_topic(None) == policy.for_topic("Default") == ("default", None, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("per_hour: -1", "per_hour"),
        ("proposers: Ana", "proposers"),
        ("proposers:\nper_hour: 5", "'proposers' has no value"),
        ("topics: {a: {per_hour: }}", "'per_hour' has no value"),
        ("topics: {a: {}, A: {}}", "listed twice"),
        ("topics: {a: {allow: [Ana]}}", "allow"),
    ],
)
def test_a_bad_policy_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(write(tmp_path / "policy.yaml", text))
