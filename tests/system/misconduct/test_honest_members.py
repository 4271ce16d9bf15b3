"""Members whose files or clocks differ for a while lose no decision, and accuse nobody."""

import asyncio
import os
import shutil
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from parley import clock
from parley.bus import consumer
from parley.client import connect
from parley.files.membership import Membership, load_group, load_secret, save_group, save_secret
from parley.owner.notices import Notices
from parley.owner.records import HistoryEntry, Records
from parley.protocol.decision.saved import examine, save_disputed
from parley.protocol.errors import CheckFailed
from parley.protocol.group import edits, revisions
from parley.protocol.group.keys import Secret
from parley.protocol.messages.signing import sign, verify_signature
from parley.runtime import counters
from tests.network import eventually


def rotate(net, name, start=None):
    """Give a member a new key, in the group file that the broker reads."""
    secret = load_secret(net.trial.key(name)).rotated(os.urandom(32))
    save_secret(net.trial.key(name), secret, replace=True)
    group, now = load_group(net.group_path), clock.now()
    plan = edits.change_member(revisions.plan_from(group, start or now), name, keys=secret.public)
    save_group(net.group_path, revisions.revise(group, plan, now))
    return secret.public


async def test_a_changed_file_counts_at_once(network):
    net = await network(broker=False)
    membership = Membership(net.group_path, net.trial.key("Ana"))
    save_group(net.group_path, replace(membership.identity().group, rule="nash"))
    time.sleep(0.002)
    assert membership.identity().roster.rule == "nash"


async def test_a_key_is_put_down_before_its_scheduled_end(network, monkeypatch):
    net, end = await network(broker=False), clock.now() + 3_600_000
    old, new = net.identity("coordinator").keys.public, rotate(net, "coordinator", end)
    membership = Membership(net.group_path, net.trial.key("coordinator"))
    assert membership.identity().keys.public == old

    monkeypatch.setattr(clock, "now", lambda: end - 1)
    identity = membership.identity()
    signed = sign(identity.keys, "receipt", b"stored a moment later")
    assert verify_signature(identity.group, "receipt", signed, end + 1) == "coordinator"
    assert signed.key == new.sign


@pytest.fixture
def rotated(tmp_path, capfd):
    """Rotates a member's key, and gives a copy of the group file from before."""

    async def rotated(staged, name):
        behind = shutil.copy(staged.net.group_path, tmp_path / "behind.toml")
        rotate(staged.net, name)
        await eventually(lambda: '"reloaded"' in capfd.readouterr().err)
        staged.identity.cache_clear()
        return behind

    return rotated


async def start_behind(net, name, behind, kind, **settings):
    """Start a member on an old group file, which catches up once a `kind` has had to wait."""
    before = counters.totals["retries", kind]
    await net.start(name, group=behind, **settings)
    await eventually(lambda: counters.totals["retries", kind] > before)
    shutil.copy(net.group_path, behind)


@pytest.mark.parametrize("name", ["coordinator", "Bob"])
async def test_an_auditor_waits_for_the_file_that_lists_a_new_key(
    stage, rotated, monkeypatch, name
):
    monkeypatch.setattr(consumer, "_LOOKS_FOR_A_KEY", 0)  # as if other errors had used them up
    staged = await stage()
    await staged.play(scene := staged.scene().propose())
    behind = await rotated(staged, name)
    await staged.play(scene.vote().close())
    await start_behind(staged.net, "auditor", behind, "receipt")
    assert (await staged.auditors_word(scene.id)).result == "confirmed"


async def test_a_coordinator_waits_for_the_file_that_lists_a_new_key(stage, rotated):
    staged = await stage()
    await staged.play(scene := staged.scene().propose())
    behind = await rotated(staged, "Bob")
    await staged.play(scene.vote())
    await staged.net.start("auditor")
    await start_behind(staged.net, "coordinator", behind, "ballot")
    word = await staged.auditors_word(scene.id)
    assert (word.status, word.result) == ("agreed", "confirmed")


async def test_a_key_still_unknown_at_the_deadline_makes_a_ballot_invalid(stage, rotated):
    staged = await stage()
    await staged.play(scene := staged.scene(timeout=3).propose())
    behind = await rotated(staged, "Bob")
    await staged.play(scene.vote())
    await staged.net.start("auditor")
    await staged.net.start("coordinator", group=behind)
    standing = await (await staged.client("proposer")).wait(scene.id)
    assert (standing.status, standing.finding.missing) == ("declined", ["Bob"])


async def test_an_owner_waits_for_the_file_that_lists_a_new_key(stage, rotated):
    staged, notices = await stage(), asyncio.Queue()
    await staged.play(scene := staged.scene().propose().vote())
    behind = await rotated(staged, "coordinator")
    await staged.play(scene.close())
    await start_behind(staged.net, "Bob", behind, "receipt", notify=notices.put)
    with closing(Records.open(staged.net.trial.data("Bob"))) as records:
        assert await eventually(lambda: records.find(scene.id).outcome) == "agreed"
    assert notices.empty()


async def test_a_client_whose_file_is_behind_blames_nobody(stage, rotated):
    staged = await stage()
    await staged.play(scene := staged.scene().propose())
    behind = await rotated(staged, "Bob")
    await staged.play(scene.vote().close().confirm())
    async with connect(staged.net.url, group=behind, key=staged.net.trial.key("Ana")) as client:
        with pytest.raises(CheckFailed, match="group file is behind") as caught:
            await client.wait(scene.id)
    assert caught.value.culprit is None


async def test_a_file_that_disputes_an_honest_receipt_blames_nobody(stage):
    staged = await stage()
    scene = staged.scene().propose().vote().close()
    disputed = save_disputed(scene.proposal.signed, scene.receipt, {})
    (failed,) = examine(staged.identity("Ana").group, disputed).checks
    assert failed.culprit is None and "shows no fault" in failed.detail


async def test_an_auditor_that_lost_its_old_key_refutes_nothing(stage, capfd):
    staged = await stage()
    net = staged.net
    await staged.play(scene := staged.scene().propose().vote())
    rotate(net, "auditor")
    secret = load_secret(net.trial.key("auditor"))
    save_secret(net.trial.key("auditor"), Secret([secret.keys[0].seed]), replace=True)
    await eventually(lambda: '"reloaded"' in capfd.readouterr().err)
    staged.identity.cache_clear()
    await staged.play(scene.close())
    await net.start("auditor")
    await eventually(lambda: '"message_dropped"' in capfd.readouterr().err, timeout=5)
    assert not (await (await staged.client("proposer")).look_up(scene.id)).confirmed


async def test_an_owner_restored_from_a_backup_checks_the_ballot_that_it_sent(stage):
    staged, notices = await stage(), asyncio.Queue()
    await staged.play(scene := staged.scene().propose().vote().close())
    records = Records.create(staged.net.trial.data("Bob"), staged.identity("Bob").group.id, "Bob")
    await records.add(
        HistoryEntry.of(scene.proposal, "waiting"), clock.now(), held=scene.proposal.signed
    )
    await staged.net.start("Bob", notify=notices.put)
    assert await eventually(lambda: records.find(scene.id).outcome) == "agreed"
    assert notices.empty()
    records.close()


async def test_a_hooks_own_error_cannot_put_a_sheet_in_the_log(capfd):
    async def hook(notice):
        raise RuntimeError(f"cannot post {notice}")

    notices = Notices(hook)
    notices.tell("sheet_failed", {"why": "cost <= 700"})
    delivering = asyncio.create_task(notices.deliver())
    await asyncio.sleep(0)
    delivering.cancel()
    logged = capfd.readouterr().err
    assert "hook_failed" in logged and "700" not in logged
