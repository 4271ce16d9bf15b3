"""Changes to a hosted group, on a real broker, with each member in its own folder."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import pytest

from parley import clock
from parley.bus.errors import Refused
from parley.client import Changes, Offering, connect
from parley.files.membership import load_group
from parley.owner import run_owner
from parley.protocol import PreferenceSheet
from parley.protocol.group import edits
from parley.runtime.tasks import cancel_all
from tests.hosted import hosted
from tests.network import eventually, parley

OPTIONS = [{"price": 1}, {"price": 2}]


@asynccontextmanager
async def owners():
    """`start(folder)` runs an owner's daemon, and gives its task."""
    tasks = []

    def start(folder, **settings):
        sheet = PreferenceSheet("someone", utility=lambda option: 1 / option["price"])
        tasks.append(asyncio.create_task(run_owner(sheet, data=folder.path, **settings)))
        return tasks[-1]

    try:
        yield start
    finally:
        await cancel_all(tasks)


async def founded(group):
    folders = [await group.join("Alder", "owner", "proposer")]
    folders += [await group.join("Birch"), await group.join("Cedar")]
    await group.accept(*folders)
    return folders


async def test_one_joins_and_one_leaves_under_load(tmp_path, logged):
    async with hosted(tmp_path) as group, owners() as start:
        alder, birch, cedar = await founded(group)
        notices, findings, asked, timeout = asyncio.Queue(), [], [], 30
        start(alder, notify=notices.put)
        away, leaving = start(birch), start(cedar)

        def agreed_by(*names):
            return [f for f in findings if f.status == "agreed" and f.proposal.owners == names]

        async def decide(client):
            findings.append(await client.decide("Price", OPTIONS, timeout))

        async def load(client):
            while True:
                asked.append(asyncio.create_task(decide(client)))
                await asyncio.sleep(0.04)

        async with connect(data=alder.path) as client:
            loading = asyncio.create_task(load(client))
            await eventually(lambda: agreed_by("Alder", "Birch", "Cedar"))

            dogwood = await group.join("Dogwood")
            start(dogwood)
            assert (await notices.get())["event"] == "change_waits"
            await group.accept(birch)
            await cancel_all([away])  # it hears nothing more until after the instant
            await group.accept(alder, cedar, dogwood)
            instant = (await eventually(lambda: load_group(alder.group).changes))[0]
            await eventually(lambda: clock.now() > instant + 300)
            assert not load_group(birch.group).changes
            start(birch)
            await eventually(lambda: agreed_by("Alder", "Birch", "Cedar", "Dogwood"))
            await asyncio.gather(*asked)
            assert {finding.status for finding in findings} == {"agreed"}

            timeout = 3
            _, group.offered = await Offering(group.folder).change(
                lambda plan: edits.remove_member(plan, "Cedar")
            )
            await group.accept(alder, birch, dogwood)
            await eventually(lambda: agreed_by("Alder", "Birch", "Dogwood"))
            await cancel_all([loading])
            await asyncio.gather(*asked)  # raises for one that is refuted

        with pytest.raises(Refused):
            await leaving
        assert {finding.status for finding in findings} == {"agreed", "timeout"}
        assert all("Cedar" in f.missing for f in findings if f.status == "timeout")
        assert all(finding.confirmed for finding in findings)
        assert not logged("bad_receipt") + logged("message_dropped") + logged("change_refused")
        copies = {folder.group.read_text() for folder in (group.folder, alder, birch, dogwood)}
        assert len(copies) == 1


async def test_commands_offer_show_withdraw_rotate_and_adopt(tmp_path):
    async with hosted(tmp_path) as group:
        alder, birch, cedar = await founded(group)

        async def run(folder, *arguments, **settings):
            return await parley(*arguments, "--data", folder.path, **settings)

        async def waiting():
            async with Changes(alder) as changes:
                return await changes.waiting()

        assert "only the host" in (await run(alder, "group", "remove", "Birch")).err
        offered = await run(group.folder, "group", "set", "--rule", "nash")
        assert "-> nash" in offered.out
        wrong = await run(alder, "group", "adopt", "--fingerprint", "1" * 40)
        refused = await run(alder, "group", "adopt", stdin=b"n\n")
        assert (wrong.code, refused.code) == (1, 1)
        assert "-> nash" in refused.out
        assert (await waiting()).fingerprint in refused.out
        assert (await waiting()).missing == ["Alder", "Birch", "Cedar"]
        assert "'Birch', 'Cedar'" in (await run(alder, "group", "adopt", stdin=b"y\n")).out
        shown = json.loads((await run(group.folder, "group", "show", "--json")).out)
        assert shown["rule"] != shown["offer"]["rule"]
        assert shown["offer"]["missing"] == ["Birch", "Cedar"]
        await run(group.folder, "group", "withdraw")
        assert await waiting() is None

        thief = tmp_path / "stolen.key"
        thief.write_bytes(birch.key.read_bytes())
        thief.chmod(0o600)
        await run(birch, "keygen", "--rotate")
        digits = re.search(r"(\d{5} ?){6}", (await run(birch, "group", "rotate")).out)[0]
        assert (await run(group.folder, "group", "rotate", "--fingerprint", digits)).code == 0

        async def is_cut_off():
            try:
                async with connect(data=birch.path, key=thief):
                    return False
            except Refused:
                return True

        await eventually(is_cut_off)
        group.offered = (await waiting()).offer.group
        await group.accept(alder, birch, cedar)
        assert await waiting() is None
        assert load_group(alder.group).changes


async def test_a_daemon_takes_up_a_role_that_its_member_gained_while_away(tmp_path):
    async with hosted(tmp_path) as group, owners() as start:
        folders = [await group.join("Pine", "proposer")]
        folders += [await group.join("Birch"), await group.join("Cedar")]
        await group.accept(*folders[1:], folders[0])
        _, group.offered = await Offering(group.folder).change(
            lambda plan: edits.change_member(plan, "Pine", roles=("proposer", "owner"))
        )
        await group.accept(*folders)
        assert not load_group(folders[0].group).changes
        start(folders[0], ready=(ready := asyncio.Event()))
        await eventually(ready.is_set)
