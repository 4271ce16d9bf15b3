"""Kleene's three-valued logic. None is unknown: it decides nothing that the rest leaves open."""

from collections.abc import Iterable
from typing import TypeAlias

Answer: TypeAlias = bool | None


def both(left: Answer, right: Answer) -> Answer:
    return False if right is False else left and right


def either(left: Answer, right: Answer) -> Answer:
    return right if left is False else left or right or None


def negate(answer: Answer) -> Answer:
    return None if answer is None else not answer


def all_hold(answers: Iterable[Answer]) -> Answer:
    distinct = set(answers)
    return False if False in distinct else None if None in distinct else True


def any_holds(answers: Iterable[Answer]) -> Answer:
    return negate(all_hold(map(negate, answers)))
