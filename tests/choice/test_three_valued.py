"""Conditions judged by column, against a plain reading of one option at a time."""

import operator
import random
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import product
from zoneinfo import ZoneInfo

import pytest
from jsonschema import Draft202012Validator

from parley.files.schema import sheet_schema
from parley.protocol import parse_sheet
from parley.protocol.choice.explain import Explanation
from parley.protocol.choice.options import Options
from parley.protocol.choice.spec import sheet_document

UNKNOWN = 0.5  # between false and true, so that `all` is min and `any` is max
NUMBERS = [0, 0.1, 0.3, 1, 3]
WORDS = ["red", "blue", "green"]
AXES = {
    "a": [*NUMBERS, None, "ask"],
    "b": [0, 0.1, 3, None],
    "tags": [["red"], ["blue", "green"], [], "red, green", "blue", None],
}
DEFINE = {"product": "a * b", "share": "max(product, 1) / b - abs(-a)"}
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARE |= {"==": operator.eq, "!=": operator.ne}
STATES = {"holds": 1, "crossed": 0, "unreadable": UNKNOWN}


def number(attr, option):
    if attr in option:
        return Fraction(str(option[attr])) if isinstance(option[attr], int | float) else None
    a, b = number("a", option), number("b", option)
    if attr == "absent" or a is None or b is None:
        return None
    return a * b if attr == "product" else max(a * b, 1) / b - a if b else None


def truth(condition, option):
    match condition:
        case {"any": parts}:
            return max(truth(part, option) for part in parts)
        case {"all": parts}:
            return min(truth(part, option) for part in parts)
        case {"not": part}:
            return 1 - truth(part, option)
        case {"if": premise, "then": result}:
            return max(1 - truth(premise, option), truth(result, option))
        case {"op": "blank", "attr": attr}:
            return option[attr] in (None, []) if attr in option else UNKNOWN
        case {"attr": "tags", "op": op, "value": value}:
            if (tags := option["tags"]) is None:
                return UNKNOWN
            tags = tags.split(", ") if isinstance(tags, str) else tags
            return value in tags if op == "has" else not set(tags) & set(value)
    if (found := number(condition["attr"], option)) is None:
        return UNKNOWN
    if condition["op"] == "in":
        return found in [Fraction(str(each)) for each in condition["value"]]
    return COMPARE[condition["op"]](found, Fraction(str(condition["value"])))


def random_condition(rng, depth):
    def part():
        return random_condition(rng, depth - 1)

    if depth and rng.random() < 0.7:
        op = rng.choice(["any", "all", "not", "if"])
        if op in ("any", "all"):
            return {op: [part() for _ in range(rng.randint(1, 3))]}
        return {"not": part()} if op == "not" else {"if": part(), "then": part()}
    attr = rng.choice(["a", "a", "b", "product", "share", "absent"])
    return rng.choice(
        [
            *[{"attr": attr, "op": rng.choice(list(COMPARE)), "value": rng.choice(NUMBERS)}] * 5,
            {"attr": attr, "op": "in", "value": rng.sample(NUMBERS, 2)},
            {"attr": rng.choice([*AXES, "absent"]), "op": "blank"},
            {"attr": "tags", "op": "has", "value": rng.choice(WORDS)},
            {"attr": "tags", "op": "not_in", "value": rng.sample(WORDS, 1)},
        ]
    )


def test_columns_agree_with_a_plain_reading():
    validator, conflicts = Draft202012Validator(sheet_schema()), 0
    for seed in range(150):
        rng = random.Random(seed)
        hard = [random_condition(rng, 3) for _ in range(rng.randint(1, 3))]
        when = random_condition(rng, 2)
        document = {"owner": "A", "define": DEFINE, "hard": hard, "utility": [{"when": when}]}
        sheet = parse_sheet(document)
        assert sheet_document(sheet) == document
        assert seed % 5 or validator.is_valid(document)
        grid = Options.parse({"grid": dict(rng.sample(list(AXES.items()), len(AXES)))})
        truths = [[truth(line, option) for line in hard] for option in grid]
        for options in (grid, Options.parse(list(grid))):
            explanation = Explanation(sheet, options)
            assert explanation.assessment.acceptable == [min(each) == 1 for each in truths], seed
            assert explanation.assessment.scores == [truth(when, o) == 1 for o in grid], seed
            unjudged = sum(set(column) == {UNKNOWN} for column in zip(*truths, strict=True))
            assert len(explanation.assessment.unjudged) == unjudged
            for index in rng.sample(range(len(grid)), 4):
                assert [STATES[x.state] for x in explanation[index].red_lines] == truths[index]
                assert bool(sheet.crossed(grid[index])) == (min(truths[index]) < 1)
        if sheet.warnings:
            conflicts += 1
            assert not any(explanation.assessment.acceptable), seed
    assert conflicts


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Oslo", "2030-03-31T01:00"),
        ("Europe/Oslo", "2030-10-27T01:00"),
        ("Australia/Lord_Howe", "2030-04-06T15:00"),
    ],
)
def test_a_span_is_within_a_window_when_each_of_its_quarter_hours_is(zone, change):
    quarter, middle = timedelta(minutes=15), datetime.fromisoformat(change).replace(tzinfo=UTC)
    spans = [(middle + n * quarter, length) for n, length in product(range(-12, 8), range(1, 8))]
    options = Options.parse(
        [{"a": start.isoformat(), "b": (start + n * quarter).isoformat()} for start, n in spans]
    )
    for opens, closes in product(["22:30", "01:45", "02:15"], ["01:45", "02:00", "02:30", "04:00"]):
        if opens == closes or "03" > opens > closes:
            continue

        def is_open(instant, opens=opens, closes=closes):
            clock = f"{instant.astimezone(ZoneInfo(zone)):%H:%M}"
            return opens <= clock < closes if opens < closes else not closes <= clock < opens

        line = {"attr": "a", "until": "b", "op": "within", "value": [f"{opens}-{closes}"]}
        due = [all(is_open(start + k * quarter) for k in range(n)) for start, n in spans]
        sheet = parse_sheet({"owner": "A", "zone": zone, "hard": [line]})
        assert sheet.assess(options).acceptable == due, line
