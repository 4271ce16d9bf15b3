"""`parley join`: where its code comes from, and what it checks before it trusts the host."""

import pytest

from parley.bus.connection import Connection
from parley.bus.errors import Refused, Unreachable
from parley.client import Changes, Joining, Offering
from parley.protocol.group.revisions import group_fingerprint
from tests.hosted import hosted
from tests.network import parley


async def test_a_members_fingerprint_is_checked_and_a_refusal_leaves_nothing(tmp_path):
    async with hosted(tmp_path) as group:
        await group.accept(await group.join("Alder", "owner", "proposer"), await group.join("Ash"))
        known = group_fingerprint(group.offered, 0)
        code = tmp_path / "birch.code"
        code.write_text(group.invite("Birch").encode() + "\r\n", encoding="utf-16")

        async def join(folder, *flags):
            return await parley("join", code, "--data", tmp_path / folder, "--yes", *flags)

        wrong = await join("birch", "--fingerprint", "1" * 40)
        assert (wrong.code, "another fingerprint" in wrong.err) == (1, True)
        assert "Birch" not in Offering(group.folder).offered().at(0).members

        right = await join("birch", "--fingerprint", known)
        assert "Accepted. Still to accept: Alder, Ash." in right.out
        assert group_fingerprint(Offering(group.folder).offered(), 0) in right.out
        assert "not through the host" in right.out

        assert "used already" in (await join("late")).err
        assert not (tmp_path / "late").exists()


async def test_a_code_works_again_after_a_reply_that_could_not_be_read(tmp_path, monkeypatch):
    async with hosted(tmp_path) as group:
        code = group.invite("Birch").encode()
        with monkeypatch.context() as newer, pytest.raises(Refused, match="newer"):
            newer.setattr("parley.host.reception.JoinReply", lambda *_, **__: {"format": "later"})
            await Joining(code, tmp_path / "birch").look()
        assert (await Joining(code, tmp_path / "birch").look()).card.name == "Birch"


async def test_a_newcomer_outlasts_a_reload_that_drops_its_login(tmp_path, monkeypatch):
    drops = [Unreachable("cannot reach the broker: it hung up")]

    class Dropped(Connection):
        async def open(self, *, persist):
            if drops:
                raise drops.pop()
            await super().open(persist=persist)

    async with hosted(tmp_path) as group:
        folder = await group.join("Alder")
        monkeypatch.setattr("parley.bus.changes.Connection", Dropped)
        async with Changes(folder) as changes:
            assert changes.stream.connection.is_up and not drops
