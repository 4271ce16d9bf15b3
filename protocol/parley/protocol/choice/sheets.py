"""One owner's private sheet, written as data: red lines, soft terms, and what they share.

Loading raises every error that a sheet can have; assessing raises none. A cell that cannot be
read costs only its own option, and gives a warning that is for the owner alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, tzinfo
from decimal import Decimal
from functools import cached_property, reduce
from math import isfinite
from operator import add, and_
from typing import NamedTuple

from msgspec import Struct

from parley.protocol.choice.amounts import as_decimal, parse_definitions
from parley.protocol.choice.budgets import Budget, parse_budget
from parley.protocol.choice.cautions import about_condition
from parley.protocol.choice.comparisons import ORDERINGS
from parley.protocol.choice.conditions import Condition, comparisons_in, judge, parse_condition
from parley.protocol.choice.conflicts import find_conflict
from parley.protocol.choice.fields import read_fields, read_number, read_owner, read_zone
from parley.protocol.choice.labels import listing
from parley.protocol.choice.options import Option, Options, Series
from parley.protocol.choice.rules import SCALE
from parley.protocol.choice.scope import Calendar, Calendars, Reading, Scope
from parley.protocol.choice.terms import ConditionTerm, Term, parse_term
from parley.protocol.choice.values import Json, clean_json, clean_list, fold
from parley.protocol.errors import InputError, LimitError, SheetError

NEUTRAL_SCORE = 0.5

_SETTINGS = ("zone", "define", "walk_away", "budget")


class Assessment(Struct, frozen=True):
    """What one sheet makes of each option. It is as private as the sheet."""

    acceptable: Sequence[bool]
    scores: Sequence[float]
    warnings: Sequence[str] = ()
    unjudged: Sequence[str] = ()  # the red lines that could be judged on no option at all

    def best_first(self) -> list[int]:
        """The options' indexes, with the struck ones last."""
        ok, scores = self.acceptable, self.scores
        return sorted(range(len(ok)), key=lambda index: -scores[index] if ok[index] else 1)


class Threshold(NamedTuple):
    """A number at which a comparison in a red line changes its answer, be it a cap or a floor."""

    name: str  # of the attribute or definition, folded
    limit: float
    limit_is_below: bool  # whether the limit itself counts with the values below it

    def is_above(self, value: float) -> bool:
        return value <= self.limit if self.limit_is_below else value < self.limit


class Sheet:
    """One owner's red lines (`hard`) and weighted terms (`utility`). Made by `parse_sheet`."""

    def __init__(
        self,
        owner: str,
        hard: Sequence[Condition],
        utility: Sequence[Term],
        scope: Scope,
        walk_away: float,
        budget: Budget | None,
        settings: dict[str, Json],
    ) -> None:
        self.owner = owner
        self.hard = tuple(hard)
        # A budget's limit caps one option anywhere. Only a daemon also knows what was spent.
        self.red_lines = (*hard, *([_cap(budget, scope)] if budget else []))
        self.utility = tuple(utility)
        self.scope = scope
        self.zone: tzinfo = scope.zone or UTC
        self.walk_away = walk_away
        self.budget = budget
        self.settings = settings  # zone, define, walk_away and budget, as they were written
        # Not `sum`, whose rounding changed in Python 3.12.
        self.total_weight: float = reduce(add, (term.weight for term in utility), 0.0)

    @cached_property
    def warnings(self) -> list[str]:
        """What is wrong whatever the options are. Every assessment repeats it."""
        never = "this sheet can accept no option"
        if conflict := find_conflict(self.red_lines):
            return [f"{never}: its red lines can never all hold, because of {listing(conflict)}"]
        if not self.total_weight and self.walk_away > NEUTRAL_SCORE:
            return [f"{never}: with no weighted term every score is 0.5, which is below walk_away"]
        return []

    @property
    def walk_away_line(self) -> str:
        return f"score >= {self.walk_away} (walk_away)"

    @property
    def calendars(self) -> dict[str, Calendar]:
        """The calendars that the sheet names."""
        conditions = [*self.hard, *(t.when for t in self.utility if isinstance(t, ConditionTerm))]
        found = (each for condition in conditions for each in comparisons_in(condition))
        return {str(each.value): each.calendar for each in found if each.calendar}

    def assess(self, options: Options) -> Assessment:
        return self.assess_reading(Reading(self.scope, options))

    async def assess_async(self, options: Options) -> Assessment:
        return self.assess(options)

    def assess_reading(self, reading: Reading) -> Assessment:
        options, warnings = reading.options, list(self.warnings)
        unjudged: list[str] = []
        unrated: list[Term] = []
        acceptable = options.combine(and_, True, self._answers(reading, warnings, unjudged))
        if total := self.total_weight:
            sums = options.combine(add, 0.0, self._gains(reading, warnings, unrated))
            scores = [gain / total for gain in sums]
        else:
            scores = [NEUTRAL_SCORE] * len(options)
        if self.walk_away:
            enough = self.are_enough(scores)
            acceptable = list(map(and_, acceptable, enough))
            if unrated and not any(enough):
                unjudged.append(self.walk_away_line)
        return Assessment(
            acceptable, scores, list(dict.fromkeys(reading.faults + warnings)), unjudged
        )

    def are_enough(self, scores: Sequence[float]) -> list[bool]:
        """Whether each reaches `walk_away`. Float noise below a verdict's step does not count."""
        least = self.walk_away - 0.5 / SCALE
        return [score >= least for score in scores]

    def amounts(self, attr: str, options: Options) -> list[Decimal | None]:
        """Each option's exact number for an attribute or defined name; None where it has none."""
        values, run = Reading(self.scope, options).amounts(attr)
        return options.each(Series([None if v is None else as_decimal(v) for v in values], run))

    def crossed(self, option: Option) -> list[str]:
        """Describe each red line that `option` crosses."""
        reading = Reading(self.scope, Options.parse([option]))
        crossed = [
            line.describe() for line in self.red_lines if not judge(line, reading).answers.at(0)
        ]
        if self.walk_away and not self.are_enough(self.assess_reading(reading).scores)[0]:
            crossed.append(self.walk_away_line)
        return crossed

    def thresholds(self) -> list[Threshold]:
        found = (
            Threshold(fold(each.attr), float(each.value), each.op in ("<=", ">"))
            for line in self.red_lines
            for each in comparisons_in(line)
            if each.op in ORDERINGS and isinstance(each.value, int | float)
        )
        return list(dict.fromkeys(found))

    def __repr__(self) -> str:
        return f"<sheet of {self.owner!r}>"  # only the name, since a repr can reach a log

    def _answers(
        self, reading: Reading, warnings: list[str], unjudged: list[str]
    ) -> Iterator[Series[bool]]:
        for line in self.red_lines:
            judgement = judge(line, reading)
            answers, run = judgement.answers
            warnings += about_condition(judgement, reading, is_red_line=True)
            if True not in answers and False not in answers:
                unjudged.append(line.describe())
            yield Series([answer is True for answer in answers], run)

    def _gains(
        self, reading: Reading, warnings: list[str], unrated: list[Term]
    ) -> Iterator[Series[float]]:
        for term in self.utility:
            (rates, run), weight = term.rate(reading, warnings), float(term.weight)
            if weight and all(rate is None for rate in rates):
                unrated.append(term)
            yield Series([weight * rate if rate else 0.0 for rate in rates], run)


def parse_sheet(
    document: object, place: str = "sheet", calendars: Calendars | None = None
) -> Sheet:
    """Read one party. Raises `SheetError`, or `LimitError`, naming a place under `place`.

    `calendars` finds the calendars that `free_in` names. Without it, a sheet can name none.
    """
    try:
        fields = read_fields(
            document, place, ("owner",), ("hard", "utility", *_SETTINGS, "$schema")
        )
        sheet = _build(fields, place, calendars)
    except (SheetError, LimitError):
        raise
    except InputError as error:
        raise SheetError(str(error)) from None
    if not isfinite(sheet.total_weight):
        raise SheetError(f"{place}.utility: the weights are too large to add up")
    return sheet


def _build(fields: Mapping[str, object], place: str, calendars: Calendars | None) -> Sheet:
    given = {key: fields[key] for key in _SETTINGS if fields.get(key) is not None}
    scope = Scope(
        read_zone(given["zone"], f"{place}.zone") if "zone" in given else None,
        parse_definitions(given.get("define", {}), f"{place}.define"),
        calendars,
    )
    walk_away = read_number(given.get("walk_away", 0), f"{place}.walk_away")
    if not 0 <= walk_away <= 1:
        raise SheetError(f"{place}.walk_away: a score is between 0 and 1, got {walk_away}")
    return Sheet(
        read_owner(fields["owner"], f"{place}.owner"),
        [parse_condition(*item, scope) for item in _items(fields.get("hard"), f"{place}.hard")],
        [parse_term(*item, scope) for item in _items(fields.get("utility"), f"{place}.utility")],
        scope,
        walk_away,
        parse_budget(given["budget"], f"{place}.budget") if "budget" in given else None,
        {key: clean_json(value, f"{place}.{key}") for key, value in given.items()},
    )


def _cap(budget: Budget, scope: Scope) -> Condition:
    limit = int(budget.limit) if int(budget.limit) == budget.limit else float(budget.limit)
    return parse_condition({"attr": budget.attr, "op": "<=", "value": limit}, "budget", scope)


def _items(value: object, place: str) -> list[tuple[object, str]]:
    items = [] if value is None else clean_list(value, place)  # YAML's empty `hard:` is null
    return [(item, f"{place}[{index}]") for index, item in enumerate(items)]
