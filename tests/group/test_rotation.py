"""Keys and members change while the group's daemons keep running on a real broker."""

import os
import shutil

import pytest
from click.testing import CliRunner

from parley.bus.errors import Refused
from parley.cli import main
from parley.client import connect
from parley.files.membership import Membership, load_group, load_secret
from parley.protocol.decision.saved import examine, save
from parley.protocol.errors import InputError
from parley.protocol.messages import ballots
from tests.network import eventually

GARDEN = {"venue": "garden", "cost": 600}


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def rotate(net, name):
    key = net.trial.key(name)
    run("keygen", name, "--key", key, "--rotate")
    run("group", "rotate", key.with_suffix(".card"), "--group", net.group_path)
    return load_secret(key).public.sign


@pytest.fixture
def reloaded(capfd):
    """Waits for the broker to take up a changed group file."""
    return lambda: eventually(lambda: '"reloaded"' in capfd.readouterr().err)


async def open_decision(net):
    """A decision that Ana and Bob have answered, and that waits for Cara."""
    await net.start("coordinator", "auditor", "Ana", "Bob")
    client = await net.client()
    id = await client.propose(net.spec.title, net.spec.options, 60)

    async def two_have_answered():
        return len(await client.bus.answered(id, net.owners)) == 2

    await eventually(two_have_answered)
    return client, id


def signers(finding):
    receipt = finding.receipt
    messages = [receipt.proposal, receipt, *receipt.ballots.values(), *finding.confirmations]
    return {message.signed.key for message in messages}


@pytest.mark.parametrize("name", ["Ana", "Cara", "coordinator", "auditor", "proposer"])
async def test_a_key_is_rotated_in_the_middle_of_a_decision(network, reloaded, name):
    net = await network()
    client, id = await open_decision(net)
    old, new = net.identity(name).keys.public.sign, rotate(net, name)
    await reloaded()
    await net.start("Cara")

    during = (await client.wait(id)).finding
    after = await client.decide(net.spec.title, net.spec.options)

    assert during.decision == after.decision == GARDEN
    assert (old if name in ("Ana", "proposer") else new) in signers(during)
    assert new in signers(after) and old not in signers(after)
    for finding in (during, after):
        assert examine(load_group(net.group_path), save(finding)).finding.confirmed


async def test_an_old_receipt_verifies_after_removal_and_rotation(network, reloaded):
    net = await network()
    await net.start()
    before = await net.decide()
    await net.stop("Cara")
    run("group", "remove", "Cara", "--group", net.group_path)
    for name in ("Ana", "coordinator", "auditor"):
        rotate(net, name)
    await reloaded()

    after = await net.decide()

    assert sorted(after.receipt.ballots) == ["Ana", "Bob"]
    assert examine(load_group(net.group_path), save(before)).finding.confirmed
    assert (await (await net.client()).look_up(before.id)).finding.decision == GARDEN


async def test_a_retired_key_signs_nothing_new(network, reloaded, tmp_path):
    net = await network()
    stale = {"group": tmp_path / "stale.toml", "key": tmp_path / "stale.key"}
    shutil.copy(net.group_path, stale["group"])
    shutil.copy(net.trial.key("Cara"), stale["key"])
    client, id = await open_decision(net)
    rotate(net, "Cara")
    await reloaded()

    with pytest.raises(InputError, match="retired"):
        Membership(net.group_path, stale["key"])

    # A ballot under the old key, even if it reaches Cara's slot, is not counted.
    cara, retired = await net.client("Cara"), Membership(stale["group"], stale["key"]).identity()
    proposal = (await client.look_up(id)).proposal
    parcel = ballots.make_ballot(retired, proposal, [0, 0, 1], os.urandom)
    await cara.bus.store("ballot", id, ballots.seal_ballot(retired, parcel, os.urandom), "Cara")
    finding = (await client.wait(id)).finding
    assert (finding.status, finding.missing) == ("declined", ["Cara"])

    with pytest.raises(Refused):
        async with connect(net.url, **stale):
            pass
