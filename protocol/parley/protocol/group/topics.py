"""Which topic a new proposal belongs to, and who may propose in it.

These rules admit a proposal. A closed decision is never checked against them, since its ballots
show that its owners admitted it.
"""

from parley.protocol.choice.values import find_name, fold, nearest, show
from parley.protocol.errors import InputError
from parley.protocol.group.roster import Roster, Topic

NO_TOPIC = "default"  # the name by which sheets, policies and people refer to having none


def topic_key(topic: str | None) -> str:
    return fold(topic or NO_TOPIC)


def listed_topic(roster: Roster, topic: str | None) -> Topic | None:
    name = find_name(topic or NO_TOPIC, roster.topics)
    return None if name is None else roster.topics[name]


def admit_topic(roster: Roster, topic: str | None, proposer: str | None) -> str | None:
    """The topic as the group file spells it. Raises if `proposer` may not propose in it."""
    listed = listed_topic(roster, topic)
    if listed is None:
        is_limited = any(other.owners is not None for other in roster.topics.values())
        if is_limited and topic_key(topic) != NO_TOPIC:
            near = nearest(topic, roster.topics, cutoff=0)
            raise InputError(
                f"the group has no topic {show(topic)} (the nearest is {show(near)}). It limits"
                " some topics' owners, so it takes only the topics that it lists"
            )
        return topic
    if listed.owners is not None and proposer in roster.members:
        is_outside = "owner" in roster.members[proposer].roles and proposer not in listed.owners
        if is_outside and proposer not in (listed.proposers or ()):
            raise InputError(
                f"{proposer!r} is an owner outside the topic {listed.name!r}, which does not list"
                " it as a proposer"
            )
    return listed.name


def kept_topic(topic: str | None, then: Roster, now: Roster) -> str | None:
    """The topic of an earlier round, for a later one that names none."""
    was = listed_topic(then, topic)
    if was and was.owners is not None and listed_topic(now, topic) is None:
        raise InputError(
            f"the group no longer lists the earlier round's topic {was.name!r}; name a topic, or"
            f" {NO_TOPIC!r} to ask every owner"
        )
    return topic


def option_readers(roster: Roster, topic: str | None, proposer: str | None) -> list[str]:
    """Who besides its proposer would read a new proposal. Raises as `admit_topic` does."""
    terms = roster.terms(admit_topic(roster, topic, proposer), proposer or "")
    names = [owner.name for owner in terms.owners]
    if roster.mode.operators_read:
        names += [*roster.coordinators, *roster.auditors]
    return [name for name in dict.fromkeys(names) if name != proposer]
