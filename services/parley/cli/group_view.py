"""A group file, and what a change does to it, as a person reads them."""

from itertools import pairwise

import msgspec

from parley.cli.terminal import print_table, say
from parley.protocol.group.differences import (
    differences,
    member_fingerprint,
    settings,
    spell_owners,
    spell_proposers,
)
from parley.protocol.group.revisions import group_fingerprint, plan_from, snapshot, why_incomplete
from parley.protocol.group.roster import Group
from parley.protocol.times import to_instant

_COLORS = {"+": "green", "-": "red", "~": "yellow"}


def print_group(group: Group, now: int) -> None:
    plan = plan_from(group, now)
    today = plan[now]
    say(group.name, bold=True)
    say("  " + "; ".join(f"{name}: {value}" for name, value in settings(today).items()))
    if today.members:
        say()
        rows = [[m.name, ", ".join(m.roles), member_fingerprint(m)] for m in today.members]
        print_table(["Member", "Roles", "Card fingerprint"], rows)
    if today.topics:
        say()
        rows = [
            [t.name, spell_owners(t), t.rule or today.rule, spell_proposers(t)]
            for t in today.topics
        ]
        print_table(["Topic", "Owners", "Rule", "Outside proposers"], rows)
    for (_, old), (time, new) in pairwise(plan.items()):
        say()
        _print_differences(f"From {_spell(time)}:", list(differences(old, new)))
    say()


def print_history(group: Group, now: int) -> None:
    """Every change up to `now` that this copy records."""
    plan = plan_from(group, min(group.changes, default=now) - 1)
    for (_, old), (time, new) in pairwise(plan.items()):
        if time <= now and (lines := list(differences(old, new))):
            _print_differences(f"On {_spell(time)}:", lines)
            say()


def print_revision(old: Group, new: Group, now: int) -> bool:
    """Print each moment from which the two differ in a new way. False when they never do."""
    shown: list[str] = []
    differ = False
    for time in sorted({*plan_from(old, now), *plan_from(new, now)}):
        lines = list(differences(snapshot(old, time), snapshot(new, time)))
        if lines != shown:
            heading = "Now:" if time == now else f"From {_spell(time)}:"
            _print_differences(heading, lines or ["the same as before this change"])
            shown, differ = lines, True
    return differ


def print_difference(heading: str, old: Group, new: Group) -> bool:
    """Between two snapshots. False when there is none."""
    if lines := list(differences(old, new)):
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
            {**msgspec.to_builtins(member), "fingerprint": member_fingerprint(member)}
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


def _spell(time: int) -> str:
    return to_instant(time).isoformat(timespec="milliseconds" if time % 1000 else "seconds")
