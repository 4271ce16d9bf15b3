"""An owner's daemon checks a stop that names it against its own slot, as `status` does."""

import asyncio
from contextlib import closing

import pytest

from parley.owner.records import Records
from parley.protocol.messages.shapes import Outcome
from tests.decision.misdeeds import WITHOUT_BOB
from tests.network import eventually
from tests.system.misconduct.test_outcomes import take_over


async def test_a_timeout_that_leaves_out_a_stored_ballot_raises_the_alarm(stage):
    staged, notices = await stage(ballots="open", auditors=0), asyncio.Queue()
    await staged.net.start("Ana", "Cara")
    await staged.net.start("Bob", notify=notices.put)
    await staged.play(scene := staged.scene().propose())
    await take_over(staged, scene)
    await staged.play(scene.close(Outcome("timeout", missing=("Bob",)), Bob=None))

    notice = await asyncio.wait_for(notices.get(), 20)
    said = [notice[field] for field in ("event", "id", "check", "culprit", "evidence")]
    assert said == ["bad_receipt", scene.id, "omitted_ballot", "coordinator", None]


@pytest.mark.parametrize(
    ("status", "outcome"), [("timeout", "timeout"), ("declined", "late_ballot")]
)
async def test_an_owner_that_sent_nothing_may_be_called_silent_only(stage, status, outcome):
    staged = await stage()
    scene = staged.scene().propose().vote(WITHOUT_BOB).close(Outcome(status, missing=("Bob",)))
    await staged.play(scene)
    await staged.net.start("Bob", ask=True)

    with closing(Records.open(staged.net.trial.data("Bob"))) as records:
        found = await eventually(lambda: records.knows(scene.id) and records.find(scene.id).outcome)
    assert found == outcome


async def test_an_owner_that_lost_its_records_takes_no_rejection_of_what_it_voted_on(stage):
    staged, notices = await stage(), asyncio.Queue()
    await staged.play(staged.scene().propose().vote().close(Outcome("rejected", reason="no")))
    await staged.net.start("Bob", ask=True, notify=notices.put)

    async with asyncio.timeout(20):
        while (notice := await notices.get())["event"] == "waiting":
            pass
    assert (notice["event"], notice["check"]) == ("bad_receipt", "not_a_recipient")
