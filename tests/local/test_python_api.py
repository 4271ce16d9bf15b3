"""`run_consensus`, and sheets written as functions."""

import asyncio
import subprocess
import sys
from fractions import Fraction

import pytest

from parley.protocol import (
    Agent,
    HardConstraint,
    InputError,
    PreferenceSheet,
    SheetError,
    run_consensus,
)
from tests.choice.specs import VENUE_SHA256

OPTIONS = [
    {"venue": "rooftop", "cost": 900},
    {"venue": "garden", "cost": 600},
    {"venue": "diner", "cost": 300},
]
BOB = PreferenceSheet(
    "Bob",
    hard=[HardConstraint("budget", lambda o: o["cost"] <= 700)],
    utility=lambda o: 1 - o["cost"] / 1000,
)
AGENTS = [
    Agent("Ana", PreferenceSheet("Ana", utility=lambda o: o["venue"] == "rooftop")),
    Agent("Bob", BOB),
    Agent("Cara", PreferenceSheet("Cara", utility=lambda o: o["venue"] == "garden")),
]


def alone(**sheet):
    return run_consensus([Agent("Ana", PreferenceSheet("Ana", **sheet))], OPTIONS)


def test_functions_give_the_same_record_as_the_venue_spec():
    result = run_consensus(AGENTS, OPTIONS)
    assert (result.status, result.decision, result.winner) == ("agreed", OPTIONS[1], 1)
    assert result.transcript.hash() == VENUE_SHA256
    assert result.transcript.verify_non_betrayal(BOB, result.decision)
    assert result.transcript.verify_non_betrayal(BOB, None)
    assert not result.transcript.verify_non_betrayal(BOB, OPTIONS[0])


def test_later_edits_by_the_caller_do_not_reach_the_transcript():
    def decide():
        options = [{"tags": ["a"]}]
        return options, run_consensus([Agent("Ana", PreferenceSheet("Ana"))], options)

    options, result = decide()
    record = result.transcript.to_dict()
    for option in (options[0], result.decision, record["entries"][0]["option"]):
        option["tags"].append("b")
    assert result.transcript.hash() == decide()[1].transcript.hash()


@pytest.mark.parametrize("predicate", [lambda o: 1, lambda o: "yes", lambda o: o["absent"]])
def test_a_red_line_holds_only_when_it_returns_true(predicate):
    result = alone(hard=[HardConstraint("odd", predicate)])
    assert (result.status, result.decision, result.winner) == ("deadlock", None, None)
    assert result.warnings[0].startswith("Ana: the red line 'odd'")


@pytest.mark.parametrize(
    "utility", [lambda o: float("nan"), lambda o: o["absent"], lambda o: None, lambda o: "0.5"]
)
def test_a_broken_utility_is_its_owners_error_and_never_a_score(utility):
    with pytest.raises(SheetError, match=r"Ana: the utility .* options\[0\]"):
        alone(utility=utility)


def test_a_utility_is_clamped():
    given = {900: 7, 600: -0.0, 300: Fraction(1, 4)}
    scores = PreferenceSheet("Ana", utility=lambda o: given[o["cost"]]).assess(OPTIONS).scores
    assert list(map(repr, scores)) == ["1.0", "0.0", "0.25"]


async def in_stock(option):
    await asyncio.sleep(0)
    return {"rooftop": False, "garden": True}[option["venue"]]


async def cheapness(option):
    return 1 - option["cost"] / 1200


async def test_async_and_plain_functions_mix_in_one_sheet():
    sheet = PreferenceSheet("Ana", [HardConstraint("stock", in_stock), *BOB.hard], cheapness)
    assessment = await sheet.assess_async(OPTIONS)
    assert (assessment.acceptable, assessment.scores) == ([False, True, False], [0.25, 0.5, 0.75])
    assert "raised KeyError" in assessment.warnings[0]


def test_an_async_function_that_cannot_be_awaited_is_an_error_and_not_a_deadlock():
    with pytest.raises(SheetError, match="async"):
        alone(hard=[HardConstraint("stock", in_stock)])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: run_consensus([], OPTIONS), "no parties"),
        (lambda: run_consensus(AGENTS, []), "no options"),
        (lambda: run_consensus(AGENTS * 2, OPTIONS), "repeated"),
        (lambda: run_consensus([BOB], OPTIONS), "expected Agent"),
        (lambda: run_consensus(AGENTS, OPTIONS, rule="vote"), "unknown rule"),
        (lambda: Agent("Bob", {"hard": []}), "expected a PreferenceSheet"),
        (lambda: PreferenceSheet("Bob", hard=[lambda o: True]), "HardConstraint"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_deciding_locally_loads_no_cryptography_network_or_event_loop():
    code = "import sys, parley.cli.decide; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "parley.protocol.local" in loaded
    assert not {"nacl", "asyncio", "nats", "rich", "parley.protocol.messages"} & set(loaded)
