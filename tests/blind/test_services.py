"""The guards and checks around a decision work in a blind group too."""

import json

import pytest

from tests.broker.tools import admin, http_get
from tests.network import eventually
from tests.owner.people import PAIR, Bob, command
from tests.owner.test_probing import HALVING, offer


@pytest.fixture
async def net(network):
    return await network(PAIR, ballots="blind")


async def test_halving_is_held_until_the_person_answers(net):
    await net.start("coordinator", "auditor", "Ana")
    bob = Bob(net, await net.client())
    await bob.start()
    *answered, held = [await offer(bob, cost) for cost in HALVING]

    assert [entry["state"] for entry in answered] == ["answered"] * 6
    assert "possible probing" in (await bob.told("waiting", id=held["id"]))["why"]
    await bob.run("answer", held["id"], "--yes")
    assert await bob.outcome(held["id"]) == "garden"


async def test_either_side_verifies_the_audit_log_and_proves_a_receipt(net, tmp_path):
    await net.start()
    id, client = (await net.decide()).id, await net.client()
    await eventually(lambda: client.bus.read("audit", id))

    for name in ("Bob", "coordinator"):
        data, receipt, proof = (tmp_path / f"{name}-{kept}" for kept in ("log", "receipt", "proof"))
        for words in (
            ("receipt", id, "--out", receipt),
            ("audit", "sync", "--data", data),
            ("audit", "prove", id, "--out", proof, "--data", data),
            ("verify", receipt, "--proof", proof),
            ("audit", "verify", "--json", "--data", data),
        ):
            ran = await command(*words, env=net.env(name))
            assert ran.exit_code == 0, ran.output
        assert json.loads(ran.stdout)["verified"]


async def test_an_owner_is_unhealthy_without_the_seed_stream(net, logged):
    await net.start("Ana", metrics="0")
    await net.start("coordinator", metrics="0")

    async def statuses():
        return [(await http_get(line["port"], "/healthz"))[0] for line in logged("metrics")]

    assert await statuses() == [200, 200]
    async with admin(net) as boss:
        await boss.call(boss.names.api("STREAM.DELETE", "seed"))
    assert await statuses() == [503, 200]
