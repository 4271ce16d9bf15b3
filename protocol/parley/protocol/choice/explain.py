"""Why a sheet judges each option as it does. All of this is as private as the sheet.

It asks the same red lines and terms that `Sheet.assess` asks, and builds an option's explanation
only when that option is looked up.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from parley.protocol.choice.comparisons import Comparison
from parley.protocol.choice.conditions import Judgement, judge
from parley.protocol.choice.logic import Answer
from parley.protocol.choice.options import Option, Options, Series
from parley.protocol.choice.scope import Reading
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.terms import Term
from parley.protocol.choice.values import Json, fold, nearest

# An unreadable cell is missing, null, blank or not comparable. It strikes the option too.
State = Literal["holds", "crossed", "unreadable"]
_STATES: dict[Answer, State] = {True: "holds", False: "crossed", None: "unreadable"}


class ClauseOutcome(Struct, frozen=True):
    """One comparison that gave a red line its answer."""

    clause: str
    holds: Answer  # under `not` and `if`, one that holds can be what strikes the option
    values: dict[str, Json]  # of the attributes that it reads, and those behind a defined name
    near: str | None  # the ban whose words the value has, without being that ban


class RedLineOutcome(Struct, frozen=True):
    red_line: str  # such as "cost <= 700"
    attr: str  # that of the first clause
    value: Json  # the option's, as written; None when it has none
    state: State
    clauses: list[ClauseOutcome]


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
        self._reading = reading = Reading(sheet.scope, options)
        self.assessment = sheet.assess_reading(reading)
        self._lines = [(line.describe(), judge(line, reading)) for line in sheet.red_lines]
        self._rates = [(term, term.rate(reading, []), term.describe()) for term in sheet.utility]
        self._enough = sheet.are_enough(self.assessment.scores) if sheet.walk_away else None

    @property
    def absent_attributes(self) -> list[AbsentAttribute]:
        """The attributes that the sheet names and no option has."""
        named = [a for _, line in self._lines for each, _ in line.leaves() for a in each.attrs]
        named += [attr for term in self.sheet.utility for attr in term.attrs]
        absent = {fold(name): name for attr in named for name in self._reading.absent(attr)}
        known = self.options.attributes
        return [AbsentAttribute(attr, nearest(attr, known)) for attr in absent.values()]

    @property
    def red_line_counts(self) -> list[RedLineCount]:
        lines = [(text, line.answers) for text, line in self._lines]
        if self._enough:
            lines.append((self.sheet.walk_away_line, Series(self._enough, 1)))
        return [
            RedLineCount(
                text,
                crossed=answers.count(False) * len(self) // len(answers),
                unreadable=answers.count(None) * len(self) // len(answers),
            )
            for text, (answers, _) in lines
        ]

    def __len__(self) -> int:
        return len(self.options)

    def __iter__(self) -> Iterator[OptionExplanation]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> OptionExplanation:
        index = range(len(self))[index]
        acceptable, score = self.assessment.acceptable[index], self.assessment.scores[index]
        red_lines = [self._red_line(text, line, index) for text, line in self._lines]
        if self._enough:
            text, enough = self.sheet.walk_away_line, self._enough[index]
            clause = ClauseOutcome(text, enough, {"score": round(score, 9)}, None)
            red_lines.append(RedLineOutcome(text, "score", score, _STATES[enough], [clause]))
        terms = [
            self._term(term, text, rates.at(index), index) for term, rates, text in self._rates
        ]
        return OptionExplanation(index, self.options[index], acceptable, score, red_lines, terms)

    def _red_line(self, text: str, line: Judgement, index: int) -> RedLineOutcome:
        clauses = [self._clause(each, answer, index) for each, answer in line.causes(index)]
        attr, value = next(iter(clauses[0].values.items()))
        return RedLineOutcome(text, attr, value, _STATES[line.answers.at(index)], clauses)

    def _clause(self, comparison: Comparison, answer: Answer, index: int) -> ClauseOutcome:
        reading = self._reading
        attrs = dict.fromkeys([*comparison.attrs, *reading.scope.sources(comparison.attr)])
        near = comparison.ban and comparison.ban.near(reading.cell(comparison.attr, index))
        values = {attr: reading.value(attr, index) for attr in attrs}
        return ClauseOutcome(comparison.describe(), answer, values, near[1] if near else None)

    def _term(self, term: Term, text: str, gives: float | None, index: int) -> TermOutcome:
        part = gives * term.weight / self.sheet.total_weight if gives and term.weight else 0.0
        attr = term.attrs[0]
        return TermOutcome(text, attr, self._reading.value(attr, index), gives, term.weight, part)
