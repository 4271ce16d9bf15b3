"""All that differs between ballot modes. Other code asks a roster's `mode`, never its name."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

ModeName = Literal["sealed", "open"]


class BallotMode(NamedTuple):
    name: ModeName
    participants_read: bool  # whether the owners and the proposer see every verdict

    @property
    def relies_on_auditors(self) -> bool:
        """Whether participants need an auditor's word that the rule gives the outcome."""
        return not self.participants_read

    def readers(self, auditors: Sequence[str], participants: Sequence[str]) -> tuple[str, ...]:
        return tuple(sorted({*auditors, *(participants if self.participants_read else ())}))


MODES: dict[ModeName, BallotMode] = {
    "sealed": BallotMode("sealed", participants_read=False),
    "open": BallotMode("open", participants_read=True),
}
