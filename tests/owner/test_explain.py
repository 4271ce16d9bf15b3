import json

import pytest

from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import parse_sheet
from tests.owner.people import command, invoke, prefers, write

SHEET = {
    "owner": "Bob",
    "hard": [{"attr": "cost", "op": "<=", "value": 700}],
    "utility": [
        {"attr": "cost", "direction": "lower", "lo": 0, "hi": 1000, "weight": 2},
        {"attr": "parking", "scores": {"yes": 1, "no": 0.5}},
        {"attr": "vneue", "prefer": "garden"},
    ],
}


@pytest.fixture
def files(tmp_path):
    table = "venue,cost,parking\nrooftop,900,no\ngarden,600,yes\ndiner,,yes\n"
    return write(tmp_path / "sheet.json", SHEET), write(tmp_path / "venues.csv", table)


def test_it_names_red_lines_terms_and_absent_attributes(files):
    sheet, options = files
    shown = invoke("explain", sheet, options).stdout
    for words in (
        "accepts 1 of 3 options",
        "Red line cost <= 700 strikes 2, 1 of them unreadable.",
        "Red line cost <= 700: cost is 900, crossed",
        "cost is missing, unreadable, which counts as crossed",
        "scores 0.20",
        "+0.20  lower cost, from 0 to 1000: cost is 600, gives 0.40 at weight 2 of 4",
        "no option has the attribute 'vneue' (did you mean 'venue'?)",
        "the scores for 'parking' list none of the options' values, such as false",
    ):
        assert words in shown
    for form in (
        ("--sheet", sheet, "--options", options),
        (sheet, "--options", options),
        (options, "--sheet", sheet),
    ):
        assert invoke("explain", *form).stdout == shown


def test_json(files):
    explained = json.loads(invoke("explain", *files, "--json").stdout)
    assert explained["absent_attributes"] == [{"attr": "vneue", "nearest": "venue"}]
    states = [option["red_lines"][0]["state"] for option in explained["options"]]
    assert states == ["crossed", "holds", "unreadable"]
    (garden,) = json.loads(invoke("explain", *files, "--json", "--option", 2).stdout)["options"]
    assert garden["score"] == sum(term["contribution"] for term in garden["terms"]) == 0.2


def test_what_is_missing_or_too_much_is_bad_input(files):
    strays = [(*files, "--option", number) for number in (0, 4)]
    for words in ((), files[:1], (*files, "more"), ("a" * 32,), *strays):
        assert invoke("explain", *words).exit_code == 2


@pytest.mark.parametrize(
    ("scores", "values", "warned"),
    [
        ({"yes": 1, "no": 0}, [True, False], True),
        ({"rail": 1}, ["air", "sea"], True),
        ({"rail": 1}, ["air", "Rail"], False),
        ({"true": 0, "2.0": 0}, [True, 2], False),
    ],
)
def test_a_table_that_lists_no_value_is_a_warning(scores, values, warned):
    sheet = parse_sheet({"owner": "Bob", "utility": [{"attr": "x", "scores": scores}]})
    assessment = sheet.assess(Options.parse({"grid": {"X": values, "y": [1, 2]}}))
    assert ["list none" in warning for warning in assessment.warnings] == [True] * warned


async def test_a_decision_is_explained_while_it_waits_and_after_it_closed(bob):
    await bob.start(ask=True)
    id, sheet = await bob.ask(), bob.net.trial.sheet("Bob")
    shown = (await bob.run("explain", id[:8])).stdout
    assert "cost is 900, crossed" in shown
    await bob.run("answer", id, "--yes")
    await bob.outcome(id)
    closed = await bob.run("explain", id)
    assert (closed.stdout, "other verdicts" in closed.stderr) == (shown, False)
    assert (await command("explain", id, "--sheet", sheet, env=bob.net.env("Bob"))).stdout == shown

    write(sheet, prefers("diner"))
    assert "other verdicts than the ballot" in (await bob.run("explain", id)).stderr
