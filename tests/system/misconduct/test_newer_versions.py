"""A message from a later release blames nobody, is kept for a retry, and says to upgrade."""

import json
from contextlib import closing

import msgspec
import pytest

from parley.audit_log.comparison import compare_with_broker
from parley.audit_log.copy import LogCopy
from parley.audit_log.listing import Filter, listing
from parley.audit_log.mirror import catch_up
from parley.protocol.decision.trust import Refuted
from parley.protocol.faults import NewerVersion
from parley.protocol.messages.shapes import Signed, encode
from parley.protocol.messages.signing import sign
from tests.decision.scenes import OBSERVER
from tests.network import eventually

BLAME = {"invalid_ballot", "message_dropped", "bad_receipt", "refuted", "audit_log_fault"}


@pytest.fixture
def upgrades(capsys):
    """Counts the log events that say to upgrade. No event may blame anyone."""
    events = []

    def count(name, kind=None):
        lines = capsys.readouterr().err.splitlines()
        events.extend(json.loads(line) for line in lines if line.startswith("{"))
        assert not [event for event in events if event["event"] in BLAME]
        told = [event for event in events if "upgrade Parley" in event.get("cause", "")]
        return sum((event["event"], event.get("kind")) == (name, kind) for event in told)

    yield count
    count("")


def from_the_future(scene, kind, sender):
    """Gives that message a higher version and a field that this release does not know."""
    news = {"version": 2, "seed": "new"}
    place = next(n for n, sent in enumerate(scene.sent) if sent[:2] == (kind, sender))
    message = scene.sent[place].message
    if isinstance(message, Signed):
        body = json.dumps(json.loads(message.body) | news).encode()
        message = sign(scene.identity(sender).keys, kind, body)
    else:
        fields = msgspec.msgpack.decode(message)
        fields.get("receipt", fields).update(news)
        message = encode(fields)
    scene.sent[place] = scene.sent[place]._replace(message=message)
    return scene


@pytest.mark.parametrize(
    ("kind", "sender", "readers"),
    [
        ("proposal", "proposer", ["coordinator", "Ana"]),
        ("receipt", "coordinator", ["auditor", "Ana"]),
    ],
)
async def test_daemons_keep_it_and_sign_nothing(stage, upgrades, kind, sender, readers):
    staged = await stage()
    scene = staged.scene().propose()
    if kind == "receipt":
        scene.vote().close()
    await staged.play(from_the_future(scene, kind, sender))
    await staged.net.start(*readers)
    await eventually(lambda: upgrades("will_retry", kind) >= 2 * len(readers))
    with pytest.raises(NewerVersion):
        await (await staged.client("Bob")).look_up(scene.id)
    bus = (await staged.client("coordinator")).bus
    assert not await bus.read("confirm", scene.id, "auditor")
    if kind == "proposal":
        assert not await bus.read("ballot", scene.id, "Ana")
        assert not await bus.read("receipt", scene.id)


async def test_a_ballot_keeps_its_decision_open_past_the_deadline(stage, upgrades):
    staged = await stage()
    for name in ("proposer", *staged.net.owners):
        await staged.client(name)
    scene = staged.scene(timeout=2).propose().vote()
    await staged.play(from_the_future(scene, "ballot", "Bob"))
    await staged.net.start("coordinator")
    # The second retry of the proposal comes over 3 s after it was made.
    await eventually(lambda: upgrades("will_retry", "proposal") >= 2)
    assert upgrades("will_retry", "ballot")
    assert (await (await staged.client("proposer")).look_up(scene.id)).status == "open"


@pytest.mark.parametrize(
    ("kind", "sender", "reader"),
    [
        ("proposal", "proposer", "Ana"),
        ("receipt", "coordinator", "Ana"),
        ("audit", "coordinator", OBSERVER),
        ("confirm", "auditor", "Ana"),
    ],
)
async def test_a_watcher_tells_no_outcome(stage, upgrades, kind, sender, reader):
    staged = await stage()
    scene = staged.scene().propose().vote().close().confirm()
    await staged.play(from_the_future(scene, kind, sender))
    client = await staged.client(reader)
    assert [event async for event in client.watch(follow=False)] == []
    assert upgrades("will_retry", "event")
    with pytest.raises(NewerVersion):
        await client.look_up(scene.id)


async def test_a_confirmation_does_not_hide_another_auditors_refutation(stage):
    staged = await stage(auditors=2)
    scene = staged.scene().propose().vote().close().confirm().confirm("wrong_winner", "auditor 2")
    await staged.play(from_the_future(scene, "confirm", "auditor"))
    with pytest.raises(Refuted, match="auditor 2"):
        await (await staged.client("Ana")).look_up(scene.id)


async def test_the_audit_log_keeps_a_record_and_still_finds_faults(stage, tmp_path):
    staged = await stage()
    newer, good, forged = (staged.scene().propose().vote().close() for _ in range(3))
    from_the_future(newer, "audit", "coordinator")
    forged.sent[-1] = forged.sent[-1]._replace(
        message=Signed(bytes(32), b'{"version":2}', bytes(64))
    )
    identity, bus, alarms = staged.identity("Ana"), (await staged.client("Ana")).bus, []
    with closing(LogCopy.open(tmp_path / "copy", identity)) as copy:
        await staged.play(newer)
        await staged.play(good)
        with pytest.raises(NewerVersion):
            await catch_up(bus, copy, identity.group, alarms.append)
        with pytest.raises(NewerVersion):
            await compare_with_broker(bus, copy, identity, 60)
        await staged.play(forged)
        comparison = await compare_with_broker(bus, copy, identity, 60)
        assert (alarms, comparison.faults.counts) == ([], {"invalid": 1})
        listed = list(listing(copy, identity.group, Filter()))
        assert [record["status"] for record in listed] == ["newer", "agreed", "invalid"]
        assert "upgrade Parley" in listed[0]["cause"]
        assert list(listing(copy, identity.group, Filter(statuses=("agreed",)))) == [listed[1]]
