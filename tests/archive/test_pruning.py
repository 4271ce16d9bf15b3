"""An owner forgets old decisions, but not that it answered them, nor what they cost."""

import shutil

import pytest

from parley import clock
from parley.owner.policy import HOUR
from tests.archive.tools import until_left
from tests.network import eventually
from tests.owner.people import PAIR, VENUES, Bob, write
from tests.owner.test_budget import CHEAPEST, buy, sheet
from tests.system.faults.test_restores import back_up, restore


async def prune(bob, monkeypatch, hours=2):
    """As so many hours from now."""
    await eventually(lambda: all_closed(bob))
    later = clock.now() + hours * HOUR
    with monkeypatch.context() as patched:
        patched.setattr("parley.client.owner.clock", type("Later", (), {"now": lambda: later}))
        return (await bob.run("prune", "--keep", "0")).stdout


async def all_closed(bob):
    return all(entry["outcome"] for entry in await bob.listed("history"))


@pytest.mark.parametrize("ballots", ["sealed", "blind"])
async def test_a_pruned_id_gets_no_second_ballot(network, monkeypatch, logged, ballots):
    net = await network(PAIR, ballots=ballots)
    await net.start()
    bob = Bob(net, await net.client())
    await back_up(net)
    first = await bob.client.decide("A secret title", VENUES, id="once")
    assert await prune(bob, monkeypatch, hours=0) == "Pruned 0 decisions.\n"
    assert await prune(bob, monkeypatch) == "Pruned 1 decision.\n"
    assert await bob.listed("history") == []
    assert not any(b"secret title" in path.read_bytes() for path in bob.data.glob("owner.db*"))

    await restore(net)  # the broker forgets it too
    await net.stop("Ana")
    assert await bob.client.propose("A secret title", VENUES, 60, id="once") == first.id
    later = await bob.client.propose("Another", VENUES, 60)
    await eventually(lambda: bob.client.bus.answered(later, ("Bob",)))
    assert await bob.client.bus.answered(first.id, ("Bob",)) == []
    ran = await bob.run("answer", first.id, "--decline", "--yes")
    assert ran.exit_code != 0 and "pruned" in ran.output


@pytest.mark.parametrize("loss", ["pruned", "pruned before the budget", "folder"])
async def test_a_budget_counts_what_is_pruned_and_archived(archiving, monkeypatch, tmp_path, loss):
    net = await archiving()
    await net.stop("Bob")
    bob, limited = Bob(net, await net.client()), sheet(1000, **CHEAPEST)
    path = write(tmp_path / "sheet.json", CHEAPEST if "before" in loss else limited)
    await bob.start(sheet=path)
    assert await buy(bob, 700) == 700
    await eventually(lambda: all_closed(bob))
    await until_left(net)
    await bob.stop()
    if loss == "folder":
        shutil.rmtree(bob.data)
    else:
        await bob.start(sheet=path)
        await eventually(lambda: pruned_one(bob, monkeypatch))
        await bob.stop()

    await bob.start(sheet=write(path, limited))
    assert (await buy(bob, 400), await buy(bob, 300)) == ("deadlock", 300)


async def pruned_one(bob, monkeypatch):
    return "1" in await prune(bob, monkeypatch)
