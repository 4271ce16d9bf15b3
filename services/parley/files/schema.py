"""JSON Schemas (draft 2020-12) for specs and sheets, for editors and for tool descriptions.

Conditions nest by a `$ref`, which `embedded` removes for use inside another schema. The parser has
the last word: a schema cannot see a repeated owner, a `lo` above its `hi`, or the size of a grid.
"""

from collections.abc import Iterable
from typing import TypeAlias

from parley.protocol.choice.budgets import PERIODS
from parley.protocol.choice.comparisons import KEYS, MEMBERSHIPS, OPS, ORDERINGS, SPAN_OPS
from parley.protocol.choice.rules import RULES
from parley.protocol.choice.values import Json
from parley.protocol.limits import (
    MAX_CONDITION_DEPTH,
    MAX_DEFINITIONS,
    MAX_LIST_VALUES,
    MAX_NAME_LENGTH,
    MAX_OPTIONS,
    MAX_OWNERS,
    MAX_TITLE_LENGTH,
)

Schema: TypeAlias = dict[str, Json]

DIALECT = "https://json-schema.org/draft/2020-12/schema"

_CONDITION: Schema = {"$ref": "#/$defs/condition"}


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
                "items": _sheet(owner_required=True),
                "minItems": 1,
                "maxItems": MAX_OWNERS,
            },
        },
        "required": ["parties"],
        "not": {"required": ["options", "grid"]},
        "$defs": {"condition": _condition()},
    }


def sheet_schema(*, owner_required: bool = True) -> Schema:
    """One party. A sheet in a file of its own may leave out `owner`."""
    return _sheet(owner_required) | {"$defs": {"condition": _condition()}}


def embedded(schema: Schema) -> Schema:
    """Without `$ref`, which some hosts refuse. Only red lines spell out a condition's shape."""
    return {key: _embedded(key, value) for key, value in schema.items() if key != "$defs"}


def _embedded(key: str, value: Json) -> Json:
    if value == _CONDITION:
        return {"type": "object", "description": "A condition, in any form that a red line takes."}
    if not isinstance(value, dict):
        return value
    return embedded(value | {"items": _condition()} if key == "hard" else value)


def _sheet(owner_required: bool) -> Schema:
    return {
        "type": "object",
        "description": "One owner's red lines and preferences.",
        "properties": {
            "owner": _name("The owner's name.") | {"maxLength": MAX_NAME_LENGTH},
            "hard": _list_of(_CONDITION, "Red lines. An option that crosses one cannot win."),
            "utility": _list_of(_term(), "Soft terms. The score is their weighted average."),
            "zone": _name("The owner's IANA time zone, such as Europe/Oslo."),
            "define": {
                "type": "object",
                "description": 'Numbers computed from attributes, for use as an attr: {"total":'
                ' "price * qty"}. A formula takes + - * /, min, max, abs and brackets.',
                "additionalProperties": {"type": ["string", "number"]},
                "maxProperties": MAX_DEFINITIONS,
            },
            "walk_away": _score() | {"description": "An option that scores less is a red line."},
            "budget": _budget(),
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
        "additionalProperties": {"anyOf": [_any_list() | {"minItems": 1}, _range()]},
        "minProperties": 1,
    }


def rule_schema() -> Schema:
    return {"type": "string", "description": "How the winner is picked.", "enum": list(RULES)}


def _range() -> Schema:
    return {
        "type": "object",
        "description": "Numbers, or ISO dates or times, from one up to another in even steps.",
        "properties": {
            "from": _bound(),
            "to": _bound(),
            "step": {
                "type": ["number", "string"],
                "description": "A number, or a length such as 30m, 2h, 1d, 1w or 1 month.",
            },
        },
        "required": ["from", "to"],
        "additionalProperties": False,
    }


def _budget() -> Schema:
    return {
        "type": "object",
        "description": "The most to agree to in a period. Only an owner's daemon applies it.",
        "properties": {
            "attr": _name("An attribute or a defined name."),
            "limit": {"type": "number", "minimum": 0},
            "per": {"type": "string", "enum": list(PERIODS)},
        },
        "required": ["attr", "limit", "per"],
        "additionalProperties": False,
    }


def _condition() -> Schema:
    parts: Schema = {
        "type": "array",
        "items": _CONDITION,
        "minItems": 1,
        "maxItems": MAX_LIST_VALUES,
    }
    return {
        "type": "object",
        "description": "Either `attr op value`, or one of any, all, not, and if with then, up to"
        f" {MAX_CONDITION_DEPTH} deep. A missing or blank value is unknown,"
        " which fails even under not.",
        "properties": {
            "attr": _name("An attribute of the options, or a defined name."),
            "op": {"type": "string", "enum": list(OPS)},
            "value": _value(
                "A list for in and not_in; a number, ISO date or time, or version for <, <=, > and"
                ' >=; one item for has; windows such as ["Mon-Fri 09:00-17:00"] for within; the'
                " name of an .ics file for free_in; none for blank."
            ),
            "until": _name("For within and free_in: the attribute at which the span ends."),
            "any": parts,
            "all": parts,
            "not": _CONDITION,
            "if": _CONDITION,
            "then": _CONDITION,
        },
        "additionalProperties": False,
        "oneOf": [
            {"required": ["attr", "op"], "propertyNames": {"enum": list(KEYS)}},
            {"required": ["any"], "maxProperties": 1},
            {"required": ["all"], "maxProperties": 1},
            {"required": ["not"], "maxProperties": 1},
            {"required": ["if", "then"], "maxProperties": 2},
        ],
        "allOf": [
            _under([op for op in OPS if op != "blank"], {"required": ["value"]}),
            _under(["blank"], {"not": {"required": ["value"]}}),
            _under([op for op in OPS if op not in SPAN_OPS], {"not": {"required": ["until"]}}),
            _value_under(MEMBERSHIPS, _any_list()),
            _value_under(ORDERINGS, _bound(r"[vV]\d|\d+\.\d|")),
            _value_under(["has"], {"type": ["string", "number", "boolean", "object"]}),
            _value_under(["within"], {"type": ["string", "array"], "items": {"type": "string"}}),
            _value_under(["free_in"], {"type": "string"}),
        ],
    }


def _term() -> Schema:
    return {
        "type": "object",
        "description": "Give attr with prefer, scores, or direction with lo and hi. Or give when,"
        " a condition that gives 1 if it holds.",
        "properties": {
            "attr": _name("An attribute of the options, or a defined name."),
            "when": _CONDITION,
            "weight": {"type": "number", "minimum": 0, "default": 1},
            "prefer": _value("Gives 1 when the attribute equals this, or is a list that has it."),
            "direction": {"type": "string", "enum": ["higher", "lower"]},
            "lo": _bound() | {"description": "The low end: a number, or an ISO date or time."},
            "hi": _bound() | {"description": "The high end, above lo."},
            "scores": {
                "type": "object",
                "description": "A score for each value of the attribute. Other values give 0.",
                "additionalProperties": _score(),
                "minProperties": 1,
                "maxProperties": MAX_LIST_VALUES,
            },
        },
        "additionalProperties": False,
        "oneOf": [
            {"required": ["attr", "prefer"]},
            {"required": ["attr", "direction"]},
            {"required": ["attr", "scores"]},
            {"required": ["when"]},
        ],
        "not": {"required": ["attr", "when"]},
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


def _score() -> Schema:
    return {"type": "number", "minimum": 0, "maximum": 1}


def _bound(also: str = "") -> Schema:
    # How an ISO date or time begins. A pattern says nothing about a number.
    return {"type": ["number", "string"], "pattern": rf"^\s*({also}\d{{4}}-\d\d-\d\d|\d\d:\d\d)"}


def _list_of(item: Schema, description: str) -> Schema:
    return {
        "type": ["array", "null"],
        "description": description,
        "items": item,
        "maxItems": MAX_LIST_VALUES,
    }


def _under(ops: Iterable[str], then: Schema) -> Schema:
    return {"if": {"properties": {"op": {"enum": list(ops)}}, "required": ["op"]}, "then": then}


def _value_under(ops: Iterable[str], value: Schema) -> Schema:
    return _under(ops, {"properties": {"value": value}})
