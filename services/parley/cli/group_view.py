"""A group file, and what a change does to it, as a person reads them."""

from collections.abc import Iterator
from itertools import pairwise

import msgspec

from parley.cli.terminal import print_table, say
from parley.protocol.group.cards import card_fingerprint
from parley.protocol.group.revisions import group_fingerprint, plan_from, snapshot, why_incomplete
from parley.protocol.group.roster import Group, Member, Topic
from parley.protocol.times import to_instant

_COLORS = {"+": "green", "-": "red", "~": "yellow"}


def print_group(group: Group, now: int) -> None:
    plan = plan_from(group, now)
    today = plan[now]
    say(group.name, bold=True)
    say("  " + "; ".join(f"{name}: {value}" for name, value in _settings(today).items()))
    if today.members:
        say()
        rows = [[m.name, ", ".join(m.roles), _fingerprint(m)] for m in today.members]
        print_table(["Member", "Roles", "Card fingerprint"], rows)
    if today.topics:
        say()
        rows = [[t.name, _owners(t), t.rule or today.rule, _proposers(t)] for t in today.topics]
        print_table(["Topic", "Owners", "Rule", "Outside proposers"], rows)
    for (_, old), (time, new) in pairwise(plan.items()):
        say()
        _print_differences(f"From {_spell(time)}:", list(_differences(old, new)))
    say()


def print_history(group: Group, now: int) -> None:
    """Every change up to `now` that this copy records."""
    for time in group.changes:
        lines = list(_differences(snapshot(group, time - 1), snapshot(group, time)))
        if time <= now and lines:
            _print_differences(f"On {_spell(time)}:", lines)
            say()


def print_revision(old: Group, new: Group, now: int) -> bool:
    """Print each moment from which the two differ in a new way. False when they never do."""
    shown: list[str] = []
    differ = False
    for time in sorted({*plan_from(old, now), *plan_from(new, now)}):
        lines = list(_differences(snapshot(old, time), snapshot(new, time)))
        if lines != shown:
            heading = "Now:" if time == now else f"From {_spell(time)}:"
            _print_differences(heading, lines or ["the same as before this change"])
            shown, differ = lines, True
    return differ


def print_difference(heading: str, old: Group, new: Group) -> bool:
    """Between two snapshots. False when there is none."""
    if lines := list(_differences(old, new)):
        _print_differences(heading, lines)
    return bool(lines)


def print_fingerprint(group: Group, now: int) -> None:
    say(f"Group fingerprint  {group_fingerprint(group, now)}", bold=True)
    if missing := why_incomplete(group, now):
        say(f"It cannot decide yet: {missing}.", "yellow")
    elif not group.at(now).names("proposer"):
        say("It cannot decide yet: no member has the proposer role.", "yellow")


def group_document(group: Group, now: int) -> dict[str, object]:
    (_, today), *scheduled = plan_from(group, now).items()
    return {
        "name": group.name,
        "id": group.id,
        "fingerprint": group_fingerprint(group, now),
        **_period_document(today),
        "scheduled": [{"from": _spell(time), **_period_document(then)} for time, then in scheduled],
    }


def _period_document(group: Group) -> dict[str, object]:
    return {
        "rule": group.rule,
        "ballots": group.ballots,
        "confirmations": group.confirmations,
        "members": [
            {**msgspec.to_builtins(member), "fingerprint": _fingerprint(member)}
            for member in group.members
        ],
        "topics": [
            {"name": t.name, "owners": t.owners, "rule": t.rule, "proposers": t.proposers}
            for t in group.topics
        ],
    }


def _print_differences(heading: str, lines: list[str]) -> None:
    say(heading)
    for line in lines:
        say(f"  {line}", _COLORS.get(line[0]))


def _differences(old: Group, new: Group) -> Iterator[str]:
    if old.name != new.name:
        yield f"~ name: {old.name} -> {new.name}"
    for (name, was), value in zip(_settings(old).items(), _settings(new).values(), strict=True):
        if was != value:
            yield f"~ {name}: {was} -> {value}"
    before, after = _entries(old), _entries(new)
    for name, facts in (before | after).items():
        if name not in before or name not in after:
            said = "; ".join(f"{what}: {value}" for what, value in facts.items())
            yield f"{'+' if name in after else '-'} {name} ({said})"
            continue
        for what, was in before[name].items():
            if was != facts[what]:
                yield f"~ {name}, {what}: {was} -> {facts[what]}"


def _settings(group: Group) -> dict[str, object]:
    confirmations = group.confirmations or "every auditor"
    return {"rule": group.rule, "ballots": group.ballots, "confirmations": confirmations}


def _entries(group: Group) -> dict[str, dict[str, str]]:
    # Names are quoted, so that no name can pass for the words around it.
    members = {
        f"member {m.name!r}": {"roles": ", ".join(m.roles), "card": _fingerprint(m)}
        for m in group.members
    }
    topics = {
        f"topic {t.name!r}": {
            "owners": _owners(t),
            "rule": t.rule or "the group's",
            "outside proposers": _proposers(t),
        }
        for t in group.topics
    }
    return members | topics


def _owners(topic: Topic) -> str:
    return "every owner" if topic.owners is None else ", ".join(map(repr, topic.owners))


def _proposers(topic: Topic) -> str:
    return ", ".join(map(repr, topic.proposers or ())) or "none"


def _fingerprint(member: Member) -> str:
    return card_fingerprint(member.name, member.keys)


def _spell(time: int) -> str:
    return to_instant(time).isoformat(timespec="milliseconds" if time % 1000 else "seconds")
