"""Changes to a group file. All go through `revise`, which leaves the past as it was.

A *snapshot* is a `Group` without dates: the members and settings of one moment, in a fixed order.
A *plan* says which snapshot holds from which moment on.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import TypeAlias, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from parley.protocol.errors import InputError
from parley.protocol.group.cards import fingerprint
from parley.protocol.group.keys import context
from parley.protocol.group.roster import Dated, EarlierSettings, Group, Role, parse_group
from parley.protocol.times import to_instant, to_millis

ROLES: tuple[Role, ...] = get_args(Role)

_GROUP_BLOCKS = 8  # 132 bits: whoever writes the file could search for two that collide

Plan: TypeAlias = dict[int, Group]  # in order of time, and never empty
Item = TypeVar("Item", bound=Dated)


def snapshot(group: Group, time: int) -> Group:
    roster = group.at(time)
    members = (
        replace(member, roles=tuple(role for role in ROLES if role in member.roles))
        for member in roster.members.values()
    )
    topics = (
        replace(topic, owners=_in_order(topic.owners), proposers=_in_order(topic.proposers) or None)
        for topic in roster.topics.values()
    )
    return replace(
        group,
        rule=roster.rule,
        ballots=roster.ballots,
        confirmations=roster.confirmations,
        members=tuple(map(_undated, members)),
        topics=tuple(map(_undated, topics)),
        earlier=(),
    )


def plan_from(group: Group, time: int) -> Plan:
    """The group at `time`, and at each later moment when it changes."""
    plan, last = {}, None
    moments = [time, *(moment for moment in group.changes if moment > time)]
    settings = deque(sorted(group.earlier, key=lambda earlier: earlier.until))
    entries = zip(_in_force(group.members, moments), _in_force(group.topics, moments), strict=True)
    for moment, (members, topics) in zip(moments, entries, strict=True):
        while settings and to_millis(settings[0].until) <= moment:
            settings.popleft()
        # Only that moment's entries, so that a long past is not searched for each change.
        narrowed = replace(group, members=members, topics=topics, earlier=(*islice(settings, 1),))
        if (then := snapshot(narrowed, moment)) != last:
            plan[moment] = last = then
    return plan


def group_fingerprint(group: Group, now: int) -> str:
    """Hash the present and every scheduled change, but not the past, whose dates vary by copy.

    A key that is scheduled to join can already sign, so it must not hide from the comparison.
    """
    (_, today), *scheduled = plan_from(group, now).items()
    data = msgspec.msgpack.encode((today, scheduled), order="sorted")
    return fingerprint(context("group") + data, _GROUP_BLOCKS)


def why_incomplete(group: Group, time: int) -> str | None:
    """Why the group cannot decide at `time`, if it cannot."""
    try:
        group.at(time).require_complete()
    except InputError as error:
        return str(error)
    return None


def is_draft(group: Group) -> bool:
    """Whether it is still being put together: it never could decide, so it has no past to keep."""
    return not group.changes and why_incomplete(group, 0) is not None


def revise(group: Group, plan: Plan, now: int) -> Group:
    """The group as it was until the plan's first moment, and as the plan says from then on."""
    start, last = min(plan), plan[max(plan)]
    if start < now:
        raise InputError("a change cannot be dated in the past")
    plan = {time: snapshot(wanted, time) for time, wanted in plan.items()}
    if is_draft(group) and list(plan) == [now]:
        revised = plan[now]
    else:
        revised = replace(
            last,
            members=_redate(group.members, {time: plan[time].members for time in plan}),
            topics=_redate(group.topics, {time: plan[time].topics for time in plan}),
            earlier=tuple(_earlier_settings(group, plan)),
        )
    revised = parse_group(msgspec.to_builtins(revised))
    for time in plan:
        if why_incomplete(group, time):
            revised.at(time).require_sound()
        elif missing := why_incomplete(revised, time):
            raise InputError(f"the group could not decide after this change: {missing}")
    _refuse_revived_keys(revised, start)
    return revised


def adopt(own: Group | None, offered: Group, now: int) -> Group:
    """Take the present and the future of another member's copy, and keep one's own past.

    A newcomer has no past to keep, and needs the offered one to read the group's audit log.
    """
    if own and own.id != offered.id:
        raise InputError(f"this is the file of another group, {offered.name!r}")
    plan = plan_from(offered, now)
    if own and not is_draft(own):
        return revise(own, plan, now)
    for time in plan:
        offered.at(time).require_sound()
    return offered


def _in_force(entries: Iterable[Item], moments: list[int]) -> Iterator[tuple[Item, ...]]:
    """At each of `moments`, which after the first must include every start of an entry."""
    starting = defaultdict[int, list[Item]](list)
    for entry in entries:
        starting[max(moments[0], to_millis(entry.since)) if entry.since else moments[0]] += [entry]
    running: tuple[Item, ...] = ()
    for moment in moments:
        running = tuple(e for e in (*running, *starting[moment]) if not e.ended_by(moment))
        yield running


def _in_order(names: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return names and tuple(sorted(set(names)))


def _undated(entry: Item) -> Item:
    return replace(entry, since=None, until=None)


def _redate(entries: Iterable[Item], plan: dict[int, tuple[Item, ...]]) -> tuple[Item, ...]:
    """End each entry when the plan stops listing it, and start one for each that it adds."""
    start = min(plan)
    # An entry that has not begun is no part of the past: the plan lists it again, or drops it.
    begun = [entry for entry in entries if entry.since is None or to_millis(entry.since) < start]
    ended = [entry for entry in begun if entry.ended_by(start - 1)]
    running = [replace(entry, until=None) for entry in begun if not entry.ended_by(start - 1)]
    for time, listed in plan.items():
        instant, wanted = to_instant(time), {_content(entry): entry for entry in listed}
        ended += [replace(old, until=instant) for old in running if _content(old) not in wanted]
        running = [old for old in running if wanted.pop(_content(old), None)]
        running += [replace(new, since=instant) for new in wanted.values()]
    return (*running, *ended)


def _content(entry: Dated) -> tuple[object, ...]:
    """What an entry says, whatever its dates and the order of its lists."""
    fields = msgspec.structs.astuple(_undated(entry))
    return tuple(frozenset(field) if isinstance(field, tuple) else field for field in fields)


def _earlier_settings(group: Group, plan: Plan) -> Iterator[EarlierSettings]:
    start = min(plan)
    yield from (earlier for earlier in group.earlier if to_millis(earlier.until) < start)
    periods = {start - 1: snapshot(group, start - 1)} | plan
    for (_, old), (time, new) in pairwise(periods.items()):
        settings = (old.rule, old.ballots, old.confirmations)
        if settings != (new.rule, new.ballots, new.confirmations):
            yield EarlierSettings(to_instant(time), *settings)


def _refuse_revived_keys(group: Group, start: int) -> None:
    """Refuse an old card or file that brings a retired key back: the key may be stolen."""
    for member in group.members:
        if member.since is None or (since := to_millis(member.since)) < start:
            continue
        entries = group.holders_of(member.keys.sign)
        retired = any(entry.ended_by(since) for entry in entries)
        if retired and not any(entry.in_force(since - 1) for entry in entries):
            raise InputError(
                f"this would bring back a retired key of {member.name!r}, who can make a new one "
                "with `parley keygen --rotate`"
            )
