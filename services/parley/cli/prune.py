"""`parley prune`: forget an owner's old decisions."""

from contextlib import closing
from pathlib import Path

import click

from parley import flags
from parley.cli import terminal
from parley.client.owner import OwnerSession


@click.command("prune")
@flags.data_option
@click.option("--keep", type=flags.Duration(), required=True, help="How much history to keep.")
def command(data: Path, keep: float) -> None:
    """Delete your older decisions from your history, with your ballots.

    A decision stays until an hour after its deadline. Budgets still count what is deleted, and its
    id is never answered again. The daemon can go on running.
    """
    session = OwnerSession(data)
    with closing(session.records):
        count = session.prune(keep)
    terminal.say(f"Pruned {count:,} decision{'' if count == 1 else 's'}.")
