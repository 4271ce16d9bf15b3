"""`parley inbox`: the decisions that wait for an owner's person."""

from contextlib import aclosing
from pathlib import Path

import click

from parley import flags
from parley.cli import terminal
from parley.cli.times import time_left
from parley.client.owner import Inbox, OwnerSession
from parley.runtime.tasks import run


@click.command("inbox")
@flags.data_option
@flags.json_option
@flags.owner_options
def command(data: Path, as_json: bool, **_: object) -> None:
    """List the open decisions that you have not answered, the most urgent first.

    The group, key and server are the daemon's unless you give others.
    """

    async def ask() -> Inbox:
        async with aclosing(OwnerSession(data, **flags.owner_settings())) as session:
            return await session.inbox()

    waiting, unsent, now, gap = run(ask())
    if gap:
        terminal.warn(gap)
    if unsent:
        terminal.warn(f"ballots saved but not sent yet: {unsent}; the daemon sends them")
    if as_json:
        decisions = [entry.summary() for entry in waiting]
        terminal.print_json({"decisions": decisions, "complete": not gap})
    elif not waiting:
        terminal.say(f"{data} holds none that waits." if gap else "Nothing waits for you.")
    else:
        rows = []
        for entry in waiting:
            asked = [entry.id, entry.proposer, entry.topic or "", entry.title, f"{entry.options:,}"]
            rows.append([*asked, time_left(entry.deadline, now), entry.why])
        terminal.print_table(["Id", "From", "Topic", "Title", "Options", "Time left", "Why"], rows)
        terminal.say(f"Answer one with `parley answer ID --data {data}`.")
