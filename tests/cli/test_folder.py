"""A member's folder is all that a command, or a program, needs."""

import asyncio
import json
import shutil

from parley.client import connect
from parley.files.folder import Folder
from parley.owner import run_owner
from tests.network import eventually, parley


def folder_of(net, name):
    folder = Folder(net.trial.folder / f"{name}'s folder")
    folder.sheets.mkdir(parents=True)
    shutil.copy(net.group_path, folder.group)
    shutil.copy(net.trial.key(name), folder.key)
    folder.save(net.url)
    return folder


async def test_the_folder_gives_the_key_the_group_the_server_and_the_sheets(network, logged):
    net = await network()
    await net.start("coordinator", "auditor", "Ana", "Cara")
    proposer, bob = folder_of(net, "proposer"), folder_of(net, "Bob")
    shutil.copy(net.trial.sheet("Bob"), bob.sheets / "default.json")
    net.tasks["Bob"] = asyncio.create_task(run_owner(None, data=bob.path))
    await eventually(lambda: any(event.get("member") == "Bob" for event in logged("ready")))
    async with connect(data=proposer.path) as client:
        finding = await client.decide(net.spec.title, net.spec.options)
    assert finding.status == "agreed"

    elsewhere = {"NATS_URL": "nats://nowhere:x", "PARLEY_KEY": "another.key"}
    ran = await parley("status", finding.id, "--json", "--data", bob.path, env=elsewhere)
    assert json.loads(ran.out)["status"] == "agreed"
    ran = await parley("inbox", "--json", env={**elsewhere, "PARLEY_DATA": str(bob.path)})
    assert json.loads(ran.out) == {"decisions": [], "complete": True}
    ran = await parley("status", "--data", bob.path, "--key", "given.key")
    assert (ran.code, "given.key" in ran.err) == (2, True)


async def test_a_folder_that_is_not_a_members_is_named(tmp_path):
    ran = await parley("group", "show", "--data", tmp_path)
    assert (ran.code, "is no member's folder" in ran.err) == (2, True)
    Folder(tmp_path).settings.write_text('format = "parley-folder/2"\nserver = "x"\n')
    ran = await parley("group", "show", "--data", tmp_path)
    assert (ran.code, "settings.toml" in ran.err) == (2, True)
