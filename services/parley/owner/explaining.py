"""Explanations with what only an owner's records know: its budget, and its functions' answers."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from msgspec.structs import replace

from parley.owner.ledger import Charge
from parley.owner.reasons import Reasons
from parley.protocol.choice.explain import (
    ClauseOutcome,
    Explanation,
    OptionExplanation,
    RedLineCount,
    RedLineOutcome,
    State,
)
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Sheet, parse_sheet


class _RedLine(NamedTuple):
    name: str
    answers: Sequence[bool | None]
    charge: Charge | None = None

    def outcome(self, index: int) -> RedLineOutcome:
        answer = self.answers[index]
        state: State = "unreadable" if answer is None else "holds" if answer else "crossed"
        if self.charge is None:
            return RedLineOutcome(self.name, "", None, state, [])
        amount = self.charge.amounts[index]
        value = None if amount is None else int(amount) if int(amount) == amount else float(amount)
        attr = self.charge.budget.attr
        clause = ClauseOutcome(self.name, answer, {attr: value}, None)
        return RedLineOutcome(self.name, attr, value, state, [clause])


class OwnerExplanation(Explanation):
    """A sheet's explanation, with further red lines whose answers are given."""

    _further: Sequence[_RedLine] = ()

    @classmethod
    def of_sheet(cls, sheet: Sheet, options: Options, charge: Charge | None) -> Self:
        lines = [_RedLine(charge.red_line(), charge.answers(), charge)] if charge else []
        return cls(sheet, options)._with(lines)

    @classmethod
    def of_functions(cls, owner: str, options: Options, reasons: Reasons) -> Self:
        explanation = cls(parse_sheet({"owner": owner}), options)
        explanation.assessment = reasons.assessment()
        return explanation._with([_RedLine(*line) for line in reasons.red_lines])

    def _with(self, lines: Sequence[_RedLine]) -> Self:
        columns = zip(self.assessment.acceptable, *(line.answers for line in lines), strict=True)
        self.assessment = replace(self.assessment, acceptable=list(map(all, columns)))
        self._further = lines
        return self

    @property
    def red_line_counts(self) -> list[RedLineCount]:
        return super().red_line_counts + [
            RedLineCount(line.name, line.answers.count(False), line.answers.count(None))
            for line in self._further
        ]

    def __getitem__(self, index: int) -> OptionExplanation:
        explained = super().__getitem__(index)
        further = [line.outcome(index) for line in self._further]
        return replace(explained, red_lines=explained.red_lines + further)
