"""Sheets written as Python functions, plain or async.

A red line holds only when its predicate returns `True`; one that raises is crossed. A utility
that raises or gives no number is a `SheetError`, never a score. An async function is awaited by
`assess_async`, one call at a time, and is a `SheetError` anywhere else.
"""

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from math import isnan
from typing import Any, SupportsFloat

from msgspec import Struct

from parley.protocol.choice.fields import read_owner
from parley.protocol.choice.sheets import NEUTRAL_SCORE, Assessment
from parley.protocol.choice.values import show
from parley.protocol.errors import SheetError

# The argument is `Any` so that a caller's `lambda o: o["cost"] <= 700` passes a type checker.
Function = Callable[[Any], object]


class HardConstraint(Struct, frozen=True):
    name: str
    predicate: Function


class PreferenceSheet:
    """One owner's red lines and utility, as functions that are called with each option."""

    def __init__(
        self,
        owner: str,
        hard: Iterable[HardConstraint] | None = None,
        utility: Function | None = None,
    ) -> None:
        self.owner = read_owner(owner, "owner")
        self.hard = list(hard or ())
        self.utility = utility
        if not all(isinstance(c, HardConstraint) and callable(c.predicate) for c in self.hard):
            raise SheetError(f"{owner}: each red line is a HardConstraint(name, function)")
        if utility is not None and not callable(utility):
            raise SheetError(f"{owner}: the utility is a function, got {show(utility)}")

    def assess(self, options: Sequence[object]) -> Assessment:
        answers = [self._call(line.predicate, options) for line in self.hard]
        utilities = None if self.utility is None else self._call(self.utility, options)
        return self._judge(len(options), answers, utilities)

    async def assess_async(self, options: Sequence[object]) -> Assessment:
        answers = [await _call_async(line.predicate, options) for line in self.hard]
        utilities = None if self.utility is None else await _call_async(self.utility, options)
        return self._judge(len(options), answers, utilities)

    def crossed(self, option: object) -> list[str]:
        """Name each red line that `option` crosses."""
        return [c.name for c in self.hard if self._call(c.predicate, [option])[0] is not True]

    def __repr__(self) -> str:
        return f"<sheet of {self.owner!r}>"

    def _call(self, function: Function, options: Sequence[object]) -> list[object]:
        """What `function` returns or raises for each option."""
        results: list[object] = []
        for option in options:
            try:
                result = function(option)
            except Exception as error:
                result = error.with_traceback(None)
            if type(result) not in (bool, float) and isinstance(result, Awaitable):
                if isinstance(result, Coroutine):
                    result.close()
                raise SheetError(
                    f"{self.owner}: the sheet has an async function, which this call cannot"
                    " await; use assess_async, or run the owner as a daemon"
                )
            results.append(result)
        return results

    def _judge(
        self, count: int, answers: list[list[object]], utilities: list[object] | None
    ) -> Assessment:
        acceptable, warnings = [True] * count, []
        for line, results in zip(self.hard, answers, strict=True):
            odd = None
            for index, result in enumerate(results):
                if result is not True:
                    acceptable[index] = False
                    if odd is None and result is not False:
                        odd = f"{_outcome(result)} for options[{index}]"
            if odd:
                warnings.append(f"the red line {show(line.name)} {odd}, which counts as crossed")
        if utilities is None:
            return Assessment(acceptable, [NEUTRAL_SCORE] * count, warnings)
        scores = [
            result if type(result) is float and 0.0 < result <= 1.0 else self._clamp(result, index)
            for index, result in enumerate(utilities)
        ]
        return Assessment(acceptable, scores, warnings)

    def _clamp(self, result: object, index: int) -> float:
        cause = result if isinstance(result, Exception) else None
        if isinstance(result, (int, float, SupportsFloat)):
            try:
                if not isnan(score := float(result)):
                    return max(0.0, min(1.0, score))
            except (ArithmeticError, TypeError, ValueError) as error:
                cause = error
        raise SheetError(
            f"{self.owner}: the utility {_outcome(result)} for options[{index}], which is no score"
        ) from cause


async def _call_async(function: Function, options: Sequence[object]) -> list[object]:
    results: list[object] = []
    for option in options:
        try:
            result = function(option)
            results.append(await result if isinstance(result, Awaitable) else result)
        except Exception as error:
            results.append(error.with_traceback(None))
    return results


def _outcome(result: object) -> str:
    if isinstance(result, Exception):
        return f"raised {type(result).__name__}({show(str(result))})"
    return f"returned {show(result)}"
