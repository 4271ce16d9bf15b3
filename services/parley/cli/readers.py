"""Tells a proposer who will read its options, or that the group cannot take so many."""

from pathlib import Path

import click

from parley import clock
from parley.cli.terminal import printable
from parley.client import Client, Member, Unreachable
from parley.files.membership import load_group
from parley.protocol.group.roster import Roster
from parley.protocol.group.topics import admit_topic, option_readers
from parley.protocol.messages.proposals import require_countable
from parley.runtime.tasks import run

_LEAD = "Who can read the options"


def tell(line: str) -> None:
    """On stderr, since stdout may be a script's input."""
    click.echo(printable(line), err=True)


async def readers_line(client: Client, count: int, topic: str | None, after: str | None) -> str:
    topic = await client.topic_of_round(topic, after)
    identity = client.membership.identity()
    identity.require("proposer")
    return _line(identity.roster, count, topic, identity.name)


def dry_readers_line(member: Member, count: int, topic: str | None, after: str | None) -> str:
    """A dry run needs no group file, key or broker, so it says as much as it can tell."""
    group, key = Path(member.group), member.key
    if not group.exists():
        return f"{_LEAD}: not known without the group file {group}."
    if topic is not None or after is None:
        if key is None:
            return _line(load_group(group).at(clock.now()), count, topic, None)
        identity = member.membership.identity()
        return _line(identity.roster, count, topic, identity.name)
    if key is None:
        return f"{_LEAD}: not known without --key, which reads the earlier round's topic."

    async def ask() -> str:
        return await readers_line(await member.client(), count, topic, after)

    try:
        return run(member.once(ask()))
    except Unreachable as error:
        return f"{_LEAD}: not known without the earlier round's topic; {error}."


def _line(roster: Roster, count: int, topic: str | None, proposer: str | None) -> str:
    topic = admit_topic(roster, topic, proposer)
    if (terms := roster.terms(topic, proposer or "")).owners:  # a draft may have none yet
        require_countable(terms, count)
    names = ", ".join(["you", *option_readers(roster, topic, proposer)])
    return f"{_LEAD}{f' on the topic {topic}' if topic else ''}: {names}."
