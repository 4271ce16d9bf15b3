"""Text such as "1.10.0", put in order part by part. A pre-release comes before its release."""

import re

from parley.protocol.choice.cells import Cell

Version = tuple[tuple[int, ...], int, int]

_STAGES = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "pre": 3, "rc": 3, None: 4}
_VERSION = re.compile(
    r"v?(\d{1,18}(?:\.\d{1,18}){0,7})"
    r"(?:[-.]?(dev|alpha|beta|pre|rc|[ab](?=\d))[-.]?(\d{0,9}))?(?:\+[0-9a-z.-]+)?",
    re.ASCII,
)
# These are far more often a date, a number with thousands, or a price.
_LOOKALIKE = re.compile(
    r"[0-3]?\d\.[01]?\d\.(?:19|20)\d\d|[1-9]\d{0,2}(?:\.\d{3})+|\d+\.00", re.ASCII
)


def read_version(cell: Cell) -> Version | None:
    if not isinstance(cell, str) or _LOOKALIKE.fullmatch(cell):
        return None
    if (match := _VERSION.fullmatch(cell)) is None:
        return None
    parts = [int(part) for part in match[1].split(".")]
    while parts and not parts[-1]:  # 1.2 is 1.2.0
        parts.pop()
    return tuple(parts), _STAGES[match[2]], int(match[3] or 0)
