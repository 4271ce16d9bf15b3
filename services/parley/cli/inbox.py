"""`parley inbox`: the decisions that wait for an owner's person."""

from contextlib import closing
from pathlib import Path

import click

from parley import clock
from parley.cli import shared, terminal
from parley.cli.times import time_left
from parley.owner.records import Records


@click.command("inbox")
@shared.data_option
@shared.json_option
def command(data: Path, as_json: bool) -> None:
    """List the decisions that wait for you, the most urgent first."""
    with closing(Records.open(data)) as records:
        now = clock.now()
        held = [entry for entry in records.held() if entry.deadline >= now]
    waiting = [entry for entry in held if entry.state == "waiting"]
    if unsent := len(held) - len(waiting):
        terminal.warn(f"ballots saved but not sent yet: {unsent}; the daemon sends them")
    if as_json:
        terminal.print_json({"decisions": [entry.summary() for entry in waiting]})
    elif not waiting:
        terminal.say("Nothing waits for you.")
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
