"""Members whose clocks are wrong. The broker is a process of its own, and keeps the true time."""

import asyncio
import subprocess
import sys
import time
from contextlib import closing

import pytest

from parley import clock
from parley.owner.records import Records
from rigs.chaos import skewed
from tests.network import eventually


def true_now():
    return time.time_ns() // 1_000_000


@pytest.fixture
def skew(monkeypatch):
    return lambda seconds: monkeypatch.setattr(clock, "now", lambda: true_now() + 1000 * seconds)


@pytest.mark.parametrize("seconds", [600, -600])
async def test_members_on_a_wrong_clock_decide_and_date_by_the_brokers(net, skew, seconds, capsys):
    skew(seconds)
    await net.start()
    before = true_now()
    finding = await net.decide()

    assert finding.status == "agreed"
    assert before - 2000 < finding.proposal.body.created <= true_now()
    assert before - 2000 < finding.receipt.body.closed <= true_now()
    assert (
        f"600 s {'ahead of' if seconds > 0 else 'behind'} the broker's" in capsys.readouterr().err
    )


async def test_an_owner_whose_clock_jumps_ahead_still_votes(net, skew):
    await net.start()
    client = await net.client()
    id = await client.propose(net.spec.title, net.spec.options, 20)
    await client.wait(id)
    await net.stop("Ana")
    id = await client.propose(net.spec.title, net.spec.options, 20)
    skew(120)
    await net.start("Ana")

    assert (await client.wait(id)).status == "agreed"
    with closing(Records.open(net.trial.data("Ana"))) as records:
        assert records.find(id).state == "answered"


@pytest.mark.parametrize("seconds", [300, -300])
async def test_a_coordinator_on_a_wrong_clock_closes_on_time_with_few_stamps(net, skew, seconds):
    client = await net.client()
    id = await client.propose(net.spec.title, net.spec.options, 1.5)
    skew(seconds)
    await net.start("coordinator", "auditor")

    await eventually(lambda: client.bus.read("receipt", id))
    assert (await client.wait(id)).status == "timeout"
    assert (await client.bus.bounds("ballot")).messages <= 3


async def test_a_step_of_the_brokers_clock_is_followed(net, monkeypatch):
    monkeypatch.setattr("parley.bus.broker_clock._READ_EVERY", 0)
    bus = (await net.client()).bus
    for step in (300_000, -300_000):
        bus.clock.correct(true_now() + step, time.monotonic())  # as it read before its step
        assert abs(bus.clock.now() - true_now()) > 200_000
        await eventually(lambda: abs(bus.clock.now() - true_now()) < 2000)


async def test_a_person_on_a_fast_clock_sees_the_decision_and_answers_it(net, tmp_path):
    await net.start("coordinator", "auditor", "Bob", "Cara")
    await net.start("Ana", ask=True)
    client = await net.client()
    id = await client.propose(net.spec.title, net.spec.options, 100)
    skewed.set_skew(file := tmp_path / "skew", 600)

    async def run(*words):
        command = [sys.executable, "-P", skewed.__file__, file, *words]
        command += ["--data", net.trial.data("Ana")]
        return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)

    assert id in (await run("inbox", "--json")).stdout
    answered = await run("answer", id, "--yes")
    assert "Sent." in answered.stdout
    assert answered.stderr.count("600 s ahead of the broker's") == 1
    assert (await client.wait(id)).status == "agreed"
