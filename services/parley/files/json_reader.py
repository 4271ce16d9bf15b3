"""Strict JSON: no repeated key in any object, and only finite numbers.

The standard parser does the reading. It cannot say where its hooks refused, so after a refusal
a second pass over the tokens finds the line.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable

from parley.files.limits import MAX_NESTING, MAX_VALUES, TOO_DEEP
from parley.files.text import quote
from parley.protocol.errors import InputError, LimitError

VALUE_MARKS = ",[{"  # counting these bounds the values in a text before it is parsed

_TOKEN = (
    r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|[\[\]{}]'
    r"|NaN|-?Infinity|-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
)
_HINTS = {
    "/": "JSON has no comments",
    "#": "JSON has no comments",
    "\xa0": "this is a non-breaking space; type a plain one",
    "]": "remove the comma before it",
    "}": "remove the comma before it",
} | dict.fromkeys("'\u2018\u201c\u201d\u201e", 'text goes in straight double quotes (")')


def parse_json(
    text: str,
    place: str,
    max_values: int = MAX_VALUES,
    convert: Callable[[dict[str, object]], object] | None = None,
) -> object:
    """Parse `text`. Errors start with `place`, and are always an `InputError`.

    Each object is replaced, as soon as it is read, by what `convert` makes of it.
    """
    if len(text) > max_values and sum(map(text.count, VALUE_MARKS)) > max_values:
        raise LimitError(f"{place}: past the limit of {max_values:,} values")
    hook = (lambda pairs: convert(unique_keys(pairs))) if convert else unique_keys
    try:
        return json.loads(text, object_pairs_hook=hook, parse_float=_finite, parse_constant=_finite)
    except json.JSONDecodeError as error:
        raise InputError(f"{place}, {_describe(error)}") from None
    except (ValueError, RecursionError):
        offset, cause = _first_fault(text)
        line = text.count("\n", 0, offset) + 1
        raise InputError(f"{place}, line {line}: {cause}") from None


def unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """An `object_pairs_hook` that refuses a repeated key, where the last would silently win."""
    found = dict(pairs)
    if len(found) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        raise InputError(repeated_key(next(key for key in found if counts[key] > 1)))
    return found


def repeated_key(key: str) -> str:
    return f"the key {quote(key)} is repeated; keep one"


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):
        raise ValueError(literal)
    return number


def _describe(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    hint = _HINTS.get(found) if found else "the text ends too soon"
    if found in ("]", "}") and not error.doc[: error.pos].rstrip().endswith(","):
        hint = None
    where = f"line {error.lineno}, column {error.colno}"
    return f"{where}: not valid JSON: {cause[0].lower()}{cause[1:]}" + (f"; {hint}" if hint else "")


def _first_fault(text: str) -> tuple[int, str]:
    open_keys: list[set[str]] = []
    for match in re.finditer(_TOKEN, text):
        token, string, is_key = match.group(0, 1, 2)
        if is_key:
            key = json.loads(string)
            if key in open_keys[-1]:
                return match.start(), repeated_key(key)
            open_keys[-1].add(key)
        elif token in "[{":
            open_keys.append(set())
            if len(open_keys) > MAX_NESTING:
                return match.start(), TOO_DEEP
        elif token in "]}":
            open_keys.pop()
        elif not string and not math.isfinite(float(token)):
            return match.start(), f"{quote(token)} is not a finite number that fits 64 bits"
    return 0, "nested too deeply"
