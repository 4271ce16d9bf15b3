"""Folders are backed up while they are in use, and restored."""

import asyncio
import json
import shutil
import zipfile
from contextlib import closing, suppress

import pytest

from parley.backup import back_up, restore, streams
from parley.broker.archive import archiver
from parley.owner.records import Records
from parley.protocol.errors import InputError
from tests.hosted import hosted
from tests.network import eventually, parley


async def put_back(backup, folder):
    shutil.rmtree(folder)
    await restore(backup, folder)


async def test_a_backup_taken_under_load_keeps_every_decision_whole(
    network, tmp_path, logged, monkeypatch
):
    net = await network()
    await net.start()
    client, closed = await net.client(), {}

    async def load():
        while True:
            finding = await client.decide(net.spec.title, net.spec.options, 600)
            closed[finding.id] = finding.transcript_sha256

    async def some_more():
        wanted = len(closed) + 6
        await eventually(lambda: len(closed) >= wanted)

    async def slow_snapshot(*arguments, **settings):
        """Whole decisions pass between any two streams, which is the hardest case for the order."""
        await some_more()
        await take_snapshot(*arguments, **settings)

    take_snapshot = streams.take_snapshot
    monkeypatch.setattr(streams, "take_snapshot", slow_snapshot)
    folders = [*map(net.trial.data, ["auditor", *net.owners]), net.trial.folder / "broker"]
    proposers = [asyncio.create_task(load()) for _ in range(4)]
    await some_more()
    before = dict(closed)
    for number, folder in enumerate(folders):
        await back_up(folder, tmp_path / f"{number}.zip")
    await some_more()
    for task in proposers:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    await net.stop(*(label for label in net.tasks if label != "broker"))
    await net.stop("broker")
    for number, folder in enumerate(folders):
        await put_back(tmp_path / f"{number}.zip", folder)
    await net.start_broker()
    client = await net.client()
    proposed, receipts, records = [
        await client.bus.ids(kind) for kind in ("proposal", "receipt", "audit")
    ]
    assert set(before) < records < receipts < proposed
    assert set(closed) - proposed  # so the load outlasted the backup
    await net.start()
    during, *findings = await asyncio.gather(net.decide(), *map(client.wait, proposed))
    assert {it.status for it in (during, *findings)} == {"agreed"}
    kept = {it.id: it.transcript_sha256 for it in findings if it.id in receipts}
    assert kept.items() <= closed.items()
    assert logged("refuted") == logged("audit_log_fault") == []


async def test_members_stay_up_and_busy_while_the_broker_is_restored(network, tmp_path):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Bob")
    deciding = asyncio.gather(*(net.decide(60) for _ in range(8)))
    bus, data = (await net.client()).bus, net.trial.folder / "broker"

    async def all_proposed():
        return len(await bus.ids("proposal")) == 8

    await eventually(all_proposed)
    await back_up(data, tmp_path / "broker.zip")
    await net.stop("broker")
    await put_back(tmp_path / "broker.zip", data)
    await asyncio.gather(net.start_broker(), net.start("Cara"))
    assert {it.status for it in await deciding} == {"agreed"}


@pytest.mark.parametrize("running", [True, False])
async def test_an_archive_comes_along_from_wherever_it_is(network, tmp_path, monkeypatch, running):
    monkeypatch.setattr(archiver, "NOTICE", 0)
    net = await network(broker=False)
    await net.start_broker(keep=0.2, archive=tmp_path / "elsewhere")
    await net.start()
    first, bus = await net.decide(), (await net.client()).bus
    await net.decide()  # each stream's newest message stays

    async def has_left():
        return await bus.read_live("receipt", first.id) is None

    await eventually(has_left)
    if not running:
        await net.stop("broker")
    await back_up(data := net.trial.folder / "broker", tmp_path / "broker.zip")
    await net.stop(*list(net.tasks))
    shutil.rmtree(tmp_path / "elsewhere")
    await put_back(tmp_path / "broker.zip", data)
    await net.start_broker()
    again = await (await net.client()).wait(first.id)
    assert again.transcript_sha256 == first.transcript_sha256


async def test_a_restored_owner_answers_no_older_blind_proposal_unasked(network, tmp_path):
    net = await network(ballots="blind")
    await net.start("Ana")
    await back_up(data := net.trial.data("Ana"), tmp_path / "ana.zip")
    await net.stop("Ana")
    id = await (await net.client()).propose(net.spec.title, net.spec.options, 600)
    await put_back(tmp_path / "ana.zip", data)
    await net.start("Ana")
    with closing(Records.open(data)) as records:
        await eventually(lambda: records.knows(id))
        assert records.find(id).state == "waiting" and not records.has_ballot(id)


async def test_a_host_moves_to_another_folder_with_two_commands(tmp_path):
    file = tmp_path / "host.zip"
    async with hosted(tmp_path / "old") as old:
        ana, bob = await old.join("Ana", "owner", "proposer"), await old.join("Bob", "owner")
        taken = await parley("backup", file, "--data", old.folder.path)
    assert (taken.code, taken.err) == (0, "") and "holds secret keys" in taken.out
    assert file.stat().st_mode & 0o777 == 0o600
    restored = await parley("restore", file, "--data", tmp_path / "new" / "host")
    assert (restored.code, restored.err) == (0, "")
    async with hosted(tmp_path / "new") as new:
        new.offered = old.offered
        await new.accept(ana, bob)  # at the old address, with the old certificate and offer
    assert new.folder.coordinator_key.stat().st_mode & 0o777 == 0o600


@pytest.fixture
async def small(tmp_path):
    (folder := tmp_path / "folder" / "sheets").mkdir(parents=True)
    (folder / "default.yaml").write_text("limit: 700")
    await back_up(folder.parent, tmp_path / "small.zip")
    return tmp_path / "small.zip"


async def test_nothing_is_overwritten(small, tmp_path):
    folder = tmp_path / "folder"
    with pytest.raises(InputError, match="is not empty"):
        await restore(small, folder)
    with pytest.raises(InputError, match="exists already"):
        await back_up(folder, small)
    with pytest.raises(InputError, match="is inside"):
        await back_up(folder, folder / "own.zip")


def flip_a_byte(path):
    path.write_bytes(path.read_bytes().replace(b"limit: 700", b"limit: 900"))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-200])


def from_the_future(path):
    with zipfile.ZipFile(path, "w") as backup:
        backup.writestr("parley-backup.json", json.dumps({"format": "parley-backup/2"}))


def reach_outside(path):
    with zipfile.ZipFile(path, "a") as backup:
        backup.writestr("files/../../outside", "text")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (flip_a_byte, "is damaged"),
        (cut_short, "is damaged"),
        (from_the_future, "upgrade Parley"),
        (reach_outside, "outside its folder"),
    ],
)
async def test_a_bad_backup_is_refused_and_leaves_nothing(small, tmp_path, spoil, cause):
    spoil(small)
    with pytest.raises(InputError, match=cause):
        await restore(small, tmp_path / "new")
    assert not list(tmp_path.glob("new/*")) and not (tmp_path / "outside").exists()
