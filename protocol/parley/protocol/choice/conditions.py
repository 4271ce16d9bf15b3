"""Conditions: comparisons, combined by `any`, `all`, `not`, and `if` with `then`.

They are judged a column at a time, in Kleene's logic. Only True keeps a red line, so `not` never
turns a cell that could not be read into a pass.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import TypeAlias

from msgspec import Struct

from parley.protocol.choice.comparisons import KEYS, Comparison, parse_comparison
from parley.protocol.choice.fields import read_fields
from parley.protocol.choice.logic import Answer, both, either, negate
from parley.protocol.choice.options import Series
from parley.protocol.choice.scope import Reading, Scope
from parley.protocol.choice.values import Json, clean_list
from parley.protocol.errors import LimitError, SheetError
from parley.protocol.limits import MAX_CONDITION_DEPTH

_COMBINERS = ("any", "all", "not", "if", "then")


class Combination(Struct, frozen=True):
    op: str  # any, all, not, or if, whose second part is its `then`
    parts: "Sequence[Condition]"

    def negates(self, position: int) -> bool:
        """Whether a part counts when it fails. `if a then b` is `any of (not a, b)`."""
        return position == 0 and self.op in ("not", "if")

    def describe(self) -> str:
        parts = [
            f"({part.describe()})"
            if isinstance(part, Combination) or self.op == "not"
            else part.describe()
            for part in self.parts
        ]
        if self.op in ("any", "all"):
            return (" or " if self.op == "any" else " and ").join(parts)
        return f"{self.op} {' then '.join(parts)}"

    def to_document(self) -> dict[str, Json]:
        parts: list[Json] = [part.to_document() for part in self.parts]
        if self.op in ("any", "all"):
            return {self.op: parts}
        return dict(zip((self.op, "then"), parts, strict=False))


Condition: TypeAlias = Comparison | Combination


class Judgement(Struct, frozen=True):
    """A condition's answer for every option, with those of its parts."""

    condition: Condition
    answers: Series[Answer]
    parts: "Sequence[Judgement]" = ()

    def leaves(self) -> Iterator[tuple[Comparison, Series[Answer]]]:
        if isinstance(self.condition, Comparison):
            yield self.condition, self.answers
        for part in self.parts:
            yield from part.leaves()

    def causes(self, index: int) -> Iterator[tuple[Comparison, Answer]]:
        """The comparisons that gave one option its answer, each with its own."""
        answer = self.answers.at(index)
        if isinstance(self.condition, Comparison):
            yield self.condition, answer
            return
        for position, part in enumerate(self.parts):
            if part.answers.at(index) is (
                negate(answer) if self.condition.negates(position) else answer
            ):
                yield from part.causes(index)


def judge(condition: Condition, reading: Reading) -> Judgement:
    if isinstance(condition, Comparison):
        return Judgement(condition, condition.judge(reading))
    parts = [judge(part, reading) for part in condition.parts]
    answers = [part.answers for part in parts]
    if condition.negates(0):
        answers[0] = Series(list(map(negate, answers[0].values)), answers[0].run)
    merge = partial(reading.options.pair, both if condition.op == "all" else either)
    return Judgement(condition, reduce(merge, answers), parts)


def comparisons_in(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in condition.parts:
            yield from comparisons_in(part)


def parse_condition(document: object, place: str, scope: Scope, depth: int = 0) -> Condition:
    fields = read_fields(document, place, required=(), optional=(*KEYS, *_COMBINERS))
    if fields.keys().isdisjoint(_COMBINERS):
        return parse_comparison(fields, place, scope)
    if depth == MAX_CONDITION_DEPTH:
        raise LimitError(f"{place}: conditions are past the limit of {depth} deep")
    op, items = _read_parts(fields, place)
    return Combination(op, [parse_condition(item, at, scope, depth + 1) for item, at in items])


def _read_parts(fields: Mapping[str, object], place: str) -> tuple[str, list[tuple[object, str]]]:
    keys = sorted(fields)
    if keys in (["not"], ["if", "then"]):
        return keys[0], [(fields[key], f"{place}.{key}") for key in keys]
    if keys not in (["any"], ["all"]):
        raise SheetError(
            f"{place}: a condition takes either any, or all, or not, or if with then, or attr with"
            f" op; this one has {', '.join(fields)}"
        )
    (op,) = keys
    if not (items := clean_list(fields[op], f"{place}.{op}")):
        raise SheetError(f"{place}.{op}: give one or more conditions")
    return op, [(item, f"{place}.{op}[{index}]") for index, item in enumerate(items)]
