"""Members come and go while one nats-server process keeps running."""

import asyncio
import shutil

import pytest

from parley.bus.errors import Refused
from parley.bus.names import Names
from parley.client import connect
from parley.coordinator import run_coordinator
from tests.broker.tools import add_owner, admin, change_group, command, member
from tests.network import eventually


async def decides(net):
    """The owners who answered a decision that was agreed."""
    await asyncio.sleep(0.2)  # a member looks at its group file this often
    finding = await net.decide(timeout=10)
    assert finding.status == "agreed"
    return sorted(finding.receipt.ballots)


async def test_one_member_leaves_and_another_joins_by_reload_alone(network, logged):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Bob")
    before = shutil.copy(net.group_path, net.trial.folder / "before.toml")
    await net.start("Cara", group=before)
    assert await decides(net) == ["Ana", "Bob", "Cara"]

    async with member(net, "Cara") as cara:
        change_group(net, "remove", "Cara")
        await eventually(lambda: cara.nats.is_closed)
    await eventually(lambda: logged("reloaded"))
    assert await decides(net) == ["Ana", "Bob"]

    add_owner(net, "Dan")
    await eventually(lambda: len(logged("reloaded")) == 2)
    await net.start("Dan")
    assert await decides(net) == ["Ana", "Bob", "Dan"]

    with pytest.raises(Refused, match="refused this key"):
        await net.tasks.pop("Cara")
    async with admin(net) as boss:
        owners = {name for name in await boss.consumers("proposal") if name.startswith("owner-")}
    tokens = map(Names(net.trial.group.id).token, ["Ana", "Bob", "Dan"])
    assert owners == {f"owner-{token}" for token in tokens}
    assert len(logged("disconnected")) == 1  # Cara's


async def test_a_lost_role_is_lost_on_a_live_connection(network, logged):
    net = await network()
    slot = Names(net.trial.group.id).slot("ballot", "ab" * 16, "Cara")
    async with member(net, "Cara") as cara:
        assert await cara.may_publish(slot)
        change_group(net, "roles", "Cara", "--role", "observer")
        await eventually(lambda: logged("reloaded"))
        assert not await cara.may_publish(slot)


async def test_a_scheduled_removal_applies_when_it_is_due(network):
    net = await network()
    async with member(net, "Cara") as cara:
        change_group(net, "remove", "Cara", "--from", "1s")
        await eventually(lambda: cara.nats.is_closed)


async def test_a_broken_or_foreign_group_file_changes_nothing(network, logged):
    net, other = await network(), await network(broker=False)
    good = net.group_path.read_text()
    async with member(net, "Cara") as cara:
        for count, text in enumerate(["format = ", other.group_path.read_text()], 1):
            net.group_path.write_text(text)
            await eventually(lambda count=count: len(logged("reload_failed")) == count)
            assert cara.nats.is_connected
    assert "another group's file" in logged("reload_failed")[1]["cause"]
    net.group_path.write_text(good)
    await eventually(lambda: logged("reloaded"))


async def test_a_key_that_the_broker_does_not_know_fails_at_once(network, logged):
    net, stranger = await network(), await network(broker=False)
    files = {"group": stranger.group_path, "key": stranger.trial.key("coordinator")}
    with pytest.raises(Refused, match="refused this key; is it in the broker's group file"):
        await run_coordinator(net.url, **files)
    with pytest.raises(Refused):
        async with connect(net.url, **files, persist=True):
            pass
    assert not logged("waiting_for_broker")

    flags = ["--server", net.url, "--group", files["group"], "--key", files["key"]]
    result = await command("status", *flags)
    assert result.exit_code == 1
    assert f"error: the broker at 127.0.0.1:{net.port} refused this key" in result.stderr
    ran = await stranger.cli("coordinator", "coordinator", "--server", net.url)
    assert ran.code == 1
    assert ran.err.startswith("error: the broker at")
