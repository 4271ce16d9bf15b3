"""A member misbehaves on a real broker, and the real daemons and clients catch it."""

import asyncio
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from parley.bus import consumer
from parley.client import Refuted, Unconfirmed
from parley.protocol.decision.saved import examine, parse_saved
from parley.protocol.decision.trust import REFUTATIONS
from parley.protocol.errors import CheckFailed
from parley.protocol.messages.ballots import seal_ballot, unseal_ballot
from parley.protocol.messages.proposals import open_proposal
from parley.protocol.messages.sealing import seal
from parley.protocol.messages.shapes import BallotParcel, Outcome, ReceiptParcel, encode
from parley.protocol.messages.signing import sign
from tests.decision.misdeeds import MISDEEDS, STRANGER, WITHOUT_BOB
from tests.decision.scenes import DINER, GARDEN, OBSERVER, OPTIONS, ROOFTOP, VERDICTS, agreed
from tests.network import eventually

MEMBERS = ("proposer", "Ana", "Bob", "Cara", "coordinator", "auditor", OBSERVER)


async def take_over(staged, scene):
    """Carry on as the coordinator from a stored proposal and the ballots of real owners."""
    identity, asked = staged.identity("coordinator"), await staged.read("proposal", scene.id)
    scene.proposal = open_proposal(identity, scene.id, asked.data, asked.time)
    for owner in scene.proposal.owners:
        stored = await staged.read("ballot", scene.id, owner)
        scene.parcels[owner] = unseal_ballot(identity, stored.data, owner, BallotParcel)
    return scene


async def test_every_misdeed_is_caught_by_members_and_refuted_by_the_auditor(stage, monkeypatch):
    monkeypatch.setattr(consumer, "_LOOKS_FOR_A_KEY", 2)
    monkeypatch.setattr(consumer, "_WAIT_FOR_A_KEY", 0)
    staged = await stage()
    await asyncio.gather(*map(staged.client, MEMBERS))
    await staged.net.start("auditor")

    async def play(turn, misdeed):
        await asyncio.sleep(turn / 20)  # so that no deadline is lost to the other scenes
        misdeed.play(scene := staged.scene(timeout=misdeed.timeout))
        await staged.play(scene)
        members = [name for name in misdeed.caught_by if name != "auditor"]
        if "auditor" in misdeed.caught_by and misdeed.code in REFUTATIONS:
            assert (await staged.auditors_word(scene.id)).code == misdeed.code
            members = ["proposer", "Ana", OBSERVER]
        elif misdeed.caught_by == (OBSERVER,):
            await staged.auditors_word(scene.id)
        return {await staged.complaint(name, scene.id) for name in members}

    # These need a false word from the auditor, which the real one might get in ahead of.
    scripted = {"another_outcome_shown_to_the_auditor", "red_line_crossed_and_confirmed"}
    scripted |= {"refuted_outcome", "audit_record_that_differs_from_the_receipt"}
    for names in (sorted(MISDEEDS.keys() - scripted), sorted(scripted)):
        found = await asyncio.gather(*(play(n, MISDEEDS[name]) for n, name in enumerate(names)))
        expected = {name: {(MISDEEDS[name].code, MISDEEDS[name].culprit)} for name in names}
        assert dict(zip(names, found, strict=True)) == expected
        await staged.net.stop(*staged.net.tasks.keys() & {"auditor"})


async def test_a_refutation_is_final_and_decide_raises(stage):
    staged = await stage()
    await staged.net.start("auditor", "Ana", "Bob", "Cara")
    client, scene = await staged.client("proposer"), staged.scene()
    deciding = asyncio.create_task(client.decide("Pick a venue", OPTIONS, id="once"))
    (scene.id,) = await eventually(lambda: client.recent(1))
    await staged.play((await take_over(staged, scene)).close(agreed(DINER)))
    with pytest.raises(Refuted, match="refuted by auditor: the rule gives another") as caught:
        await deciding
    assert (caught.value.code, caught.value.culprit) == ("wrong_winner", "coordinator")

    # No second outcome fits in any slot, and an honest coordinator changes nothing.
    for sent in scene.close().confirm().sent:
        bus = (await staged.client(sent.sender)).bus
        assert await bus.store(sent.kind, scene.id, sent.message, sent.member) is not None
    await staged.net.start("coordinator")
    assert (await staged.net.decide()).confirmed
    with pytest.raises(Refuted):
        await client.decide("Pick a venue", OPTIONS, id="once")


async def test_in_an_open_group_each_participant_replays_the_rule(stage):
    staged = await stage(ballots="open", auditors=0)
    await staged.play(scene := staged.scene().propose().vote().close(agreed(DINER)))
    for name in ("proposer", "Ana", "Bob", "Cara"):
        assert await staged.complaint(name, scene.id) == ("wrong_winner", "coordinator")
    assert not (await staged.complaint(OBSERVER, scene.id)).confirmed


async def test_with_no_auditor_an_owner_sees_that_a_timeout_left_it_out(stage):
    staged = await stage(ballots="open", auditors=0)
    scene = staged.scene().propose().vote().close(Outcome("timeout", missing=("Bob",)), Bob=None)
    await staged.play(scene)
    assert await staged.complaint("Bob", scene.id) == ("omitted_ballot", "coordinator")


@pytest.mark.parametrize("check", ["red_line_crossed", "omitted_ballot", "not_a_recipient"])
async def test_an_owner_raises_the_alarm_when_coordinator_and_auditor_collude(stage, check):
    staged, notices = await stage(), asyncio.Queue()
    await staged.net.start("Ana", "Cara")
    await staged.net.start("Bob", notify=notices.put)
    await staged.play(scene := staged.scene().propose())
    await take_over(staged, scene)
    scene.sign_receipt(agreed(ROOFTOP), **({"Bob": None} if check == "omitted_ballot" else {}))
    if check == "not_a_recipient":
        shown = [name for name in MEMBERS if name != "Bob"]
        sealed = seal(
            staged.identity("coordinator"), encode(scene.receipt.signed), shown, scene.random
        )
        scene.send("receipt", "coordinator", encode(ReceiptParcel(sealed, None)))
    else:
        scene.send_receipt()
    await staged.play(scene.send_record().confirm())

    notice = await asyncio.wait_for(notices.get(), 20)
    assert (notice["event"], notice["id"], notice["check"]) == ("bad_receipt", scene.id, check)
    if check != "not_a_recipient":
        # The evidence convinces anyone who has the group file.
        path = Path(notice["evidence"])
        saved = parse_saved(json.loads(path.read_text()))
        (failed,) = examine(staged.identity("Ana").group, saved).checks
        proved = "missing_ballot" if check == "omitted_ballot" else check
        assert (failed.name, failed.culprit) == (proved, "coordinator")
        assert bool(saved.own_verdicts) == (check == "red_line_crossed")
        assert (saved.decision, path.stat().st_mode & 0o777) == (None, 0o600)
    with pytest.raises(CheckFailed):
        await (await staged.client("Bob")).look_up(scene.id)
    if check != "omitted_ballot":
        # The price of sealing, as docs/threat-model.md states it: only Bob can tell.
        assert (await staged.complaint("proposer", scene.id)).confirmed


async def test_a_majority_of_auditors_confirms_and_one_refutes(stage):
    staged = await stage(auditors=3, confirmations=2)
    await staged.net.start("auditor")
    client, scene = await staged.client("proposer"), staged.scene().propose().vote().close()
    await staged.play(scene)

    # The first auditor's word counts once, also when another repeats it.
    first = await staged.read("confirm", scene.id, "auditor")
    await staged.play(scene.send("confirm", "auditor 3", first.signed))
    with pytest.raises(Unconfirmed, match="an auditor has not confirmed"):
        await client.wait(scene.id, patience=0.05)
    await staged.net.start("auditor 2")
    assert (await client.wait(scene.id)).finding.winner == GARDEN

    await staged.play(scene := staged.scene().propose().vote().close())
    assert (await client.wait(scene.id)).confirmed
    await staged.play(scene.confirm("wrong_winner", "auditor 3"))
    with pytest.raises(Refuted, match="refuted by auditor 3"):
        await client.wait(scene.id)


async def test_a_proposal_that_changes_its_terms_is_rejected_and_gets_no_verdict(stage):
    staged = await stage()
    await staged.net.start()
    ana, _, cara = staged.scene().proposal.body.terms.owners
    changes = {"rule": "nash", "readers": ("auditor", "proposer"), "owners": (ana, cara)}
    for field, value in changes.items():
        scene = staged.scene()
        scene.reword(terms=replace(scene.proposal.body.terms, **{field: value}))
        await staged.play(scene.propose())
        finding = (await (await staged.client("proposer")).wait(scene.id)).finding
        assert finding.status == "rejected"
        assert finding.reason == f"it differs from the group file in its {field}"
        stored = await staged.read("ballot", scene.id, "Ana")
        assert (
            unseal_ballot(staged.identity("Ana"), stored.data, "Ana", BallotParcel).opening is None
        )
        assert (await (await staged.client("Ana")).wait(scene.id)).status == "rejected"


@pytest.mark.parametrize("left_out", ["Bob", "auditor"])
async def test_a_proposal_kept_from_a_member_is_rejected_and_frames_nobody(stage, left_out):
    staged = await stage()
    await staged.net.start("coordinator", "auditor")
    scene = staged.scene()
    await staged.play(scene.propose(to=[name for name in MEMBERS[:-1] if name != left_out]))
    finding = (await (await staged.client("proposer")).wait(scene.id)).finding
    assert (finding.status, finding.reason) == ("rejected", f"it is not encrypted to {left_out}")


async def test_an_owners_invalid_ballot_stops_the_decision_in_its_name(stage):
    staged = await stage()
    await staged.net.start("coordinator", "auditor")
    client, *_ = await asyncio.gather(*map(staged.client, ("proposer", *VERDICTS)))
    bob = staged.identity("Bob")

    def ballot_of(scene, row=VERDICTS["Bob"]):
        parcel = scene.vote({"Bob": row}).parcels["Bob"]
        scene.sent.pop()
        return parcel

    def by_a_stranger(scene):
        honest = ballot_of(scene)
        return replace(honest, ballot=sign(STRANGER, "ballot", honest.ballot.body))

    for cheat in (
        by_a_stranger,
        lambda scene: ballot_of(scene.another()),
        lambda scene: scene.parcels["Ana"],
        lambda scene: ballot_of(scene, [1, 1]),
        lambda scene: ballot_of(scene, [1, 1, 2**31 - 1]),
        lambda scene: ballot_of(scene, [1, 1, -2]),
        lambda scene: replace(ballot_of(scene), opening=None),
        lambda scene: replace(ballot_of(scene), opening=ballot_of(scene).opening),
    ):
        # An unknown key counts as a decline only at the deadline.
        scene = staged.scene(timeout=4 if cheat is by_a_stranger else 30)
        scene.propose().vote(WITHOUT_BOB)
        await staged.play(scene.send("ballot", "Bob", seal_ballot(bob, cheat(scene), scene.random)))
        finding = (await client.wait(scene.id)).finding
        assert (finding.status, finding.missing) == ("declined", ["Bob"])
