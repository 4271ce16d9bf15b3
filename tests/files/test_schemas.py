import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from parley.cli import main
from parley.files.schema import embedded, sheet_schema, spec_schema
from parley.protocol.choice.sheets import parse_sheet
from parley.protocol.choice.spec import parse_spec
from parley.protocol.errors import InputError

ROOT = Path(__file__).parents[2]
CASES = json.loads((ROOT / "tests/choice/cases.json").read_text(encoding="utf-8"))
BEYOND_A_SCHEMA = {"range/swapped"}  # it cannot compare two values


def parses(parse, document):
    try:
        parse(document)
    except InputError:
        return False
    return True


@pytest.mark.parametrize("kind", ["spec", "sheet"])
def test_the_committed_schema_is_current_and_self_contained(kind):
    printed = CliRunner().invoke(main, ["schema", kind]).stdout
    committed = (ROOT / f"docs/schema/{kind}.json").read_text(encoding="utf-8")
    assert printed == committed, f"run: parley schema {kind} > docs/schema/{kind}.json"
    assert "$ref" not in json.dumps(embedded(json.loads(printed)))
    Draft202012Validator.check_schema(json.loads(printed))


def test_the_schema_agrees_with_the_parser_on_the_cases():
    validator = Draft202012Validator(spec_schema())
    specs = {case["name"]: case["spec"] for case in CASES if "spec" in case}
    differing = {n for n, s in specs.items() if validator.is_valid(s) != parses(parse_spec, s)}
    assert differing == BEYOND_A_SCHEMA


@pytest.mark.parametrize(
    ("part", "item", "valid"),
    [
        ("hard", {"op": "<", "value": "2027-03-16"}, True),
        ("hard", {"op": ">=", "value": "09:30"}, True),
        ("hard", {"op": "<", "value": True}, False),
        ("hard", {"op": "==", "value": False}, True),
        ("hard", {"op": "==", "value": None}, False),
        ("hard", {"op": "not_in", "value": "x"}, False),
        ("utility", {"prefer": False}, True),
        ("utility", {"scores": {"x": 1}}, True),
        ("utility", {"scores": {"x": 2}}, False),
        ("utility", {"prefer": 1, "lo": 0}, False),
        ("utility", {"prefer": 1, "scores": {"x": 1}}, False),
        ("utility", {}, False),
    ],
)
def test_the_schema_agrees_with_the_parser_on_sheets(part, item, valid):
    sheet = {"owner": "Ana", part: [{"attr": "a", **item}]}
    assert Draft202012Validator(sheet_schema()).is_valid(sheet) is valid
    assert parses(parse_sheet, sheet) is valid
