"""Specs and sheets in JSON, TOML and YAML."""

import io
import json
import subprocess
import sys

import pytest
import tomli_w
import yaml

from parley.files import load_document, load_options, load_sheet, load_spec
from parley.files.limits import MAX_LINES, MAX_ROWS, MAX_TYPED_BYTES, MAX_VALUES
from parley.protocol.choice.spec import sheet_document

SHEET = {
    "owner": "Zoë",
    "hard": [{"attr": "country", "op": "!=", "value": "NO"}],
    "utility": [{"attr": "code", "scores": {"007": 1, "12": 0.5}}],
}
OPTIONS = [
    {"country": "NO", "code": "007", "at": "12:30", "open": True, "cost": 1.5},
    {"country": "SE", "code": "12", "at": "09:30", "open": False, "cost": 900},
]
SPEC = {"title": "Trip", "options": OPTIONS, "parties": [SHEET]}
WRITERS = {"json": json.dumps, "toml": tomli_w.dumps, "yaml": yaml.safe_dump}


def pipe(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_format_gives_the_same_spec(save, form, encoding):
    text = WRITERS[form](SPEC).replace("\n", "\r\n")
    spec = load_spec(save(text.encode(encoding), f"spec.{form.upper()}"))
    assert (spec.title, list(spec.options)) == ("Trip", OPTIONS)
    assert list(map(sheet_document, spec.sheets)) == [SHEET]


@pytest.mark.parametrize("form", WRITERS)
def test_standard_input_takes_every_format(monkeypatch, form):
    for document in (SPEC, SHEET):
        pipe(monkeypatch, WRITERS[form](document))
        assert load_document("-") == document


@pytest.mark.parametrize("text", ["Quotes: May\na;b\nx;1\n", "- a: x\n  b: 1", '[{"a":"x","b":1}]'])
def test_standard_input_takes_bare_options(monkeypatch, text):
    pipe(monkeypatch, text)
    assert list(load_options("-").options) == [{"a": "x", "b": 1}]


def test_a_table_replaces_a_specs_options(save):
    spec = load_spec(save(yaml.safe_dump(SPEC), "spec.yml"), save("country\nDK\n"))
    assert list(spec.options) == [{"country": "DK"}]


def test_a_sheet_is_named_after_its_file(save):
    assert load_sheet(save("hard:\n", "Ana.yaml")).owner == "Ana"


def test_toml_dates_become_iso_text(read):
    text = "[[options]]\na = 2027-03-16\nb = [09:30:00]\nc = 2027-03-16T09:30:05Z\n"
    assert read(text, "o.toml") == [
        {"a": "2027-03-16", "b": ["09:30"], "c": "2027-03-16T09:30:05+00:00"}
    ]


@pytest.mark.parametrize(
    ("text", "document"),
    [
        (
            "[1, -2.5, 1e3, TRUE, ~, 2027-03-16, 09:30]",
            [1, -2.5, 1e3, True, None, "2027-03-16", "09:30"],
        ),
        ("['no', \"007\", !!str 12:30, n, 1.2.3]", ["no", "007", "12:30", "n", "1.2.3"]),
        ("[{a: Yes}, {A: no}]", [{"a": True}, {"A": False}]),
        ("a: [true, off]", {"a": [True, False]}),
        ("- {a: yes}\n- {attr: a, value: no}", [{"a": True}, {"attr": "a", "value": False}]),
        ("{007: a, no: b}", {"007": "a", "no": "b"}),
        ("- &x {a: 1, b: 2}\n- {b: 3, <<: *x}", [{"a": 1, "b": 2}, {"a": 1, "b": 3}]),
        ("---\na: 1\n---\n", {"a": 1}),
    ],
)
def test_yaml_values(save, text, document):
    assert load_document(save(text, "d.yaml")) == document


@pytest.mark.parametrize(
    ("form", "text", "message"),
    [
        ("json", '{"a": 1,\n"a": 2}', "line 2: the key 'a' is repeated"),
        ("json", "[NaN]", "not a finite number"),
        ("json", '{"a": 1,}', "remove the comma"),
        ("toml", "a = 1\na = 2\n", "line 2, column 6: a key is repeated at 'a'"),
        ("toml", "a = {b = 1, b = 2}", "repeated"),
        ("toml", "[a]\n[a]\n", "repeated at '[a]'"),
        ("toml", "[[parties]]\nowner = 'Ana'\n[[hard]]\n", "write [[parties.hard]]"),
        ("toml", "a = 007", "line 1, column 6: not valid TOML"),
        ("toml", "a = " + "9" * 5000, "64 bits"),
        ("toml", "[[options]]\na = nan", "must be finite"),
        ("yaml", "a: 1\n'a': 2", "line 2, column 1: the key 'a' is repeated"),
        ("yaml", "- {cost: 1, Cost: 2}", "'Cost' repeats 'cost'"),
        ("yaml", "- country: SE\n- country: NO", "line 2, column 12: NO could be false or text"),
        ("yaml", "- {open: yes, country: no}", "no could be false or text"),
        ("yaml", "- {attr: country, value: [NO]}", "NO could be false or text"),
        ("yaml", "- a: yes\n- a: maybe", "yes could be true or text"),
        ("yaml", "- a: on", "on could be true or text"),
        ("yaml", "scores: {yes: 1}", "write the key yes as true or false"),
        ("yaml", "- code: 007", "line 1, column 9: '007' could be a number or text"),
        ("yaml", "- at: 12:30", "'12:30' could be a number or text"),
        ("yaml", "- cost: 1,250", "'1,250' could be a number or text"),
        ("yaml", "- {cost: 1,250}", "write numbers without commas"),
        ("yaml", "- cost: 0x1F", "could be a number or text"),
        ("yaml", "op: >=\n", 'write ">=" in quotes'),
        ("yaml", "op: >\nvalue: 5", 'write ">" in quotes'),
        ("yaml", "op: !=\nvalue: 5", 'write "!=" in quotes'),
        ("yaml", "value: [\u201cpeanut\u201d]", "curly quotes"),
        ("yaml", "a:\n\xa0\xa0b: 1", "non-breaking space"),
        ("yaml", "a:\n\tb: 1", "indent with spaces"),
        ("yaml", "parties:\n- owner: Ana\nhard: []", "'hard' belongs to no party"),
        ("yaml", "a: !!python/name:len ''", "is not read"),
        ("yaml", "a: &a [*a]", "names no finished anchor"),
        ("yaml", "a: 1\n---\nb: 2", "second document"),
        ("yaml", "? [a]\n: 1", "a key must be text"),
        ("yaml", "a: \x1b[0m", "control character"),
    ],
)
def test_refusals(refusal, form, text, message):
    assert message in refusal(text, f"d.{form}")


def aliases(first, copies, levels):
    lines = (f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * copies}]" for n in range(levels))
    return "\n".join([f"a0: &a0 {first}", *lines])


PAST_LIMITS = {
    "nesting.json": lambda: "[" * 100_000,
    "nesting.yaml": lambda: "[" * 100_000,
    "nesting.toml": lambda: "a = " + "[" * 100_000,
    "dotted.toml": lambda: "a." * 100_000 + "a = 1",
    "many-dotted.toml": lambda: "".join(f"k{n}{'.a' * 60} = 1\n" for n in range(4_000)),
    "aliases.yaml": lambda: aliases("x", 9, 30),
    "aliased-text.yaml": lambda: aliases("x" * 100_000, 100, 2),
    "aliased-nesting.yaml": lambda: aliases("x", 1, 500),
    "size.yaml": lambda: "#" * (MAX_TYPED_BYTES + 1),
    "values.json": lambda: "[" + "0," * MAX_VALUES + "0]",
    "rows.csv": lambda: "a\n" * (MAX_ROWS + 1),
    "lines.csv": lambda: "a" + "\n" * (MAX_LINES + 1),
    "columns.csv": lambda: (",".join(f"c{n}" for n in range(1_001)) + "\n") * 2,
    "area.csv": lambda: ",".join(f"c{n}" for n in range(1_000)) + "\nx,y" * 6_000,
    "cell.csv": lambda: "a\n" + "x" * 200_000,
    "list.csv": lambda: 'a[]\n"' + "x " * 10 + "x;" * 10_001 + '"',
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_past_a_limit(refusal, name):
    assert "past the limit of" in refusal(PAST_LIMITS[name](), name)


def test_json_imports_no_other_reader(save):
    program = (
        "import sys; from parley.files import load_spec; load_spec(sys.argv[1]);"
        "print(*{'yaml', 'tomllib', 'csv', 'python_calamine'} & set(sys.modules), end='')"
    )
    command = [sys.executable, "-c", program, save(json.dumps(SPEC), "spec.json")]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b""
