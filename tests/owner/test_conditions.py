"""Calendars, definitions and conflicts in an owner's daemon."""

from tests.files.test_calendars import ics
from tests.owner.people import write
from tests.owner.test_probing import HALVING, offer

DAYS = [{"venue": "garden", "day": "2030-03-25"}, {"venue": "diner", "day": "2030-03-26"}]


async def test_a_decision_waits_for_a_missing_calendar_and_edits_apply(bob, tmp_path):
    hard = [{"attr": "day", "op": "free_in", "value": "me.ics"}]
    write(tmp_path / "own/default.json", {"zone": "UTC", "hard": hard})
    await bob.start(sheet=tmp_path / "own")
    id = await bob.client.propose("When?", DAYS, 60)
    assert "me.ics" in (await bob.told("waiting", id=id))["why"]
    write(tmp_path / "own/me.ics", ics("DTSTART;VALUE=DATE:20300325"))
    assert await bob.outcome(id) == "diner"
    write(tmp_path / "own/me.ics", ics("DTSTART;VALUE=DATE:20300326"))
    assert await bob.outcome(await bob.client.propose("When?", DAYS, 60)) == "garden"


async def test_a_sheet_that_can_accept_nothing_is_told_of_when_it_loads(bob):
    hard = [{"attr": "cost", "op": "<", "value": 1}, {"attr": "cost", "op": ">", "value": 2}]
    write(bob.net.trial.sheet("Bob"), {"hard": hard})
    await bob.start()
    assert "cost < 1 and cost > 2" in (await bob.told("sheet_warning"))["why"]


async def test_probing_of_a_nested_line_on_a_defined_name_is_held(bob):
    hard = [{"not": {"attr": "total", "op": ">", "value": 1400}}]
    write(bob.net.trial.sheet("Bob"), {"define": {"total": "cost * 2"}, "hard": hard})
    await bob.start()
    states = [(await offer(bob, cost))["state"] for cost in HALVING]
    assert (states[0], states[-1]) == ("answered", "waiting")
