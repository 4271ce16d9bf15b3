"""The changes that a person asks of a group. Each turns one plan into another, for `revise`.

An edit holds in every period of the plan, so that a change scheduled earlier cannot undo it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from parley.protocol.choice.values import show, suggestion
from parley.protocol.errors import InputError
from parley.protocol.wire.cards import Card, clean_name
from parley.protocol.wire.group import Group, Member, Role, Topic, name_key
from parley.protocol.wire.revisions import Plan

Named = TypeVar("Named", Member, Topic)


def add_member(plan: Plan, card: Card, roles: Sequence[Role]) -> Plan:
    if name_key(card.name) in _spellings(group.members for group in plan.values()):
        raise InputError(
            f"{card.name!r} is a member already; `parley group rotate` takes a member's new card"
        )
    member = Member(card.name, tuple(roles), card.keys)
    return _each(plan, lambda group: replace(group, members=(*group.members, member)))


def remove_member(plan: Plan, name: str) -> Plan:
    name = member_name(plan, name)

    def leave(topic: Topic) -> Topic:
        if topic.owners is None:
            return topic
        return replace(topic, owners=tuple(owner for owner in topic.owners if owner != name))

    return _each(
        plan,
        lambda group: replace(
            group, members=_without(group.members, name), topics=tuple(map(leave, group.topics))
        ),
    )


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
        listed = (topic for topic in group.topics if name_key(topic.name) == name_key(name))
        topic = replace(next(listed, Topic(name)), **fields)
        return replace(group, topics=(*_without(group.topics, name), topic))

    return _each(plan, change)


def remove_topic(plan: Plan, name: str) -> Plan:
    name = _find("topic", name, _spellings(group.topics for group in plan.values()))
    return _each(plan, lambda group: replace(group, topics=_without(group.topics, name)))


def member_name(plan: Plan, typed: str) -> str:
    """A member's name as the file spells it."""
    return _find("member", typed, _spellings(group.members for group in plan.values()))


def _find(what: str, typed: str, spellings: Mapping[str, str]) -> str:
    if name_key(typed) not in spellings:
        hint = suggestion(typed, spellings.values())
        raise InputError(f"the group has no {what} {show(typed)}{hint}")
    return spellings[name_key(typed)]


def _spellings(periods: Iterable[Iterable[Named]]) -> dict[str, str]:
    return {name_key(entry.name): entry.name for entries in periods for entry in entries}


def _without(entries: Iterable[Named], name: str) -> tuple[Named, ...]:
    return tuple(entry for entry in entries if name_key(entry.name) != name_key(name))


def _each(plan: Plan, change: Callable[[Group], Group]) -> Plan:
    return {time: change(group) for time, group in plan.items()}
