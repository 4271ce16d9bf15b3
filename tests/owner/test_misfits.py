"""A sheet that cannot judge a proposal holds it, and a sheet of functions explains itself."""

import asyncio

from parley.protocol.choice.functions import HardConstraint, PreferenceSheet
from tests.network import eventually
from tests.owner.people import prefers, write


async def test_a_red_line_that_fits_no_option_holds_the_decision_until_it_is_mended(bob, tmp_path):
    path = write(tmp_path / "sheet.json", {"hard": [{"attr": "cots", "op": "<=", "value": 700}]})
    await bob.start(sheet=path)
    id = await bob.ask()
    [entry] = await bob.listed("inbox")
    assert "cots <= 700 can be judged on no option" in entry["why"] and "'cost'" in entry["why"]
    write(path, prefers("diner", at_most=700))
    assert await bob.outcome(id) == "diner"


async def test_a_check_that_is_down_is_tried_again_and_then_explained(bob):
    stock = {}
    hard = [
        HardConstraint("in stock", lambda option: stock[option["venue"]] > 0),
        HardConstraint("cheap", lambda option: option["cost"] < 700),
    ]
    await bob.start(sheet=PreferenceSheet("Bob", hard, lambda option: stock[option["venue"]] / 4))
    id = await bob.ask()
    assert "'in stock' raised KeyError" in (await bob.told("waiting"))["why"]
    stock.update(rooftop=1, garden=3, diner=0)
    assert await bob.outcome(id) == "garden"
    [entry] = await bob.listed("history")
    assert "'in stock' strikes 1 of 3 options; the red line 'cheap' strikes 1" in entry["why"]
    rooftop, garden, diner = (await bob.run("explain", id)).stdout.split("\n\n")[1:]
    assert "Red line cheap: crossed" in rooftop and "in stock" not in rooftop
    assert garden.endswith("scores 0.75")
    assert "Red line in stock: crossed" in diner


async def test_a_check_that_hangs_is_named(bob):
    async def hangs(option):
        await asyncio.Event().wait()

    await bob.start(sheet=PreferenceSheet("Bob", [HardConstraint("ledger", hangs)]))
    await bob.client.propose("Buy", [{"cost": 1}], 1)
    assert (await bob.told("sheet_slow"))["why"] == "the red line 'ledger' has yet to answer"

    async def is_in_history():
        why = [entry["why"] for entry in await bob.listed("history", "--state", "missed")]
        return why == ["the red line 'ledger' did not answer in time"]

    await eventually(is_in_history)
