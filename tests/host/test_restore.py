"""A host that is restored from before a change, and recovers as docs/operations.md says."""

import shutil

import pytest

from parley.bus.errors import Refused
from parley.client import Changes, Offering
from parley.client.doctor import examine
from parley.files.membership import load_group
from parley.host import run_host
from parley.protocol import InputError
from parley.protocol.group import edits
from tests.hosted import hosted
from tests.network import parley


async def test_a_removed_member_stays_out(tmp_path, monkeypatch):
    async with hosted(tmp_path) as group:
        alder = await group.join("Alder", "owner", "proposer")
        birch, cedar = await group.join("Birch"), await group.join("Cedar")
        await group.accept(alder, birch, cedar)
    host, backup = group.folder, shutil.copytree(group.folder.path, tmp_path / "backup")
    async with hosted(tmp_path) as group:
        _, group.offered = await Offering(host).change(lambda p: edits.remove_member(p, "Cedar"))
        await group.accept(birch, alder)
    shutil.rmtree(host.path)
    backup.rename(host.path)

    async with hosted(tmp_path):
        (found,) = [each for each in await examine(alder) if each.state == "failed"]
        assert found.remedy.startswith("If the host was restored from a backup, keep")

    pin = host.pin.read_bytes()
    host.group.unlink()
    with pytest.raises(InputError, match=r"group\.toml is missing"):
        await run_host("Oat supply", data=host.path)
    assert host.pin.read_bytes() == pin
    taken = await parley("group", "adopt", alder.group, "--data", host.path, stdin=b"y\n")
    assert taken.code == 0, taken.err

    async with hosted(tmp_path) as group:
        async with Changes(alder) as changes:
            assert await changes.waiting() is None
        assert load_group(host.group) == load_group(alder.group)
        monkeypatch.setattr("parley.bus.changes._LOGIN_GRACE", 0)
        with pytest.raises(Refused):
            async with Changes(cedar):
                pass
