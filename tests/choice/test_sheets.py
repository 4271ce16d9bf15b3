"""What red lines and soft terms mean, and which sheets are refused."""

import json
from pathlib import Path

import pytest

from parley.files import load_spec
from parley.protocol import InputError, SheetError, decide_spec, parse_sheet, parse_spec
from parley.protocol.choice.options import Options
from parley.protocol.choice.spec import sheet_document

# Model-labelled specs, each with its right result.
CASES = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


def assess(cell, **sheet):
    return parse_sheet({"owner": "Ana", **sheet}).assess(Options.parse([{"x": cell}]))


def holds(cell, op, value):
    return assess(cell, hard=[{"attr": "x", "op": op, "value": value}]).acceptable[0]


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # so that no folder's name can supply the expected word
    Path("s.json").write_text(case.get("spec_text") or json.dumps(case["spec"]))
    if "error_mentions" in case["expect"]:
        with pytest.raises(InputError, match=case["expect"]["error_mentions"]):
            load_spec("s.json")
    else:
        assert decide_spec(load_spec("s.json")).winner == case["expect"]["decision_index"]


@pytest.mark.parametrize(
    ("op", "value", "kept", "crossed"),
    [
        ("<=", 700, [700, 700.0, -1], [700.01, "650", True, [650], {"a": 1}, "2027-01-01"]),
        ("<", 700, [699.99], [700]),
        (">=", 0, [0, 0.0], [False, -0.1]),
        (">", 2**53, [2**53 + 1], [2**53, float(2**53)]),
        ("==", 1, [1, 1.0], [True, "1", [1]]),
        ("==", False, [False], [0, "false", True]),
        ("==", 0, [0], [False]),
        ("==", "Straße", [" STRASSE\t", "straße\u200b", "\u00a0straße"], ["strase"]),
        ("==", "caf\u00e9", ["CAFE\u0301"], ["cafe"]),
        ("==", "2027-03-16T15:00Z", ["2027-03-16T16:00:00+01:00"], ["2027-03-16T15:00"]),
        ("!=", 13, [12, [1, 2], []], [13.0, "13", "12", True, [12, 13], [12, None]]),
        ("!=", True, [False], [True, 0, "no"]),
        ("!=", "peanut", ["peanut oil", "milk, egg"], ["milk;PEANUT ", ["egg", "peanut"], 3, ","]),
        ("!=", "2027-03-16", ["2027-03-17"], ["2027-03-16", "2027-03-16T10:00", "16 March"]),
        ("in", ["de", "fr"], ["DE", ["de", "fr"]], ["d", [], ["de", "us"], "de, us", ["de", ""]]),
        ("in", [1, 2], [2.0], [True, "1"]),
        ("in", [], [], ["a", 1, []]),
        ("not_in", ["peanut"], [[], ["soy"]], [["soy, peanut"], [["peanut"]], "soy\uff0cpeanut"]),
        ("not_in", ["a, b"], ["a"], ["A, b"]),
        ("not_in", [13, "roof"], [12, "cellar"], ["13", 13.0, "Roof", False]),
        ("not_in", [], ["a", 0, False], []),
        ("<=", "2027-03-16", ["2027-03-16", "2027-03-16T10:00"], ["2027-03-17", "2027-02-30", 1]),
        ("<=", "17:00", ["09:30", "17:00:00"], ["17:00:01", "09:30Z", "9:30", "2027-03-16"]),
        ("<", "2027-03-16T15:00Z", ["2027-03-16T23:00+09:00"], ["2027-03-16T09:30-07:00"]),
        ("<", "2027-03-16T15:00", ["2027-03-16 14:00", "2027-03-15"], ["2027-03-16T01:00Z"]),
    ],
)
def test_red_line(op, value, kept, crossed):
    assert [cell for cell in kept if not holds(cell, op, value)] == []
    assert [cell for cell in [*crossed, None, "", " \t"] if holds(cell, op, value)] == []


@pytest.mark.parametrize(
    ("term", "cells", "scores"),
    [
        ({"prefer": "Garden"}, ["garden ", ["a", "GARDEN"], "roof", None], [1, 1, 0, 0]),
        ({"prefer": False}, [False, 0, True], [1, 0, 0]),
        ({"prefer": 0}, [0.0, False], [1, 0]),
        ({"direction": "higher", "lo": 10, "hi": 20}, [5, 12.5, 25, "15"], [0, 0.25, 1, 0]),
        ({"direction": "lower", "lo": 10, "hi": 20}, [5, 12.5, 25, None, True], [1, 0.75, 0, 0, 0]),
        (
            {"direction": "lower", "lo": "2027-03-01", "hi": "2027-03-05"},
            ["2027-03-02", "2027-03-02T00:00", 3],
            [0.75, 0.75, 0],
        ),
        (
            {"direction": "higher", "lo": "2027-03-01T08:00Z", "hi": "2027-03-01T12:00Z"},
            ["2027-03-01T11:00+02:00", "2027-03-01T11:00"],
            [0.25, 0],
        ),
        ({"direction": "higher", "lo": "08:00", "hi": "12:00"}, ["11:00"], [0.75]),
        (
            {"scores": {"A": 0.5, "2": 0.25, "2.5": 0.125, "true": 1}},
            ["a", 2, 2.0, 2.5, True, 1, "z", ["a"]],
            [0.5, 0.25, 0.25, 0.125, 1, 0, 0, 0],
        ),
    ],
)
def test_term(term, cells, scores):
    assert [assess(cell, utility=[{"attr": "x", **term}]).scores[0] for cell in cells] == scores


def test_a_score_is_the_weighted_average():
    terms = [{"attr": "x", "prefer": 1, "weight": 3}, {"attr": "x", "prefer": 2}]
    assert assess(1, utility=terms).scores == [0.75]


@pytest.mark.parametrize("utility", [None, [], [{"attr": "x", "prefer": 1, "weight": 0}]])
def test_no_terms_or_no_weight_is_neutral(utility):
    assert assess(1, hard=[], utility=utility).scores == [0.5]


def test_attribute_names_fold_and_may_differ_between_options():
    sheet = parse_sheet({"owner": "A", "hard": [{"attr": " COST", "op": "<", "value": 5}]})
    options = Options.parse([{"Cost": 1}, {"cost ": 2}, {"cost": 9}, {"price": 1}])
    assessment = sheet.assess(options)
    assert assessment.acceptable == [True, True, False, False]
    assert "in 1 of 4 options, first in options[3]" in assessment.warnings[0]


def test_an_attribute_that_no_option_has_is_warned_of():
    sheet = parse_sheet({"owner": "A", "utility": [{"attr": "cots", "prefer": 1}]})
    (warning,) = sheet.assess(Options.parse([{"cost": 1}])).warnings
    assert "no option has the attribute 'cots' (did you mean 'cost'?)" in warning


@pytest.mark.parametrize(
    ("key", "part", "words"),
    [
        ("hard", {"op": "=", "value": 1}, r"hard\[0\].op: unknown op"),
        ("hard", {"op": ["<"], "value": 1}, "unknown op"),
        ("hard", {"op": "<", "vaule": 1}, "did you mean 'value'"),
        ("hard", {"op": "==", "value": None}, "'value' is missing"),
        ("hard", {"op": "not_in", "value": "peanut"}, "needs a list"),
        ("hard", {"op": "<", "value": True}, "expected a number"),
        ("hard", {"op": "<", "value": [1]}, "expected a number"),
        ("hard", {"op": "<", "value": "03/04/2027"}, "ISO date"),
        ("hard", {"op": "<", "value": float("nan")}, "finite"),
        ("hard", {"op": "<", "value": 2**64}, "64 bits"),
        ("utility", {}, "none of them"),
        ("utility", {"prefer": 1, "scores": {"a": 1}}, "either prefer"),
        ("utility", {"prefer": 1, "weight": "2"}, "weight: expected a number"),
        ("utility", {"prefer": 1, "weight": True}, "weight: expected a number"),
        ("utility", {"direction": "lower", "lo": 1, "hi": 1}, "lo must be below hi"),
        ("utility", {"direction": "lower", "lo": 1, "hi": "2027-01-01"}, "but hi is a date"),
        ("utility", {"direction": "lower", "lo": -1e308, "hi": 1e308}, "too far apart"),
        ("utility", {"scores": {"a": 1.5}}, "between 0 and 1"),
        ("utility", {"scores": {"a": 1, "A ": 0}}, "repeated"),
    ],
)
def test_sheet_error(key, part, words):
    with pytest.raises(SheetError, match=words):
        parse_sheet({"owner": "A", key: [{"attr": "x", **part}]})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"options": []}, "no options"),
        ({"options": ["garden"]}, r"options\[0\]: expected an object"),
        ({"options": [{"cost": 1, "Cost": 2}]}, "'Cost' repeats 'cost'"),
        ({"options": [{"cost": float("inf")}]}, r"options\[0\].cost: a number must be finite"),
        ({"options": [{"name": "\ud800"}]}, "lone surrogate"),
        ({"grid": {"a": [1]}}, "not both"),
        ({"parties": [{"owner": "Ana"}, {"owner": "ana "}]}, "repeated"),
        ({"parties": [{"owner": " "}]}, "blank"),
        ({"parties": [{"owner": "Ana", "hard": {"attr": "x"}}]}, "expected a list"),
        ({"parties": [{"owner": "Ana", "Hard": []}]}, r"parties\[0\]: unknown key 'Hard'"),
    ],
)
def test_spec_error(change, words):
    with pytest.raises(InputError, match=words):
        parse_spec({"options": [{"x": 1}], "parties": [{"owner": "Ana"}]} | change)


def test_a_sheet_is_written_back_as_it_was_read_and_its_repr_tells_nothing():
    document = {
        "owner": "Ana",
        "hard": [{"attr": "Cost", "op": "<=", "value": 700}],
        "utility": [{"attr": "a", "prefer": False, "weight": 2}, {"attr": "b", "scores": {"x": 1}}],
    }
    sheet = parse_sheet(document)
    assert sheet_document(sheet) == document
    assert "700" not in repr(sheet)
