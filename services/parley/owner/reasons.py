"""What each of a sheet's Python functions said of each option.

They live only in the daemon, so it keeps their answers for `history` and `explain`.
"""

import zlib
from collections.abc import Sequence
from typing import Self

import msgspec
from msgspec import Struct

from parley.protocol.choice.sheets import Assessment
from parley.protocol.choice.values import show

SCHEMA = "CREATE TABLE reasons (id TEXT PRIMARY KEY, reasons BLOB NOT NULL)"


class Reasons(Struct, frozen=True):
    # Each red line's name and answers. None where it raised, or gave neither True nor False.
    red_lines: Sequence[tuple[str, Sequence[bool | None]]]
    scores: Sequence[float]
    warnings: Sequence[str]

    @property
    def has_failing_check(self) -> bool:
        """Whether a red line could be judged on no option, as when its database is down."""
        return any(answers.count(None) == len(answers) for _, answers in self.red_lines)

    def summary(self) -> list[str]:
        return [
            f"the red line {show(name)} strikes {struck:,} of {len(answers):,} options"
            for name, answers in self.red_lines
            if (struck := len(answers) - answers.count(True))
        ]

    def assessment(self) -> Assessment:
        """Before the red lines."""
        return Assessment([True] * len(self.scores), self.scores, self.warnings)

    def pack(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self), 1)

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        return msgspec.msgpack.decode(zlib.decompress(data), type=cls)
