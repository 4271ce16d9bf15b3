"""Why a sheet judges each option as it does. All of this is as private as the sheet.

It asks the same red lines and terms that `Sheet.assess` asks, and builds an option's explanation
only when that option is looked up.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.red_lines import RedLine
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.terms import Term
from parley.protocol.choice.values import Json, fold, nearest

T = TypeVar("T")

# An unreadable cell is missing, null, blank or not comparable. It strikes the option too.
State = Literal["holds", "crossed", "unreadable"]
_STATES: dict[bool | None, State] = {True: "holds", False: "crossed", None: "unreadable"}


class RedLineOutcome(Struct, frozen=True):
    red_line: str  # such as "cost <= 700"
    attr: str
    value: Json  # the option's, as written; None when it has none
    state: State


class TermOutcome(Struct, frozen=True):
    term: str  # such as "lower cost, from 0 to 1000"
    attr: str
    value: Json
    gives: float | None  # in [0, 1]; None for an unreadable cell, which counts as 0
    weight: float
    contribution: float  # its part of the score: gives x weight / the total weight


class OptionExplanation(Struct, frozen=True):
    index: int
    option: Option
    acceptable: bool
    score: float  # the sum of the contributions, or 0.5 when no term has weight
    red_lines: list[RedLineOutcome]
    terms: list[TermOutcome]

    @property
    def struck_by(self) -> list[RedLineOutcome]:
        return [outcome for outcome in self.red_lines if outcome.state != "holds"]


class RedLineCount(Struct, frozen=True):
    """How many options one red line strikes, whatever the others do."""

    red_line: str
    crossed: int
    unreadable: int


class AbsentAttribute(Struct, frozen=True):
    attr: str
    nearest: str | None  # an attribute of the options that it may be a misspelling of


class Explanation:
    """What a sheet makes of the options. Index or iterate it for each `OptionExplanation`."""

    def __init__(self, sheet: Sheet, options: Options) -> None:
        self.sheet = sheet
        self.options = options
        self.assessment = sheet.assess(options)
        self._answers = [(line, line.judge(options.column(line.name))) for line in sheet.hard]
        self._rates = [(term, term.rate(options.column(term.name))) for term in sheet.utility]

    @property
    def absent_attributes(self) -> list[AbsentAttribute]:
        """The attributes that the sheet names and no option has."""
        parts: list[RedLine | Term] = [*self.sheet.hard, *self.sheet.utility]
        known = self.options.attributes
        absent = {part.name: part.attr for part in parts if part.name not in known}
        return [AbsentAttribute(attr, nearest(attr, known)) for attr in absent.values()]

    @property
    def red_line_counts(self) -> list[RedLineCount]:
        return [
            RedLineCount(
                line.describe(),
                crossed=answers.count(False) * len(self) // len(answers),
                unreadable=answers.count(None) * len(self) // len(answers),
            )
            for line, answers in self._answers
        ]

    def __len__(self) -> int:
        return len(self.options)

    def __iter__(self) -> Iterator[OptionExplanation]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> OptionExplanation:
        index = range(len(self))[index]
        option = self.options[index]
        values = {fold(key): value for key, value in option.items()}

        def here(name: str, results: Sequence[T]) -> T:
            return results[index // self.options.column(name).run % len(results)]

        red_lines = [
            RedLineOutcome(
                line.describe(), line.attr, values.get(line.name), _STATES[here(line.name, answers)]
            )
            for line, answers in self._answers
        ]
        terms = [
            self._outcome(term, values.get(term.name), here(term.name, rates))
            for term, rates in self._rates
        ]
        acceptable, score = self.assessment.acceptable[index], self.assessment.scores[index]
        return OptionExplanation(index, option, acceptable, score, red_lines, terms)

    def _outcome(self, term: Term, value: Json, gives: float | None) -> TermOutcome:
        part = gives * term.weight / self.sheet.total_weight if gives and term.weight else 0.0
        return TermOutcome(term.describe(), term.attr, value, gives, term.weight, part)
