"""Archiving beside the quotas, and in a host."""

import os
import shutil

from parley.backup import back_up, restore
from parley.client import connect
from tests.archive.tools import KEEP, until_left
from tests.host.test_changes import OPTIONS, founded, owners
from tests.hosted import hosted
from tests.network import eventually


async def test_an_auditor_that_confirms_an_archived_decision_is_not_blamed(
    archiving, logged, monkeypatch
):
    monkeypatch.setattr("parley.broker.quotas.keeper._DECISIONS", 1)
    net = await archiving()
    first, *_ = [await net.decide() for _ in range(3)]
    await until_left(net)
    auditor = (await net.client("auditor")).bus
    word = await auditor.read("confirm", first.id, "auditor")
    assert b"error" not in (await auditor.connection.request(word.subject, word.data)).data

    def named():
        return [event["culprit"] for event in logged("junk_stored")]

    for name in ("Ana", "Bob"):  # the second is counted only after all that came before the first
        await (await net.client(name)).bus.store("ballot", os.urandom(16).hex(), b"junk", name)
        await eventually(lambda name=name: name in named())
    assert named() == ["Ana", "Bob"]


async def test_a_host_archives_and_is_restored_with_its_archive(tmp_path, logged):
    async with hosted(tmp_path, keep=KEEP) as group, owners() as start:
        alder, *_ = members = await founded(group)
        for member in members:
            start(member)
        async with connect(data=alder.path) as client:
            first, _ = [await client.decide("Price", OPTIONS, 30) for _ in range(2)]

            async def has_left():
                return await client.bus.read_live("receipt", first.id) is None

            await eventually(has_left)
        await back_up(group.folder.path, tmp_path / "backup.zip")
    shutil.rmtree(group.folder.path)
    await restore(tmp_path / "backup.zip", group.folder.path)

    async with hosted(tmp_path), connect(data=alder.path) as client:
        found = (await client.wait(first.id)).finding
    assert (found.status, found.transcript_sha256) == ("agreed", first.transcript_sha256)
    assert not logged("audit_log_fault") + logged("archiving_stalled") + logged("junk_stored")
