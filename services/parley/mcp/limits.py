"""How much one call may ask: less than the command line, since a model reads the result.

These checks count the arguments as they came. What has the wrong shape is left to the parser.
"""

import json
from collections.abc import Iterable, Mapping

from parley.files.schema import Schema, embedded
from parley.mcp.messages import MAX_LINE_BYTES
from parley.protocol import limits as core
from parley.protocol.choice.options import Option
from parley.protocol.choice.ranges import expand_ranges
from parley.protocol.choice.values import Json
from parley.protocol.errors import LimitError
from parley.protocol.limits import require_within

MAX_OPTIONS = 500
MAX_PARTIES = 50
MAX_EVALUATIONS = 10_000
MAX_LIST_VALUES = 1_000
# The rest of the line is for the request around a receipt, with every owner's name.
MAX_RECEIPT_BYTES = MAX_LINE_BYTES - 256 * 1024

_VERDICT_BYTES = 144  # at its longest, without the owner's name
_ENTRY_BYTES = 32
_LOWERED = {
    core.MAX_OPTIONS: MAX_OPTIONS,
    core.MAX_OWNERS: MAX_PARTIES,
    core.MAX_LIST_VALUES: MAX_LIST_VALUES,
}


def require_small_spec(spec: object) -> None:
    if not isinstance(spec, Mapping):
        return
    options, parties = require_few_options(spec), _length(spec.get("parties"))
    require_within(parties, MAX_PARTIES, "parties")
    require_few_evaluations(options, parties)
    require_short_lists(spec.get("parties"), "parties")


def require_few_evaluations(options: int, parties: int) -> None:
    require_within(options * parties, MAX_EVALUATIONS, "evaluations (options x parties)")


def require_few_options(document: Mapping[str, object]) -> int:
    """Count the options or the grid of `document`, without making every combination."""
    grid = expand_ranges(document.get("grid"))
    if isinstance(grid, Mapping):
        count = 1
        for axis in grid.values():
            if (count := count * _length(axis)) > MAX_OPTIONS:
                raise LimitError(
                    f"grid: {count:,} options or more is past the limit of {MAX_OPTIONS:,}"
                )
    else:
        count = _length(document.get("options"))
        require_within(count, MAX_OPTIONS, "options")
    for key in ("options", "grid"):
        require_short_lists(document.get(key), key)
    return count


def require_short_lists(value: object, place: str) -> None:
    unseen = [value]
    while unseen:
        item = unseen.pop()
        if isinstance(item, list):
            require_within(len(item), MAX_LIST_VALUES, f"values in a list under {place}")
            unseen += item
        elif isinstance(item, dict):
            unseen += item.values()


def require_returnable(options: Iterable[Option], owners: Iterable[str]) -> None:
    """Refuse a transcript that would not fit on a line, with all but ASCII escaped."""
    verdicts = sum(len(json.dumps(owner)) + _VERDICT_BYTES for owner in owners)
    total = largest = 0
    for option in options:
        size = len(json.dumps(option))
        total, largest = total + size + verdicts + _ENTRY_BYTES, max(largest, size)
        if total + largest > MAX_RECEIPT_BYTES:  # the winner stands in it twice
            raise LimitError(
                f"the receipt would be past the limit of {MAX_RECEIPT_BYTES:,} bytes, too long to"
                " pass back for verifying; shorten the options or the owners' names"
            )


def lowered(schema: Schema) -> Schema:
    """One of the core's schemas as a tool's argument, with a call's limits in place of its own."""
    return {key: _lowered(key, value) for key, value in embedded(schema).items()}


def _lowered(key: str, value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _lowered(name, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_lowered(key, item) for item in value]
    if key == "maxItems" and isinstance(value, int):
        return _LOWERED[value]
    if key == "description" and isinstance(value, str):
        return value.replace(f"{core.MAX_OPTIONS:,}", f"{MAX_OPTIONS:,}")
    return value


def _length(value: object) -> int:
    return len(value) if isinstance(value, list) else 0
