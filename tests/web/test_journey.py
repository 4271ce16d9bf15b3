"""People who have run only `parley join` do everything else in a browser."""

import json
import re

import pytest

from parley.client import verify_file
from tests.hosted import hosted
from tests.network import parley

TABLE = "venue;cost;seats\nRooftop;900;80\nGarden <b>;600;120\nDiner;300;30\n"


@pytest.fixture
async def group(tmp_path):
    async with hosted(tmp_path) as group:
        yield group


async def press(page, name):
    await page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).click()


async def see(page, text):
    await page.get_by_text(text).first.wait_for()


async def mark(page, option, label):
    await page.get_by_role("radiogroup", name=option).get_by_label(label).check()


@pytest.mark.timeout(300)
async def test_from_an_invitation_to_a_saved_receipt(group, console, page, tmp_path):
    host, ana, bob = page, await page.context.new_page(), await page.context.new_page()
    complaints = []
    page.context.on("console", lambda message: complaints.append(message.text))
    page.context.on("weberror", lambda error: complaints.append(error.error))
    await bob.set_viewport_size({"width": 360, "height": 700})

    hosts = await console(group.folder.path)
    await hosts.open(host, "/group")
    for name, tab in (("Ana", ana), ("Bob", bob)):
        await host.get_by_label("Name").fill(name)
        await host.get_by_label("Proposer").set_checked(name == "Ana")
        await press(host, "Make a code")
        code = (await host.inner_text("#command")).split()[2]
        await press(host, "Back to the group")
        joined = await parley("join", code, "--data", tmp_path / name, stdin=b"y\nn\n")
        assert f"parley ui --data {tmp_path / name}" in joined.out
        await (await console(tmp_path / name)).open(tab)
    await host.close()

    for tab in (ana, bob):
        await see(tab, "member 'Bob'")
    assert await ana.inner_text("#offered") == await bob.inner_text("#offered")
    for tab in (ana, bob):
        await tab.get_by_label("read out this same fingerprint").check()
        await press(tab, "Accept")

    await press(bob, "Inbox")  # which appears once the group can decide
    await see(bob, "Nothing waits for you")
    await press(ana, "Propose")
    await ana.get_by_label("What is to be decided?").fill("Summer <i>party</i>")
    await ana.get_by_label("Upload a file").check()
    upload = {"name": "venues.csv", "mimeType": "text/csv", "buffer": TABLE.encode()}
    await ana.get_by_label("The file").set_input_files(upload)
    await press(ana, "Preview")
    await see(ana, "3 options for Ana and Bob")
    await see(ana, '"Garden <b>"')
    await press(ana, "Sign and send")

    await press(bob, "Summer <i>party</i>")  # it came with no reload
    await mark(bob, "Diner", "Great")
    assert await bob.evaluate("document.documentElement.scrollWidth") <= 360
    await bob.keyboard.press("Enter")
    await see(bob, "You accept 1 of 3 options")
    await press(bob, "Sign and send")
    await see(ana, "1 of 2 owners has answered")
    await press(ana, "Give your answer")
    await mark(ana, "Rooftop", "Great")
    await press(ana, "Preview my answer")
    await press(ana, "Sign and send")
    await see(ana, "No option suits everyone")

    await press(ana, "Start a next round")
    table = ana.get_by_label("The table")
    await table.fill(await table.input_value() + "Barn\t500\t90\n")
    await press(ana, "Preview")
    await press(ana, "Sign and send")
    await press(ana, "Give your answer")
    await mark(ana, "Barn", "Fine")
    await press(ana, "Preview my answer")
    await press(ana, "Sign and send")

    red_line = {"attr": "cost", "op": "<=", "value": 500}
    (tmp_path / "Bob/sheets/thrift.json").write_text(json.dumps({"hard": [red_line]}))
    await press(bob, "Inbox")
    await press(bob, "Summer")
    await press(bob, "Preview the sheet's answer")
    await see(bob, "You accept 2 of 4 options")
    await press(bob, "Sign and send")

    await see(bob, "Confirmed.")
    assert await bob.inner_text(".headline") == "Barn"
    assert await bob.evaluate("document.documentElement.scrollWidth") <= 360
    async with bob.expect_download() as download:
        await press(bob, "Save the receipt")
    found = verify_file(await (await download.value).path(), tmp_path / "Bob/group.toml")
    assert found.finding.decision == {"venue": "Barn", "cost": 500, "seats": 90}
    await press(bob, "Decisions")
    await see(bob, "Deadlock")
    assert re.search("Barn.*Agreed.*Deadlock", await bob.inner_text(".rows"), re.S)
    assert complaints == []
