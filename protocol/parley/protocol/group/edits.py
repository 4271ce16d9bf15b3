"""The changes that a person asks of a group. Each turns one plan into another, for `revise`.

An edit holds in every period of the plan, so that a change scheduled earlier cannot undo it.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from parley.protocol.choice.rules import Rule
from parley.protocol.choice.values import find_name, show, suggestion
from parley.protocol.errors import InputError
from parley.protocol.group.cards import Card, clean_name
from parley.protocol.group.keys import Random
from parley.protocol.group.modes import MODES, ModeName
from parley.protocol.group.revisions import Plan
from parley.protocol.group.roster import Group, Member, Role, Topic

Named = TypeVar("Named", Member, Topic)


def new_group(name: str, random: Random, ballots: ModeName | None, rule: Rule | None) -> Group:
    """A group with no members. It is sealed by default, and has its mode's rule."""
    mode = MODES[ballots or "sealed"]
    mode.require_rule(rule := rule or mode.default_rule)
    name = clean_name(name, "the group's name")
    return Group("parley-group/1", name, random(16).hex(), rule, mode.name)


def add_member(plan: Plan, card: Card, roles: Sequence[Role]) -> Plan:
    if find_name(card.name, _spellings(group.members for group in plan.values())):
        raise InputError(
            f"{card.name!r} is a member already; `parley group rotate` takes a member's new card"
        )
    member = Member(card.name, tuple(roles), card.keys)
    return _each(plan, lambda group: replace(group, members=(*group.members, member)))


def remove_member(plan: Plan, name: str) -> Plan:
    name = member_name(plan, name)

    def others(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return names and tuple(other for other in names if other != name)

    def leave(topic: Topic) -> Topic:
        return replace(topic, owners=others(topic.owners), proposers=others(topic.proposers))

    def change(group: Group) -> Group:
        topics = tuple(map(leave, group.topics))
        return replace(group, members=_without(group.members, name), topics=topics)

    return _each(plan, change)


def change_member(plan: Plan, name: str, **fields: object) -> Plan:
    name = member_name(plan, name)

    def change(member: Member) -> Member:
        return replace(member, **fields) if member.name == name else member

    return _each(plan, lambda group: replace(group, members=tuple(map(change, group.members))))


def change_settings(plan: Plan, settings: Mapping[str, object]) -> Plan:
    return _each(plan, lambda group: replace(group, **settings))


def set_topic(plan: Plan, name: str, fields: Mapping[str, object]) -> Plan:
    """Create the topic, or change only these fields of it."""
    name = clean_name(name, "the topic")

    def change(group: Group) -> Group:
        listed = {topic.name: topic for topic in group.topics}
        topic = replace(listed.get(find_name(name, listed) or name, Topic(name)), **fields)
        return replace(group, topics=(*_without(group.topics, topic.name), topic))

    return _each(plan, change)


def remove_topic(plan: Plan, name: str) -> Plan:
    name = _find("topic", name, _spellings(group.topics for group in plan.values()))
    return _each(plan, lambda group: replace(group, topics=_without(group.topics, name)))


def member_name(plan: Plan, typed: str) -> str:
    """A member's name as the file spells it."""
    return _find("member", typed, _spellings(group.members for group in plan.values()))


def _find(what: str, typed: str, spellings: Collection[str]) -> str:
    if (name := find_name(typed, spellings)) is None:
        hint = suggestion(typed, spellings)
        raise InputError(f"the group has no {what} {show(typed)}{hint}")
    return name


def _spellings(periods: Iterable[Iterable[Named]]) -> list[str]:
    return [entry.name for entries in periods for entry in entries]


def _without(entries: Collection[Named], name: str) -> tuple[Named, ...]:
    spelling = find_name(name, _spellings([entries]))
    return tuple(entry for entry in entries if entry.name != spelling)


def _each(plan: Plan, change: Callable[[Group], Group]) -> Plan:
    return {time: change(group) for time, group in plan.items()}
