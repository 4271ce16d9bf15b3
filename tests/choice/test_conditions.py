"""Each kind of comparison at its edges, and what a sheet says about it."""

import json

import pytest
from click.testing import CliRunner

from parley.cli import main
from parley.protocol import InputError, parse_sheet
from parley.protocol.choice.explain import Explanation
from parley.protocol.choice.options import Options
from parley.protocol.choice.spec import sheet_document


def line(op, value=None, attr="x", **more):
    return {"attr": attr, "op": op, **({} if value is None else {"value": value}), **more}


def sheet(*hard, **keys):
    return parse_sheet({"owner": "Ana", "hard": list(hard), **keys})


def states(of, options):
    return [each.red_lines[0].state for each in Explanation(of, Options.parse(options))]


@pytest.mark.parametrize(
    ("op", "value", "holds", "crossed", "unreadable"),
    [
        ("has", "SOC 2", [["soc 2"], "PCI; SOC 2", "SOC 2"], [[], "SOC 2 soon", "SOC 20"], ["", 2]),
        ("has", 13, [[12, 13.0], "12, 13"], [[130], "1, 3"], [[12, None]]),
        ("blank", None, [None, "", " ", []], [0, False, "none"], []),
        (">=", "1.10.0", ["1.10", "v2", "1.10.1-rc1"], ["1.9.9", "1.10.0-rc.1"], [2, "1.2.2027"]),
        ("<", "3.10", ["3.9"], ["3.10.0", "3.11"], [3.9, "latest"]),
        ("<=", "2030-03-16", ["2030-03-16T23:59", "2030-03-16T22:59Z"], ["2030-03-16T23:00Z"], []),
        (">=", "2030-03-16T23:30Z", ["2030-03-17"], ["2030-03-16"], ["2030-03-18T10:00"]),
        ("not_in", ["2030-12-25"], ["2030-12-24T22:00Z"], ["2030-12-24T23:00Z"], ["Christmas"]),
        (
            "in",
            ["2030-01-01", "2030-01-02T10:00"],
            ["2030-01-01T12:00", "2030-01-02"],
            ["2030-01-02T11:00"],
            [],
        ),
        ("not_in", ["walnut"], ["wall nut"], ["milk and walnut", "Walnut.", "WALNUTS"], []),
        ("not_in", ["walnut"], [], ["milk/walnut", "wal\u00adnut", "walnut¹", "a_walnut"], []),
        ("not_in", ["egg", "soy", "nut"], ["nutmeg", "eggplant"], ["eggs", "soya", ["Nuts"]], []),
        ("not_in", ["us"], ["usa", "aus"], ["US-east"], []),
        ("not_in", ["tree nut"], ["nut", "tree"], ["has tree-nuts"], []),
        ("not_in", ["c++", "o1"], ["c", "c#", "o10"], ["modern C++"], []),
        ("not_in", ["花生"], ["花茶"], ["含花生酱"], []),
        ("!=", "walnut", ["walnuts"], [["milk", "walnuts"], "milk, walnut"], []),
        (
            "within",
            ["Mon-Fri 09:00-17:00", "Sat 22:30-01:30"],
            ["2030-03-04T09:00", "2030-03-04T08:00Z", "2030-04-01T07:00Z", "2030-03-10T01:29"],
            ["2030-03-04T17:00", "2030-03-04T07:00Z", "2030-03-09T01:00", "08:00"],
            ["10:00", "2030-03-04", "soon", 9],
        ),
        ("within", "Friday \u2013 Mon", ["2030-03-03", "9999-12-31T10:00Z"], ["2030-03-05"], []),
        ("within", ["9:00-24:00"], ["23:59"], ["00:00"], ["10:00Z"]),
    ],
)
def test_comparison(op, value, holds, crossed, unreadable):
    options = [{"x": cell} for cell in [*holds, *crossed, *unreadable]] + [{"y": 1}]
    due = ["holds"] * len(holds) + ["crossed"] * len(crossed)
    due += ["unreadable"] * (len(unreadable) + 1)
    assert states(sheet(line(op, value), zone="Europe/Oslo"), options) == due


def test_a_span_may_end_as_the_window_closes():
    office = sheet(line("within", ["Mon-Fri 09:00-17:00"], until="y"))
    ends = ["2030-03-04T17:00", "2030-03-04T17:01", "2030-03-05T10:00", "2030-03-04T15:00", None]
    found = states(office, {"grid": {"x": ["2030-03-04T16:00"], "y": ends}})
    assert found == ["holds", "crossed", "crossed", "unreadable", "unreadable"]


def test_no_zone_is_assumed():
    found = sheet(line("within", ["09:00-17:00"])).assess(
        Options.parse([{"x": "2030-03-04T12:00Z"}])
    )
    assert found.unjudged == ['x within ["09:00-17:00"]']
    assert "only if the sheet has a zone" in found.warnings[0]


def test_the_owner_is_told_of_near_matches():
    options = Options.parse([{"x": "eggs"}, {"x": "milk, egg"}, {"x": "egg"}])
    assert sheet(line("not_in", ["egg"])).assess(options).warnings == [
        "a ban catches a near match in 'x', 'eggs' (for 'egg')"
    ]
    (warning,) = sheet(line("!=", "egg")).assess(options).warnings
    assert "lets a near match pass in 'x', 'eggs'" in warning


def test_arithmetic_is_exact_and_hides_an_attribute_of_its_name():
    define = {"x": 'third * 3 * "Price (EUR)"', "third": "unit_count / 3"}
    options = [{"unit count": n, "price (eur)": 0.1, "x": 0.3} for n in (3, 1, "3")]
    exactly = sheet(line("==", 0.3), define=define)
    assert states(exactly, options) == ["holds", "crossed", "unreadable"]
    assert [a and float(a) for a in exactly.amounts("x", Options.parse(options))] == [
        0.3,
        0.1,
        None,
    ]


def test_a_space_an_underscore_and_a_dash_are_the_same_unless_an_option_has_two():
    options = [{"Lead Time": 1}, {"lead-time": 1, "lead_time": 9}, {"lead-time": 1, "lead time": 1}]
    assert states(sheet(line("<", 5, "lead_time")), options) == ["holds", "crossed", "unreadable"]


def test_walk_away_strikes_a_lower_score_and_not_an_equal_one():
    term = {"attr": "x", "direction": "lower", "lo": 0, "hi": 100}
    picky = sheet(utility=[term], walk_away=0.1)
    assert picky.assess(Options.parse([{"x": 90}, {"x": 91}])).acceptable == [True, False]
    assert picky.crossed({"x": 91}) == ["score >= 0.1 (walk_away)"]
    assert picky.assess(Options.parse([{"y": 1}])).unjudged == ["score >= 0.1 (walk_away)"]


@pytest.mark.parametrize(
    ("hard", "never"),
    [
        ([line("<=", 5), line(">", 5)], True),
        ([line("<=", 5), line(">=", 5)], False),
        ([line("==", "a"), line("==", "b")], True),
        ([line("in", [1, 2]), line(">", 1), line("!=", 2)], True),
        ([line("has", "a"), line("has", "b")], False),
        ([line("blank"), line(">", 0)], True),
        ([line(">", "1.10.0"), line("<", "1.9.0")], True),
        ([line(">", 5), {"any": [line("<", 1), {"not": line(">", 2)}]}], True),
        (
            [line("==", 1, "y"), {"if": line("==", 1, "y"), "then": line("<", 1)}, line(">", 2)],
            True,
        ),
        ([{"if": line("==", 1, "y"), "then": line("<", 1)}, line(">", 2)], False),
    ],
)
def test_red_lines_that_can_never_all_hold(hard, never):
    assert ["can never all hold" in each for each in sheet(*hard).warnings] == [True] * never


def test_thresholds_see_through_conditions_and_definitions():
    nested = {"if": line(">", 5, "qty"), "then": {"not": {"any": [line(">=", 9, "total")]}}}
    found = sheet(nested, line(">", 5, "qty"), define={"total": "a * b"}).thresholds()
    assert found == [("qty", 5, True), ("total", 9, False)]


def nested(depth):
    return {"not": nested(depth - 1)} if depth else line("blank")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"hard": [{"any": []}]}, r"hard\[0\].any: give one or more"),
        ({"hard": [{"if": line("blank")}]}, "if with then"),
        ({"hard": [{"not": line("blank"), "attr": "x"}]}, "this one has not, attr"),
        ({"hard": [{"anny": []}]}, "did you mean 'any'"),
        ({"hard": [nested(9)]}, "8 deep"),
        ({"hard": [line("blank", False)]}, "unknown key 'value'"),
        ({"hard": [line("<", 1, until="y")]}, "unknown key 'until'"),
        ({"hard": [line("has", ["a", "b"])]}, "one item"),
        ({"hard": [line("<", "16.03.2027")]}, "ISO date"),
        ({"hard": [line("within", ["Mon-Fry"])]}, "cannot read the window"),
        ({"hard": [line("within", ["9am-5pm"])]}, "24-hour"),
        ({"hard": [line("free_in", "me.ics")]}, "no folder"),
        ({"zone": "Europe/Olso"}, "did you mean 'Europe/Oslo'"),
        ({"zone": "../x"}, "not an IANA time zone"),
        ({"walk_away": 40}, "between 0 and 1"),
        ({"budget": {"attr": "x", "limit": 1, "per": "decade"}}, "budget.per"),
        ({"define": {"a": "b", "b": "a + 1"}}, "defined by itself"),
        ({"define": {"a": "open('x')"}}, "not plain arithmetic"),
        ({"define": {"a": "b ** 9"}}, "not plain arithmetic"),
        ({"define": {"a": "unit price * 2"}}, "Write _ for a space"),
        ({"define": {"a": "b # * 2"}}, "cannot read the formula"),
        ({"define": {f"a{n}": f"a{n + 1} * a{n + 1}" for n in range(50)}}, "parts in the formula"),
        ({"define": {"x": "1"}, "hard": [line("blank")]}, "defined as a number"),
        ({"utility": [{"when": line("blank"), "attr": "x"}]}, "unknown key 'attr'"),
    ],
)
def test_refusal(keys, words):
    with pytest.raises(InputError, match=words):
        parse_sheet({"owner": "Ana", **keys})


def test_explain_names_the_clause(tmp_path):
    document = {
        "owner": "Ana",
        "zone": "Europe/Oslo",
        "define": {"total": "price * qty"},
        "walk_away": 0.5,
        "budget": {"attr": "total", "limit": 0.1, "per": "year"},
        "hard": [{"all": [line(">", 0, "qty"), line("<=", 10, "total"), line("not_in", ["egg"])]}],
        "utility": [{"when": line("blank"), "weight": 2}],
    }
    assert sheet_document(parse_sheet(document)) == document
    (path := tmp_path / "sheet.json").write_text(json.dumps(document))
    (table := tmp_path / "t.json").write_text(json.dumps([{"price": 2.5, "qty": 6, "x": "eggs"}]))
    shown = CliRunner().invoke(main, ["explain", str(path), str(table)]).stdout
    assert "total <= 10 fails: total is 15, price is 2.5, qty is 6" in shown
    assert "x is 'eggs' (a near match for 'egg')" in shown
    assert "score >= 0.5 (walk_away): score is 0.0, crossed" in shown
    assert "qty > 0 holds" not in shown
