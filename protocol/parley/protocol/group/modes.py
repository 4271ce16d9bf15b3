"""Who reads what in each ballot mode, and what it allows. Other code asks a roster's `mode`, never
its name. How ballots are cast, counted and checked is in `decision.methods`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from parley.protocol.choice.rules import RULES, Rule
from parley.protocol.errors import InputError

ModeName = Literal["sealed", "open", "blind"]


class BallotMode(NamedTuple):
    name: ModeName
    participants_read: bool  # whether the owners and the proposer see every verdict
    circuit: str | None = None  # the version of the garbled circuits that ballots are shares of
    rules: Sequence[str] = RULES
    default_rule: Rule = "relative"

    @property
    def operators_read(self) -> bool:
        """Whether the coordinator and the auditors see the options and every verdict."""
        return self.circuit is None

    @property
    def relies_on_auditors(self) -> bool:
        """Whether participants need an auditor's word that the rule gives the outcome."""
        return self.operators_read and not self.participants_read

    def readers(self, auditors: Sequence[str], participants: Sequence[str]) -> tuple[str, ...]:
        readers = [*auditors] if self.operators_read else []
        return tuple(sorted({*readers, *(participants if self.participants_read else ())}))

    def require_rule(self, rule: Rule) -> None:
        if rule not in self.rules:
            raise InputError(
                f"a {self.name} group cannot use the {rule} rule; choose"
                f" {' or '.join(self.rules)}, or a sealed group"
            )


MODES: dict[ModeName, BallotMode] = {
    "sealed": BallotMode("sealed", participants_read=False),
    "open": BallotMode("open", participants_read=True),
    "blind": BallotMode(
        "blind",
        participants_read=False,
        circuit="half-gates/1",
        rules=("egalitarian", "ranked"),
        default_rule="ranked",
    ),
}
