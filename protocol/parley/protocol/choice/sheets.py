"""One owner's private sheet, written as data: `{owner, hard, utility}`.

Loading raises every error that a sheet can have; assessing raises none. A cell that cannot be
read costs only its own option, and gives a warning that is for the owner alone.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from decimal import Decimal
from functools import reduce
from math import isfinite
from operator import add, and_
from typing import NamedTuple

from msgspec import Struct

from parley.protocol.choice.amounts import as_decimal, parse_definitions
from parley.protocol.choice.budgets import Budget, parse_budget
from parley.protocol.choice.fields import read_fields, read_owner, read_zone
from parley.protocol.choice.options import Option, Options, Series
from parley.protocol.choice.red_lines import RedLine, parse_red_line
from parley.protocol.choice.scope import Reading, Scope
from parley.protocol.choice.terms import Term, parse_term
from parley.protocol.choice.values import Json, clean_json, clean_list, fold, show, suggestion
from parley.protocol.errors import InputError, LimitError, SheetError

NEUTRAL_SCORE = 0.5


class Assessment(Struct, frozen=True):
    """What one sheet makes of each option. It is as private as the sheet."""

    acceptable: Sequence[bool]
    scores: Sequence[float]
    warnings: Sequence[str] = ()
    unjudged: Sequence[str] = ()  # the red lines that could be judged on no option at all


class Threshold(NamedTuple):
    """A number at which a red line's answer changes, be it a cap or a floor."""

    name: str  # of the attribute, folded
    limit: float
    limit_is_below: bool  # whether the limit itself counts with the values below it

    def is_above(self, value: float) -> bool:
        return value <= self.limit if self.limit_is_below else value < self.limit


class Sheet:
    """One owner's red lines (`hard`) and weighted terms (`utility`). Made by `parse_sheet`."""

    def __init__(
        self,
        owner: str,
        hard: Sequence[RedLine],
        utility: Sequence[Term],
        scope: Scope,
        budget: Budget | None,
        settings: dict[str, Json],
    ) -> None:
        self.scope, self.budget, self.settings = scope, budget, settings
        self.zone: tzinfo = scope.zone or UTC
        self.owner = owner
        self.hard = tuple(hard)
        self.utility = tuple(utility)
        # Not `sum`, whose rounding changed in Python 3.12.
        self.total_weight: float = reduce(add, (term.weight for term in utility), 0.0)

    def assess(self, options: Options) -> Assessment:
        warnings: list[str] = []
        unjudged: list[str] = []
        acceptable = options.combine(and_, True, self._answers(options, warnings, unjudged))
        if total := self.total_weight:
            sums = options.combine(add, 0.0, self._gains(options, warnings))
            scores = [gain / total for gain in sums]
        else:
            scores = [NEUTRAL_SCORE] * len(options)
        return Assessment(acceptable, scores, warnings, unjudged)

    def amounts(self, attr: str, options: Options) -> list[Decimal | None]:
        """Each option's exact number for an attribute or defined name; None where it has none."""
        values, run = Reading(self.scope, options).amounts(attr)
        return options.each(Series([None if v is None else as_decimal(v) for v in values], run))

    async def assess_async(self, options: Options) -> Assessment:
        return self.assess(options)

    def crossed(self, option: Option) -> list[str]:
        """Describe each red line that `option` crosses."""
        alone = Options.parse([option])
        return [line.describe() for line in self.hard if not line.judge(alone.column(line.name))[0]]

    def thresholds(self) -> list[Threshold]:
        return [
            Threshold(line.name, float(line.value), line.op in ("<=", ">"))
            for line in self.hard
            if line.op in ("<", "<=", ">", ">=") and isinstance(line.value, int | float)
        ]

    def __repr__(self) -> str:
        return f"<sheet of {self.owner!r}>"  # only the name, since a repr can reach a log

    def _answers(
        self, options: Options, warnings: list[str], unjudged: list[str]
    ) -> Iterator[Series[bool]]:
        for line in self.hard:
            column = options.column(line.name)
            answers = line.judge(column)
            if None in answers:
                cause = _unread(line, answers, options)
                warnings.append(f"{cause}; its red line ({line.op}) counts that as crossed")
                if not {True, False} & set(answers):
                    unjudged.append(line.describe())
            yield Series([answer is True for answer in answers], column.run)

    def _gains(self, options: Options, warnings: list[str]) -> Iterator[Series[float]]:
        for term in self.utility:
            column, weight = options.column(term.name), float(term.weight)
            rates = term.rate(column)
            if None in rates:
                warnings.append(f"{_unread(term, rates, options)}; its term gives 0 there")
            if term.lists and 0.0 in rates and not any(map(term.lists, column.cells)):
                warnings.append(_unlisted(term, options, rates.index(0.0) * column.run))
            yield Series([weight * rate if rate else 0.0 for rate in rates], column.run)


def _unread(part: RedLine | Term, results: Sequence[object], options: Options) -> str:
    if part.name not in options.attributes:
        hint = suggestion(part.name, options.attributes)
        return f"no option has the attribute {show(part.attr)}{hint}"
    count = results.count(None) * len(options) // len(results)
    first = results.index(None) * options.column(part.name).run
    return (
        f"{show(part.attr)} is missing, blank or not comparable in {count:,} of"
        f" {len(options):,} options, first in options[{first}]"
    )


def _unlisted(term: Term, options: Options, index: int) -> str:
    value = next(value for key, value in options[index].items() if fold(key) == term.name)
    return (
        f"the scores for {show(term.attr)} list none of the options' values, such as"
        f" {show(value)}; its term gives 0 everywhere"
    )


def parse_sheet(document: object, place: str = "sheet") -> Sheet:
    """Read one party. Raises `SheetError`, or `LimitError`, naming a place under `place`."""
    try:
        fields = read_fields(
            document, place, ("owner",), ("hard", "utility", "$schema", "zone", "define", "budget")
        )
        given = {
            key: fields[key] for key in ("zone", "define", "budget") if fields.get(key) is not None
        }
        scope = Scope(
            read_zone(given["zone"], f"{place}.zone") if "zone" in given else None,
            parse_definitions(given.get("define", {}), f"{place}.define"),
        )
        sheet = Sheet(
            read_owner(fields["owner"], f"{place}.owner"),
            [parse_red_line(*item) for item in _items(fields.get("hard"), f"{place}.hard")],
            [parse_term(*item) for item in _items(fields.get("utility"), f"{place}.utility")],
            scope,
            parse_budget(given["budget"], f"{place}.budget") if "budget" in given else None,
            {key: clean_json(value, f"{place}.{key}") for key, value in given.items()},
        )
    except (SheetError, LimitError):
        raise
    except InputError as error:
        raise SheetError(str(error)) from None
    if not isfinite(sheet.total_weight):
        raise SheetError(f"{place}.utility: the weights are too large to add up")
    return sheet


def _items(value: object, place: str) -> list[tuple[object, str]]:
    items = [] if value is None else clean_list(value, place)  # YAML's empty `hard:` is null
    return [(item, f"{place}[{index}]") for index, item in enumerate(items)]
