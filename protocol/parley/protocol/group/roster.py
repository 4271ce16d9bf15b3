"""The group file: the only root of trust.

Entries are dated and never deleted, so that a decision is always judged by the group as it stood
when the decision was proposed. A `Roster` is the group at one such moment.
"""

import hashlib
import math
import unicodedata
from bisect import bisect_right
from collections.abc import Hashable, Iterable
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct

from parley.protocol.choice.rules import Rule
from parley.protocol.choice.values import convert
from parley.protocol.errors import InputError
from parley.protocol.group.keys import PublicKeys, is_usable, key_hint
from parley.protocol.group.modes import MODES, ModeName
from parley.protocol.group.terms import Id, Name, Participant, Terms
from parley.protocol.limits import MAX_OWNERS, require_within
from parley.protocol.times import Instant, to_millis

Role = Literal["proposer", "owner", "coordinator", "auditor", "observer"]
OPERATORS: frozenset[Role] = frozenset(("coordinator", "auditor"))
PARTICIPANTS: frozenset[Role] = frozenset(("proposer", "owner"))
Count = Annotated[int, Meta(ge=1)]


def _entry_key(name: str) -> str:
    """What tells entries apart in `parley-group/1`, and so which terms a signed topic stands for.

    Stored files and receipts depend on it. Everything else compares names with `fold`.
    """
    return unicodedata.normalize("NFC", name.strip().casefold())


class Dated(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    since: Instant | None = None
    until: Instant | None = None

    def __post_init__(self) -> None:
        # Refuse an entry that is never in force: no fingerprint shows it, yet its key could sign.
        if self.since and self.until and to_millis(self.since) >= to_millis(self.until):
            raise ValueError("`until` must be later than `since`")

    def ended_by(self, time: int) -> bool:
        return self.until is not None and to_millis(self.until) <= time

    def in_force(self, time: int) -> bool:
        return (self.since is None or to_millis(self.since) <= time) and not self.ended_by(time)


class Member(Dated, frozen=True):
    name: Name
    roles: Annotated[tuple[Role, ...], Meta(min_length=1)]
    keys: PublicKeys


class Topic(Dated, frozen=True):
    name: Name
    owners: tuple[Name, ...] | None = None
    rule: Rule | None = None
    proposers: tuple[Name, ...] | None = None  # owners outside the topic who may propose in it


class EarlierSettings(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    until: Instant
    rule: Rule
    ballots: ModeName
    confirmations: Count | None = None


class Group(Struct, frozen=True, dict=True, omit_defaults=True, forbid_unknown_fields=True):
    """A group file, with its past and scheduled entries. `at` gives those of one moment."""

    format: Literal["parley-group/1"]
    name: Name
    id: Id
    rule: Rule
    ballots: ModeName
    confirmations: Count | None = None  # how many auditors must confirm; all when unset
    members: tuple[Member, ...] = ()
    topics: tuple[Topic, ...] = ()
    earlier: tuple[EarlierSettings, ...] = ()

    def at(self, time: int) -> "Roster":
        period = bisect_right(self.changes, time)
        if period not in self._rosters:
            self._rosters[period] = Roster(self, time)
        return self._rosters[period]

    def holders_of(self, signing_key: bytes) -> list[Member]:
        """Every entry with this key. They all have one name."""
        return self._by_signing_key.get(signing_key, [])

    @property
    def is_ever_blind(self) -> bool:
        modes = (self.ballots, *(settings.ballots for settings in self.earlier))
        return any(MODES[name].circuit for name in modes)

    @cached_property
    def names_by_token(self) -> dict[str, str]:
        return {member_token(self.id, member.name): member.name for member in self.members}

    @cached_property
    def encryption_keys(self) -> frozenset[bytes]:
        return frozenset(member.keys.encrypt for member in self.members)

    @cached_property
    def _by_signing_key(self) -> dict[bytes, list[Member]]:
        entries: dict[bytes, list[Member]] = {}
        for member in self.members:
            entries.setdefault(member.keys.sign, []).append(member)
        return entries

    @cached_property
    def changes(self) -> list[int]:
        """Every moment at which an entry starts or ends, in order."""
        dated: list[Dated] = [*self.members, *self.topics]
        instants = [instant for entry in dated for instant in (entry.since, entry.until)]
        instants += [settings.until for settings in self.earlier]
        return sorted({to_millis(instant) for instant in instants if instant})

    @cached_property
    def _rosters(self) -> dict[int, "Roster"]:
        return {}


class Roster:
    """The members and settings in force at one moment."""

    def __init__(self, group: Group, time: int) -> None:
        settings = min(
            (earlier for earlier in group.earlier if time < to_millis(earlier.until)),
            key=lambda earlier: earlier.until,
            default=group,
        )
        self.rule: Rule = settings.rule
        self.ballots: ModeName = settings.ballots
        self.mode = MODES[settings.ballots]
        self.confirmations = settings.confirmations
        # Sorted, so that two files that list the same members in another order agree.
        members = sorted((m for m in group.members if m.in_force(time)), key=lambda m: m.name)
        topics = sorted((t for t in group.topics if t.in_force(time)), key=lambda t: t.name)
        self.members = {member.name: member for member in members}
        self.topics = {topic.name: topic for topic in topics}
        self._signed_topics = {_entry_key(topic.name): topic for topic in topics}
        self._terms: dict[Hashable, Terms] = {}

    def names(self, role: Role) -> list[str]:
        return [name for name, member in self.members.items() if role in member.roles]

    @cached_property
    def auditors(self) -> list[str]:
        return self.names("auditor")

    @cached_property
    def coordinators(self) -> list[str]:
        return self.names("coordinator")

    @property
    def confirmations_needed(self) -> int:
        return self.confirmations or len(self.auditors)

    def terms(self, topic: str | None, proposer: str) -> Terms:
        listed = self._signed_topics.get(_entry_key(topic)) if topic else None
        if (listed, proposer) not in self._terms:
            owners = self.names("owner")
            if listed and listed.owners is not None:
                owners = [name for name in owners if name in listed.owners]
            self._terms[listed, proposer] = Terms(
                tuple(Participant(name, self.members[name].keys.sign) for name in owners),
                self.mode.readers(self.auditors, [*owners, proposer]),
                (listed and listed.rule) or self.rule,
                self.mode.circuit,
            )
        return self._terms[listed, proposer]

    def require_sound(self) -> None:
        """Refuse a roster that is wrong in a way that adding members would not fix."""
        owners = set(self.names("owner"))
        if len(self.coordinators) > 1:
            raise InputError("a group has one coordinator; its workers share one key")
        for rule in (self.rule, *(topic.rule or self.rule for topic in self.topics.values())):
            self.mode.require_rule(rule)
        for name in (*self.coordinators, *self.auditors):
            if self.mode.relies_on_auditors and len(set(self.members[name].roles)) > 1:
                raise InputError(
                    f"{name!r} reads verdicts, so in a {self.ballots} group it can hold no"
                    " other role"
                )
        for topic in self.topics.values():
            if strangers := [name for name in topic.owners or () if name not in owners]:
                raise InputError(f"topic {topic.name!r} lists {strangers[0]!r}, who is no owner")
            if topic.owners is not None and len(set(topic.owners)) < 2:
                raise InputError(f"topic {topic.name!r} needs at least two owners")
            require_within(len(set(topic.owners or ())), MAX_OWNERS, f"owners in {topic.name!r}")
            for name in topic.proposers or ():
                if name not in self.names("proposer"):
                    raise InputError(f"topic {topic.name!r} lists {name!r}, who is no proposer")

    def require_complete(self) -> None:
        """Refuse a group that cannot decide yet."""
        self.require_sound()
        if len(self.names("owner")) < 2:
            raise InputError("a group needs at least two owners")
        if not self.coordinators:
            raise InputError("a group needs a coordinator")
        if self.mode.relies_on_auditors and not self.auditors:
            raise InputError(f"a {self.ballots} group needs an auditor")
        auditors = len(self.auditors)
        if self.confirmations and not auditors / 2 < self.confirmations <= auditors:
            raise InputError(
                f"confirmations = {self.confirmations} is not a majority of {auditors} auditors"
            )


def parse_group(document: object) -> Group:
    group = convert(document, Group, "not a valid group file")
    holders: dict[bytes | str, str] = {}
    for member in group.members:
        if not is_usable(member.keys):
            raise InputError(f"the encryption key of {member.name!r} is not a usable key")
        # Compare key hints: a key that only starts like another would replace it as a recipient.
        for key in (member.keys.sign, key_hint(member.keys.encrypt), member.keys.login):
            if holders.setdefault(key, member.name) != member.name:
                raise InputError(f"{holders[key]!r} and {member.name!r} have the same key")
    _refuse_repeats("member", group.members)
    _refuse_repeats("topic", group.topics)
    if group.is_ever_blind:
        _refuse_both_sides(group)
    return group


@lru_cache(1024)
def member_token(group: str, name: str) -> str:
    """A member's name as it appears in subjects. It stays the same when the key changes."""
    return hashlib.sha256(f"parley/1/member\n{group}\n{name}".encode()).hexdigest()[:32]


def _refuse_both_sides(group: Group) -> None:
    """Old keys still open old messages, so a name stays on its side for the group's whole life."""
    operators = {_entry_key(m.name) for m in group.members if OPERATORS.intersection(m.roles)}
    for member in group.members:
        if PARTICIPANTS.intersection(member.roles) and _entry_key(member.name) in operators:
            raise InputError(
                f"{member.name!r} could read every verdict: in a blind group, no name that is ever"
                " a coordinator or an auditor is ever an owner or a proposer"
            )


def _refuse_repeats(what: str, entries: Iterable[Member | Topic]) -> None:
    """Refuse a name with two entries that are in force at the same moment."""
    periods = sorted(
        (
            _entry_key(entry.name),
            to_millis(entry.since) if entry.since else -math.inf,
            to_millis(entry.until) if entry.until else math.inf,
        )
        for entry in entries
    )
    for (name, _, end), (next_name, start, _) in pairwise(periods):
        if name == next_name and start < end:
            raise InputError(f"the {what} {name!r} is listed twice")
