"""Decisions leave the streams, and every member goes on as if they had not."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from parley.broker.archive import streams
from parley.bus import api
from parley.bus.archived import Query
from parley.bus.errors import BusError, Refused
from parley.bus.open_decisions import open_ids
from parley.protocol.choice.options import Options
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.messages.attestations import make_confirmation
from parley.protocol.messages.proposals import Question, make_proposal, retry_label, seal_proposal
from tests.archive.tools import KEEP, admin_bus, restart_broker, until_left
from tests.network import eventually
from tests.owner.people import VENUES, Bob, command

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def archive_of(net):
    return closing(sqlite3.connect(net.trial.folder / "broker/archive/archive.db", timeout=10))


async def run(net, name, *words, code=0):
    ran = await command(*words, env=net.env(name))
    assert ran.exit_code == code, ran.output
    return ran.stdout


async def test_every_command_reads_an_archived_decision(archiving, logged, tmp_path):
    net = await archiving()
    first, second = await net.decide(), await net.decide()
    await until_left(net)
    await restart_broker(net)  # with no --keep, it still serves

    receipt, proof, data = tmp_path / "r.json", tmp_path / "proof", ("--data", tmp_path / "copy")
    assert "agreed" in (await run(net, "Bob", "status", first.id)).lower()
    await run(net, "Ana", "receipt", first.id, "--out", receipt)
    await run(net, "Ana", "audit", "sync", *data)  # a copy that begins only now
    assert "2 with an audit record" in await run(net, "Ana", "audit", "verify", *data)
    await run(net, "Ana", "audit", "prove", first.id, "--out", proof, *data)
    await run(net, "Bob", "verify", receipt, "--proof", proof)

    client = await net.client()
    assert await client.recent(5) == [first.id, second.id]
    assert await open_ids(client.bus) == set()
    events = [event async for event in client.watch(since=LONG_AGO, follow=False)]
    assert [event["data"]["id"] for event in events] == [first.id, second.id]
    assert not logged("audit_log_fault") + logged("message_dropped") + logged("archiving_stalled")
    with archive_of(net) as archive:
        assert not any(
            b"garden" in data for (data,) in archive.execute("SELECT data FROM messages")
        )


async def test_a_watcher_hears_of_a_confirmation_archived_while_it_was_away(archiving, tmp_path):
    net = await archiving()
    await net.stop("auditor")
    client = await net.client()
    id = await client.propose("Pick", VENUES)
    await eventually(lambda: client.bus.read("audit", id))

    async def watched(**start):
        events = client.watch(tmp_path / "cursor", **start, follow=False)
        return [event["data"]["id"] async for event in events]

    assert await watched(since=LONG_AGO) == []
    await net.start("auditor")
    await until_left(net)
    assert (await watched(), await watched()) == ([id], [])


async def test_open_unconfirmed_and_refuted_decisions_stay_and_hold_up_no_other(archiving):
    net = await archiving()
    client, auditor = await net.client(), await net.client("auditor")
    await net.stop("auditor")
    refuted = await client.propose("Refuted", VENUES)
    await eventually(lambda: client.bus.read("audit", refuted))
    receipt = (await auditor.look_up(refuted)).finding.receipt
    word = make_confirmation(net.identity("auditor"), receipt, "wrong_winner")
    await auditor.bus.store("confirm", refuted, word, "auditor")
    await net.start("auditor")
    confirmed = await net.decide()
    await net.stop("auditor")
    unconfirmed = await client.propose("Unconfirmed", VENUES)
    await eventually(lambda: client.bus.read("audit", unconfirmed))
    await net.stop("Bob")
    waiting = await client.propose("Open", VENUES)

    await until_left(net, proposal=3, ballot=5, receipt=2, confirm=1)
    assert await client.bus.read_live("proposal", confirmed.id) is None
    assert await open_ids(client.bus) == {waiting}
    await net.start("auditor", "Bob")
    await until_left(net, proposal=1, ballot=2, receipt=1, confirm=1)


async def test_an_archived_id_is_never_decided_again(archiving, logged):
    net = await archiving()
    first, _ = await net.decide(id="once"), await net.decide()
    await until_left(net)
    assert (await net.decide(id="once")).transcript_sha256 == first.transcript_sha256
    client, me = await net.client(), net.identity("proposer")
    with pytest.raises(InputError, match="another question"):
        await client.decide("Another", VENUES[:1], id="once")

    # A proposer that does not look first.
    question, label = (
        Question("Again", Options.parse(VENUES[:1]), None, None),
        retry_label(me.keys, "once"),
    )
    again = make_proposal(me, question, label, client.membership.now(), 30, os.urandom)
    subject = client.bus.names.slot("proposal", first.id)
    await api.call(client.bus.connection, subject, seal_proposal(me, again, os.urandom))
    await eventually(lambda: len(logged("message_dropped")) >= 4)
    assert {event["check"] for event in logged("message_dropped")} == {"archived_id"}
    await until_left(net)
    for name in ("proposer", "Ana", "auditor"):
        found = (await (await net.client(name)).wait(first.id)).finding
        assert (found.title, found.transcript_sha256) == (first.title, first.transcript_sha256)
    assert len(logged("answered")) == 4 and len(logged("closed")) == 2


@pytest.mark.parametrize(
    "harm",
    [
        "DELETE FROM messages WHERE kind = 'receipt'",
        "UPDATE messages SET data = substr(data, 1, 500) WHERE kind = 'receipt'",
    ],
)
async def test_a_changed_archive_shows(archiving, tmp_path, monkeypatch, harm):
    monkeypatch.setattr("parley.bus.following.PAUSE", 0)
    net = await archiving()
    await net.decide()
    await net.decide()
    await until_left(net)
    with archive_of(net) as archive, archive:
        archive.execute(harm)
    data = ("--data", tmp_path / "copy")
    await run(net, "Ana", "audit", "sync", *data)
    assert "missing or altered" in await run(net, "Ana", "audit", "verify", *data, code=1)


async def test_a_member_gets_no_rivals_ballot_from_the_archive(archiving):
    net = await archiving()
    id = (await net.decide()).id
    await until_left(net)
    bus = (await net.client("Ana")).bus
    assert await bus.read("ballot", id, "Ana")
    assert await (await net.client("auditor")).bus.read("ballot", id, "Bob")
    for query in (Query(bus.names.slot("ballot", id, "Bob")), Query(kind="ballot", seq=2)):
        for token in ("shared", bus.names.token("Ana")):
            found = await bus.archived._ask(token, query)
            assert found is None or found.member == token
    for token in ("ballots", bus.names.token("Bob")):
        with pytest.raises(Refused):
            await bus.archived._ask(token, Query(kind="ballot", seq=1))


@pytest.mark.parametrize(
    "step", ["parley.broker.archive.store.Store.add", "parley.broker.archive.streams.remove"]
)
async def test_a_sweep_that_is_cut_short_loses_nothing(archiving, logged, monkeypatch, step):
    def fail(*_):
        raise ParleyError("no room")

    with monkeypatch.context() as patched:
        patched.setattr(step, fail)
        net = await archiving()
        first = await net.decide()
        await eventually(lambda: logged("archiving_stalled"))
        assert await (await net.client()).bus.read_live("proposal", first.id)
    await restart_broker(net, keep=KEEP)
    await until_left(net)
    assert (await (await net.client("Ana")).wait(first.id)).finding.winner == first.winner
    with archive_of(net) as archive:
        assert archive.execute("SELECT count(*) FROM messages").fetchone() == (5,)


async def test_by_default_nothing_can_be_removed_and_the_log_never_can(network):
    net = await network()
    async with admin_bus(net) as bus:
        assert streams.is_locked((await streams.describe(bus, "receipt")).config)
    assert not (net.trial.folder / "broker/archive").exists()
    await restart_broker(net, keep=KEEP)
    async with admin_bus(net) as bus:
        assert streams.is_locked((await streams.describe(bus, "audit")).config)


async def test_a_broker_does_not_start_without_its_archive(archiving, tmp_path):
    net = await archiving()
    await net.stop("broker")
    (net.trial.folder / "broker/archive").rename(tmp_path / "elsewhere")
    for settings in ({}, {"keep": KEEP}):
        with pytest.raises(InputError, match="--archive"):
            await net.start_broker(**settings)
    await net.start_broker(archive=tmp_path / "elsewhere")


async def has_no_ballot(bus, id):
    return not await bus.answered(id, ("Ana", "Bob"))


async def test_blind_parcels_go_first_once_every_auditor_has_used_them(archiving, monkeypatch):
    monkeypatch.setattr("parley.broker.archive.archiver.KEEP_PARCELS", KEEP)
    net = await archiving(keep=3600, ballots="blind")
    await net.stop("auditor")
    client = await net.client()
    id = await client.propose("Pick", VENUES)
    await eventually(lambda: client.bus.read("audit", id))
    await eventually(lambda: client.bus.archived.closed_long_ago("ballot", id))
    whole = await (await net.client("coordinator")).bus.read("ballot", id, "Ana")
    await net.start("auditor")
    await until_left(net, proposal=1, seed=0, ballot=0, receipt=1, confirm=1)

    ana = await net.client("Ana")
    await eventually(lambda: has_no_ballot(ana.bus, id))
    assert len((await ana.bus.read("ballot", id, "Ana")).data) < 1000 < len(whole.data) / 10
    found = (await ana.wait(id)).finding
    assert (found.trust, list(found.verdicts)) == ("proved", ["Ana"])
    with pytest.raises(BusError, match="parcels"):  # so that no auditor calls it invalid
        await (await net.client("auditor")).bus.read("ballot", id, "Ana")


async def test_an_owner_that_was_away_still_reviews_an_archived_receipt(archiving):
    net = await archiving()
    await net.stop("coordinator")
    bob = Bob(net, await net.client())
    id = await bob.client.propose("Pick", VENUES)
    await eventually(lambda: bob.client.bus.answered(id, ("Bob",)))
    await bob.stop()
    await net.start("coordinator")
    await until_left(net)
    assert await bob.listed("inbox") == []

    async def outcomes():
        return [entry["outcome"] for entry in await bob.listed("history") if entry["outcome"]]

    await bob.start()
    assert await eventually(outcomes) == ["agreed"]


async def test_an_archived_proposal_that_outstays_its_receipt_hides_no_open_one(archiving):
    net = await archiving()
    bob = Bob(net, await net.client())
    await bob.stop()
    await bob.start(sheet={"default": net.spec.sheets[1]})
    waiting, late = await bob.ask(topic="other"), await bob.ask(topic="other")
    for _ in range(8):
        await bob.decide()
    await bob.run("answer", late, "--decline", "--yes")  # the newest receipt, of an old proposal
    await bob.outcome(late)
    await until_left(net, proposal=1, receipt=0)
    assert await open_ids(bob.client.bus) == {waiting}
