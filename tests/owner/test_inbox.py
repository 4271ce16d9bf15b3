"""The inbox asks the broker, and the person's commands use the daemon's group."""

import json
import shutil

from parley.bus.open_decisions import open_ids
from tests.owner.people import PAIR, VENUES


async def waiting(bob):
    return [entry["id"] for entry in await bob.listed("inbox")]


async def test_a_stopped_daemon_or_a_restored_folder_hides_no_open_decision(bob, tmp_path):
    await bob.start(ask=True)
    closed = await bob.ask()
    await bob.stop()
    shutil.copytree(bob.data, tmp_path / "backup")
    await bob.run("answer", closed, "--yes")
    await bob.outcome(closed)
    await bob.net.stop("Ana")
    answered = await bob.client.propose("Pick a venue", VENUES, 90)
    lost = await bob.client.propose("Pick a venue", VENUES, 60)
    assert await waiting(bob) == [lost, answered]

    await bob.run("answer", answered, "--yes")
    await bob.start(ask=True)
    await bob.told("waiting", id=lost)
    await bob.stop()
    shutil.rmtree(bob.data)
    shutil.copytree(tmp_path / "backup", bob.data)
    assert await waiting(bob) == [lost]
    await bob.net.start("Ana")
    assert (await bob.run("answer", lost, "--yes")).exit_code == 0
    assert await bob.outcome(lost) == "garden"
    assert "Nothing waits" in (await bob.run("inbox")).stdout

    await bob.net.stop("broker")
    ran = await bob.run("inbox")
    assert "cannot ask the broker" in ran.stderr and "Nothing waits" not in ran.stdout
    assert json.loads((await bob.run("inbox", "--json")).stdout)["complete"] is False


async def test_an_old_open_decision_is_found_without_reading_the_closed_ones(bob, monkeypatch):
    await bob.start(sheet={"default": bob.net.spec.sheets[1]})
    old = await bob.ask(topic="other")
    for _ in range(40):
        await bob.decide()
    connection, requests = bob.client.bus.connection, []
    request = connection.request
    monkeypatch.setattr(connection, "request", lambda *a: requests.append(a) or request(*a))
    assert await open_ids(bob.client.bus) == {old}
    assert len(requests) < 30

    monkeypatch.delattr("parley.bus.bus.Bus.ids")  # an id that the owner knows needs no listing
    assert await open_ids(bob.client.bus, lambda: [old, "0" * 32]) == {old}
    assert await waiting(bob) == [old]


async def test_a_shell_that_is_set_up_for_another_group_is_ignored(bob, network):
    other = await network(PAIR)
    await bob.start(ask=True)
    whole = other.env("Bob")
    shells = [whole, whole | {"NATS_CREDS": "gone.creds"}, {"PARLEY_KEY": "gone.key"}]
    shells += [
        {name: whole[name], "NATS_URL": other.url} for name in ("PARLEY_KEY", "PARLEY_GROUP")
    ]
    for env in shells:
        id = await bob.ask()
        listed = await bob.run("inbox", env=env)
        # The daemons share this process, so their logs can land in the command's stderr.
        assert id in listed.stdout and "cannot ask" not in listed.stderr
        assert (await bob.run("explain", id, env=env)).exit_code == 0
        assert "Sent." in (await bob.run("answer", id, "--yes", env=env)).stdout
        assert await bob.outcome(id) == "garden"
