"""What leaves an owner: one whole number for each option, and only what the rule needs.

A red line is sent without a score or a reason. Under `relative` and `ranked`, scores are rescaled
first, so that the owner's own scale is not sent either.
"""

import struct
from collections.abc import Sequence
from itertools import compress
from math import gcd

from parley.protocol.choice.rules import SCALE, Rule, mid_ranks, parse_rule, stretch
from parley.protocol.choice.sheets import Assessment

RED_LINE = -1

_MAX_EXACT_STEPS = SCALE // 1000


def mask(assessment: Assessment, rule: Rule) -> Sequence[int]:
    acceptable, scale = assessment.acceptable, float(SCALE)
    values = [round(score * scale) for score in compress(assessment.scores, acceptable)]
    if parse_rule(rule) == "relative" and values:
        values = stretch(values, _exact_top(values))
    elif rule == "ranked" and values:
        values = stretch(mid_ranks(values), SCALE)
    if len(values) == len(acceptable):
        return values
    accepted = iter(values)
    return [next(accepted) if ok else RED_LINE for ok in acceptable]


def _exact_top(values: Sequence[int]) -> int:
    """SCALE, or up to 0.1% less if that lets the values stretch without rounding.

    The rule stretches them again, and rounding twice would break ties. The result depends only
    on the stretched values, so it tells nothing of the owner's scale.
    """
    least = min(values)
    span = max(values) - least
    steps = span // gcd(*[value - least for value in values]) if span else 1
    return SCALE - SCALE % steps if steps <= _MAX_EXACT_STEPS else SCALE


def pack(verdicts: Sequence[int]) -> bytes:
    """Write four bytes for each verdict, so that the size reveals none of them."""
    return struct.pack(f"<{len(verdicts)}i", *verdicts)


def unpack(data: bytes, count: int) -> Sequence[int]:
    if len(data) != 4 * count:
        raise ValueError(f"{count:,} verdicts take {4 * count:,} bytes, got {len(data):,}")
    verdicts = struct.unpack(f"<{count}i", data)
    if verdicts and not (min(verdicts) >= RED_LINE and max(verdicts) <= SCALE):
        raise ValueError("a verdict is out of range")
    return verdicts
