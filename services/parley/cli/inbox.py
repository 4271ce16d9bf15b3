"""`parley inbox`: the decisions that wait for an owner's person."""

from contextlib import closing
from pathlib import Path

import click

from parley import clock
from parley.cli import shared, terminal
from parley.cli.desk import daemon_settings
from parley.cli.times import time_left
from parley.owner.inbox import held_inbox, whole_inbox
from parley.owner.records import Records
from parley.protocol.errors import ParleyError
from parley.runtime.tasks import run


@click.command("inbox")
@shared.data_option
@shared.json_option
@shared.group_option
@shared.optional_key_option
@shared.connection_options
def command(data: Path, as_json: bool, **_: object) -> None:
    """List the open decisions that you have not answered, the most urgent first.

    The group, key and server are the daemon's unless you give others.
    """
    with closing(Records.open(data)) as records:
        try:
            inbox, complete = run(whole_inbox(records, *daemon_settings(records, data))), True
        except ParleyError as error:
            terminal.warn(f"cannot ask the broker, so open decisions may be missing here: {error}")
            inbox, complete = held_inbox(records, clock.now()), False
    waiting, unsent, now = inbox
    if unsent:
        terminal.warn(f"ballots saved but not sent yet: {unsent}; the daemon sends them")
    if as_json:
        decisions = [entry.summary() for entry in waiting]
        terminal.print_json({"decisions": decisions, "complete": complete})
    elif not waiting:
        terminal.say("Nothing waits for you." if complete else f"{data} holds none that waits.")
    else:
        rows = [
            [
                e.id,
                e.proposer,
                e.topic or "",
                e.title,
                f"{e.options:,}",
                time_left(e.deadline, now),
                e.why,
            ]
            for e in waiting
        ]
        terminal.print_table(["Id", "From", "Topic", "Title", "Options", "Time left", "Why"], rows)
        terminal.say(f"Answer one with `parley answer ID --data {data}`.")
