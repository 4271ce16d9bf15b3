"""Grids, explanations and limits."""

import itertools
import random

import pytest

from parley.protocol import InputError, LimitError, decide_spec, parse_sheet, parse_spec
from parley.protocol.choice.explain import Explanation
from parley.protocol.choice.options import Options
from tests.choice.specs import REGIONS, random_party


def random_grid(rng):
    axes = {
        "price": [0, 30, 60, 90, None],
        "rating": [1, 2.5, 5, "unrated"],
        "region": REGIONS,
        "insured": [True, False],
    }
    names = rng.sample(list(axes), rng.randint(1, 4))
    return {name: rng.sample(axes[name], rng.randint(1, len(axes[name]))) for name in names}


def test_the_last_attribute_of_a_grid_varies_fastest_and_it_travels_unexpanded():
    document = {"grid": {"a": [1, 2], "b": ["x", "y"]}}
    options = Options.parse(document)
    expected = [{"a": 1, "b": "x"}, {"a": 1, "b": "y"}, {"a": 2, "b": "x"}, {"a": 2, "b": "y"}]
    assert list(options) == options[:] == expected
    assert options[-1] == expected[-1]
    assert options.to_document() == document


def test_a_grid_decides_and_explains_as_its_expansion_does():
    rng = random.Random(3)
    for _ in range(100):
        grid, parties = random_grid(rng), [random_party(rng, owner) for owner in "ABC"]
        listed = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
        specs = [
            parse_spec({"parties": parties} | s) for s in ({"grid": grid}, {"options": listed})
        ]
        one, other = map(decide_spec, specs)
        assert (one.transcript.hash(), one.warnings) == (other.transcript.hash(), other.warnings)
        one, other = (Explanation(spec.sheets[0], spec.options) for spec in specs)
        assert (list(one), one.red_line_counts) == (list(other), other.red_line_counts)
        for option in one:
            assert option.acceptable == (not option.struck_by)
            if one.sheet.total_weight:
                assert option.score == pytest.approx(sum(t.contribution for t in option.terms))


def test_an_explanation_names_red_lines_terms_and_absent_attributes():
    sheet = parse_sheet(
        {
            "owner": "Bob",
            "hard": [{"attr": "cost", "op": "<=", "value": 700}],
            "utility": [
                {"attr": "cost", "direction": "lower", "lo": 0, "hi": 1000, "weight": 3},
                {"attr": "venu", "prefer": "diner"},
            ],
        }
    )
    options = Options.parse([{"Cost": 750, "venue": "roof"}, {"cost": "ask"}, {"cost": 500}])
    explanation = Explanation(sheet, options)
    assert [[(s.red_line, s.value, s.state) for s in o.struck_by] for o in explanation] == [
        [("cost <= 700", 750, "crossed")],
        [("cost <= 700", "ask", "unreadable")],
        [],
    ]
    assert [(t.gives, t.contribution) for t in explanation[2].terms] == [(0.5, 0.375), (None, 0)]
    assert [(c.crossed, c.unreadable) for c in explanation.red_line_counts] == [(1, 1)]
    assert [(a.attr, a.nearest) for a in explanation.absent_attributes] == [("venu", "venue")]


@pytest.mark.parametrize("grid", [{}, [], {"a": []}, {"a": "xy"}, {"a": [1], "A": [2]}])
def test_a_malformed_grid_is_refused(grid):
    with pytest.raises(InputError, match="grid"):
        Options.parse({"grid": grid})


def owners(count):
    return [{"owner": f"owner {index}"} for index in range(count)]


def nested(depth):
    return {"x": nested(depth - 1)} if depth else 1


LARGEST_GRID = {"grid": {"a": list(range(500)), "b": list(range(500))}}


@pytest.mark.parametrize(
    ("spec", "limit"),
    [
        ({"grid": {name: list(range(1000)) for name in "abcdefgh"}}, "250,000"),
        ({"options": [{}] * 250_001}, "250,000"),
        ({"options": [{}], "parties": owners(201)}, "200"),
        (LARGEST_GRID | {"parties": owners(5)}, "1,000,000"),
        ({"options": [nested(17)]}, "16"),
        ({"grid": {"x": [nested(16)]}}, "16"),
        ({"options": [{"x": [0] * 10_001}]}, "10,000"),
    ],
)
def test_past_a_limit_the_refusal_names_it(spec, limit):
    with pytest.raises(LimitError, match=f"limit of {limit}"):
        parse_spec({"parties": owners(1)} | spec)


@pytest.mark.parametrize(
    "spec",
    [
        LARGEST_GRID | {"parties": owners(4)},
        {"options": [nested(16), {"x": [0] * 10_000}], "parties": owners(200)},
        {"grid": {"x": [nested(15)]}, "parties": owners(1)},
    ],
)
def test_at_a_limit_the_job_works(spec):
    assert decide_spec(parse_spec(spec)).winner == 0
