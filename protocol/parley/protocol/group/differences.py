"""What a change does to a group, in lines that begin with `+`, `-` or `~`."""

from collections.abc import Iterator

from parley.protocol.group.cards import card_fingerprint
from parley.protocol.group.roster import Group, Member, Topic


def differences(old: Group, new: Group) -> Iterator[str]:
    if old.name != new.name:
        yield f"~ name: {old.name} -> {new.name}"
    for (name, was), value in zip(settings(old).items(), settings(new).values(), strict=True):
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


def settings(group: Group) -> dict[str, object]:
    confirmations = group.confirmations or "every auditor"
    return {"rule": group.rule, "ballots": group.ballots, "confirmations": confirmations}


def _entries(group: Group) -> dict[str, dict[str, str]]:
    # Names are quoted, so that no name can pass for the words around it.
    members = {
        f"member {m.name!r}": {"roles": ", ".join(m.roles), "card": member_fingerprint(m)}
        for m in group.members
    }
    topics = {
        f"topic {t.name!r}": {
            "owners": spell_owners(t),
            "rule": t.rule or "the group's",
            "outside proposers": spell_proposers(t),
        }
        for t in group.topics
    }
    return members | topics


def spell_owners(topic: Topic) -> str:
    return "every owner" if topic.owners is None else ", ".join(map(repr, topic.owners))


def spell_proposers(topic: Topic) -> str:
    return ", ".join(map(repr, topic.proposers or ())) or "none"


def member_fingerprint(member: Member) -> str:
    return card_fingerprint(member.name, member.keys)
