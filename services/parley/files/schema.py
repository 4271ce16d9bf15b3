"""JSON Schemas (draft 2020-12) for specs and sheets, for editors and for tool descriptions.

They hold no `$ref`, so that they can be embedded in another schema. The parser has the last
word: a schema cannot see a repeated owner, a `lo` above its `hi`, or the size of a grid.
"""

from typing import TypeAlias

from parley.protocol.choice.red_lines import OPS
from parley.protocol.choice.rules import RULES
from parley.protocol.choice.values import Json
from parley.protocol.limits import (
    MAX_LIST_VALUES,
    MAX_NAME_LENGTH,
    MAX_OPTIONS,
    MAX_OWNERS,
    MAX_TITLE_LENGTH,
)

Schema: TypeAlias = dict[str, Json]

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def spec_schema() -> Schema:
    """A whole decision. The options are not required, since another file may give them."""
    return {
        "type": "object",
        "description": "One decision: its options (or a grid) and every party's sheet.",
        "properties": {
            "title": {"type": ["string", "null"], "maxLength": MAX_TITLE_LENGTH},
            "options": options_schema(),
            "grid": grid_schema(),
            "parties": {
                "type": "array",
                "description": "One sheet for each owner.",
                "items": sheet_schema(),
                "minItems": 1,
                "maxItems": MAX_OWNERS,
            },
        },
        "required": ["parties"],
        "not": {"required": ["options", "grid"]},
    }


def sheet_schema(*, owner_required: bool = True) -> Schema:
    """One party. A sheet in a file of its own may leave out `owner`."""
    return {
        "type": "object",
        "description": "One owner's red lines and preferences.",
        "properties": {
            "owner": _name("The owner's name.") | {"maxLength": MAX_NAME_LENGTH},
            "hard": _list_of(_red_line(), "Red lines. An option that crosses one cannot win."),
            "utility": _list_of(_term(), "Soft terms. The score is their weighted average."),
            "$schema": {"type": "string"},
        },
        "required": ["owner"] if owner_required else [],
        "additionalProperties": False,
    }


def options_schema() -> Schema:
    return {
        "type": "array",
        "description": 'The options, each an object of attributes: {"name": "hall", "cost": 900}.',
        "items": {"type": "object"},
        "minItems": 1,
        "maxItems": MAX_OPTIONS,
    }


def grid_schema() -> Schema:
    return {
        "type": "object",
        "description": "In place of options: every combination of the values listed for each"
        f" attribute, up to {MAX_OPTIONS:,}.",
        "additionalProperties": _any_list() | {"minItems": 1},
        "minProperties": 1,
    }


def rule_schema() -> Schema:
    return {"type": "string", "description": "How the winner is picked.", "enum": list(RULES)}


def _red_line() -> Schema:
    memberships: list[Json] = [op for op in OPS if op.endswith("in")]
    orderings: list[Json] = [op for op in OPS if op.startswith(("<", ">"))]
    return {
        "type": "object",
        "description": "An option must satisfy `attr op value`. A missing or blank value fails.",
        "properties": {
            "attr": _name("An attribute of the options."),
            "op": {"type": "string", "enum": list(OPS)},
            "value": _value(
                "A list for in and not_in; a number or an ISO date or time for <, <=, > and >=."
            ),
        },
        "required": ["attr", "op", "value"],
        "additionalProperties": False,
        "allOf": [
            _value_under(memberships, _any_list()),
            _value_under(orderings, _bound()),
        ],
    }


def _term() -> Schema:
    return {
        "type": "object",
        "description": "Give prefer, or scores, or direction with lo and hi.",
        "properties": {
            "attr": _name("An attribute of the options."),
            "weight": {"type": "number", "minimum": 0, "default": 1},
            "prefer": _value("Gives 1 when the attribute equals this, or is a list that has it."),
            "direction": {"type": "string", "enum": ["higher", "lower"]},
            "lo": _bound() | {"description": "The low end: a number, or an ISO date or time."},
            "hi": _bound() | {"description": "The high end, above lo."},
            "scores": {
                "type": "object",
                "description": "A score for each value of the attribute. Other values give 0.",
                "additionalProperties": {"type": "number", "minimum": 0, "maximum": 1},
                "minProperties": 1,
                "maxProperties": MAX_LIST_VALUES,
            },
        },
        "required": ["attr"],
        "additionalProperties": False,
        "oneOf": [{"required": ["prefer"]}, {"required": ["direction"]}, {"required": ["scores"]}],
        "dependentRequired": {"direction": ["lo", "hi"], "lo": ["direction"], "hi": ["direction"]},
    }


def _name(description: str) -> Schema:
    return {"type": "string", "description": description, "pattern": r"\S"}


def _value(description: str) -> Schema:
    types: Json = ["string", "number", "boolean", "array", "object"]
    return {"type": types, "items": {}, "description": description}


def _any_list() -> Schema:
    # Some MCP hosts refuse every tool if one array has no `items`, even though `{}` says nothing.
    return {"type": "array", "items": {}, "maxItems": MAX_LIST_VALUES}


def _bound() -> Schema:
    # How an ISO date or time begins. A pattern says nothing about a number.
    return {"type": ["number", "string"], "pattern": r"^\s*(\d{4}-\d\d-\d\d|\d\d:\d\d)"}


def _list_of(item: Schema, description: str) -> Schema:
    return {
        "type": ["array", "null"],
        "description": description,
        "items": item,
        "maxItems": MAX_LIST_VALUES,
    }


def _value_under(ops: list[Json], value: Schema) -> Schema:
    return {"if": {"properties": {"op": {"enum": ops}}}, "then": {"properties": {"value": value}}}
