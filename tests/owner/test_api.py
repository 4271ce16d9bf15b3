"""An owner's tools as a long-running program uses them."""

from contextlib import aclosing

from parley.client import Member, OwnerSession
from parley.protocol.faults import NewerVersion


async def test_one_connection_serves_the_inbox_the_answer_and_the_outcome(bob):
    await bob.start(ask=True)
    id, trial, sheet = await bob.ask(), bob.net.trial, bob.net.spec.sheets[1]
    async with Member(bob.net.url, group=trial.group_path, key=trial.key("Bob")) as member:
        client = await member.client()
        async with aclosing(OwnerSession(bob.data, member)) as session:
            assert [entry.id for entry in (await session.inbox()).waiting] == [id]
            proposal = await session.waiting(id)
            assert await session.answer(id, session.preview(proposal, sheet)) is None
            assert not session.explain(proposal, sheet)[1]
            assert [entry.state for entry in session.history()[0]] == ["answered"]
        assert await member.client() is client
        assert (await client.wait(id)).finding.decision["venue"] == "garden"


async def test_a_decision_from_a_newer_version_is_a_row_of_a_list(bob, monkeypatch):
    async def look_up(id):
        raise NewerVersion("the receipt", 2)

    monkeypatch.setattr(bob.client, "look_up", look_up)
    row = await bob.client.summary("0" * 32)
    assert row["status"] == "unreadable" and "upgrade Parley" in row["reason"]
