"""Who may ask an owner, and how often. Every outcome tells the asker a little about the sheet."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from parley.files import load_document
from parley.files.disk import StrPath
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError
from parley.protocol.group.topics import topic_key

DEFAULT_PER_HOUR = 1_000
HOUR = 3_600_000

_PerHour = Annotated[int, Meta(ge=0)]


class TopicPolicy(Struct, frozen=True, forbid_unknown_fields=True):
    """What is left out is as in the `Policy`."""

    proposers: list[str] | None = None
    per_hour: _PerHour | None = None
    trusted: list[str] | None = None


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    proposers: list[str] | None = None  # None admits every proposer in the group
    per_hour: _PerHour = DEFAULT_PER_HOUR
    topics: dict[str, TopicPolicy] = {}
    trusted: list[str] = []  # proposers who are never held for probing

    def for_topic(self, topic: str | None) -> tuple[str, list[str] | None, int]:
        """The budget that a topic draws on, who may ask, and how many an hour.

        Topics that are not listed share one budget, so that inventing a topic gains nothing.
        """
        budget, listed = self._listed(topic)
        proposers = self.proposers if listed.proposers is None else listed.proposers
        return budget, proposers, self.per_hour if listed.per_hour is None else listed.per_hour

    def trusts(self, proposer: str, topic: str | None) -> bool:
        trusted = self._listed(topic)[1].trusted
        return fold(proposer) in map(fold, self.trusted if trusted is None else trusted)

    def names(self) -> set[str]:
        parts: list[Policy | TopicPolicy] = [self, *self.topics.values()]
        return {name for part in parts for name in (*(part.proposers or ()), *(part.trusted or ()))}

    def _listed(self, topic: str | None) -> tuple[str, TopicPolicy]:
        for name, listed in self.topics.items():
            if fold(name) == topic_key(topic):
                return fold(name), listed
        return "", TopicPolicy()


def load_policy(path: StrPath) -> Policy:
    document = load_document(path)
    if blank := next(_blanks(document), None):
        raise InputError(f"{path}: {blank!r} has no value; give one, or leave it out")
    try:
        policy = msgspec.convert(document, Policy)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise InputError(f"{path}: not a valid policy: {error}") from None
    if len(set(map(fold, policy.topics))) < len(policy.topics):
        raise InputError(f"{path}: a topic is listed twice")
    return policy


def _blanks(document: object) -> Iterator[str]:
    """YAML reads a forgotten value as null, which would lift the limit without a word."""
    for key, value in document.items() if isinstance(document, dict) else ():
        yield from [key] if value is None else _blanks(value)


class Budgets:
    """What was spent in the last hour, by the second, so that memory is bounded."""

    def __init__(self, spent: Iterable[tuple[str, int]]) -> None:
        self._seconds: deque[tuple[int, Counter[str]]] = deque()
        self._totals: Counter[str] = Counter()
        for budget, time in spent:
            self._add(budget, time)

    def spend(self, budget: str, per_hour: int, now: int) -> bool:
        while self._seconds and (self._seconds[0][0] + 1) * 1000 <= now - HOUR:
            self._totals -= self._seconds.popleft()[1]
        if self._totals[budget] >= per_hour:
            return False
        self._add(budget, now)
        return True

    def _add(self, budget: str, time: int) -> None:
        if not self._seconds or self._seconds[-1][0] < time // 1000:
            self._seconds.append((time // 1000, Counter()))
        self._seconds[-1][1][budget] += 1
        self._totals[budget] += 1
