"""The broker's folder is put back from a backup, while every member stays up."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager

import pytest

from parley.client import Superseded
from parley.protocol.errors import InputError
from tests.network import eventually


@asynccontextmanager
async def stopped_broker(net):
    await net.stop("broker")
    yield net.trial.folder / "broker", net.trial.folder / "backup"
    await net.start_broker()


async def back_up(net):
    async with stopped_broker(net) as (data, backup):
        shutil.copytree(data, backup)


async def restore(net):
    async with stopped_broker(net) as (data, backup):
        shutil.rmtree(data)
        shutil.copytree(backup, data)


async def propose(net, timeout=600):
    client = await net.client()
    return await client.propose(net.spec.title, net.spec.options, timeout, id="order-7")


async def until_voted(net, id, *owners):
    bus = (await net.client("auditor")).bus
    for owner in owners:
        await eventually(lambda owner=owner: bus.read("ballot", id, owner))


async def history(net, owner):
    ran = await net.cli(owner, "history", "--json", "--data", net.trial.data(owner))
    return json.loads(ran.out)["decisions"]


async def test_a_lost_open_decision_is_decided_when_its_id_is_retried(net):
    await back_up(net)
    await net.start("coordinator", "auditor", "Ana", "Bob")
    id = await propose(net)
    waiting = asyncio.create_task((await net.client()).wait(id))
    await until_voted(net, id, "Ana", "Bob")
    await restore(net)
    with pytest.raises(InputError, match=r"no longer holds decision .* propose it again"):
        await waiting

    await net.start("Cara")
    finding = await net.decide(id="order-7")
    assert (finding.id, finding.status, finding.missing) == (id, "agreed", [])
    lost, retried = await history(net, "Ana")
    assert (retried["id"], retried["state"], lost["outcome"]) == (id, "answered", "lost")


async def test_an_answer_to_a_lost_proposal_does_not_spoil_the_retry(net):
    await back_up(net)
    await net.start("coordinator", "auditor", "Bob", "Cara")
    await net.start("Ana", ask=True)
    id = await propose(net)
    await eventually(lambda: history(net, "Ana"))
    await net.stop("Ana")
    await restore(net)
    ran = await net.cli("Ana", "answer", id, "--yes", "--data", net.trial.data("Ana"))
    assert "no longer holds" in ran.err

    await net.start("Ana")
    assert (await net.decide(id="order-7")).status == "agreed"


async def test_a_stopped_daemon_hides_no_id_that_was_proposed_again(net):
    await back_up(net)
    await net.start("coordinator", "auditor", "Ana")
    id = await propose(net)
    await until_voted(net, id, "Ana")
    await net.stop("Ana")
    await restore(net)
    await net.start("Bob", "Cara")
    await propose(net)

    data = ("--data", net.trial.data("Ana"))
    assert id in (await net.cli("Ana", "inbox", *data)).out
    assert "Sent." in (await net.cli("Ana", "answer", id, "--yes", *data)).out
    assert (await (await net.client()).wait(id)).status == "agreed"


async def test_ballots_since_the_backup_are_sent_again_even_one_given_by_hand(net):
    await net.start("coordinator", "auditor")
    await net.start("Ana", ask=True)
    id = await propose(net)
    await eventually(lambda: history(net, "Ana"))
    await net.stop("Ana")  # which acknowledges the proposal
    await back_up(net)
    await net.start("Ana", ask=True)
    await net.start("Bob")
    await net.cli("Ana", "answer", id, "--yes", "--data", net.trial.data("Ana"))
    await until_voted(net, id, "Ana", "Bob")
    await restore(net)

    await net.start("Cara")
    async with asyncio.timeout(20):
        assert (await (await net.client()).wait(id)).status == "agreed"


@pytest.mark.parametrize("ballots", ["sealed", "open"])
async def test_a_retry_of_a_lost_outcome_gives_no_second_one(network, ballots):
    net = await network(ballots=ballots)
    await back_up(net)
    await net.start()
    first = await net.decide(id="order-7")

    async def is_reviewed():
        return (await history(net, "Ana"))[0]["outcome"]

    bus = (await net.client()).bus
    await eventually(lambda: bus.read("confirm", first.id, "auditor"))
    await eventually(is_reviewed)
    await restore(net)
    with pytest.raises(Superseded, match=f"agreed, .* {first.transcript_sha256}") as caught:
        await net.decide(id="order-7")
    assert caught.value.culprit is None


async def test_status_shows_the_first_outcome_after_a_restore_past_the_deadline(net):
    await net.start("coordinator", "auditor")
    id = await propose(net, timeout=5)
    await back_up(net)
    await net.start(*net.owners)
    first = await (await net.client()).wait(id)
    assert first.status == "agreed"
    await net.stop(*net.owners)
    await restore(net)
    with pytest.raises(Superseded):
        await (await net.client()).wait(id)

    shown, listed, as_json = await asyncio.gather(
        net.cli("Ana", "status", id),
        net.cli("Ana", "status"),
        net.cli("proposer", "status", id, "--json"),
    )
    assert first.transcript_sha256 in shown.out
    assert "first outcome stands" in shown.out
    assert "agreed" in listed.out
    assert not any(word in shown.out + shown.err for word in ("fault", "Bob", "coordinator"))
    said = json.loads(as_json.out)
    assert (said["status"], said["transcript_sha256"]) == ("agreed", first.transcript_sha256)
    assert said["attested_by"] == ["auditor"]
