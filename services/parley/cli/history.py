"""`parley history`: who asked an owner what."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from parley import flags
from parley.cli import terminal
from parley.cli.times import Past, local_time
from parley.client.owner import STATES, OwnerSession


@click.command("history")
@flags.data_option
@click.option("--proposer", metavar="NAME", help="Only what this member asked.")
@click.option("--topic", help="Only this topic.")
@click.option("--state", type=click.Choice(STATES, case_sensitive=False), help="Only this state.")
@click.option(
    "--since", type=Past(), default="1970-01-01", help="From this time or age, such as 2h."
)
@click.option(
    "--last", type=click.IntRange(min=1), help="How many.  [default: 50; with --json, all]"
)
@flags.json_option
def command(data: Path, last: int | None, as_json: bool, **wanted: Any) -> None:
    """Show who asked you what and how you answered, the oldest first."""
    session = OwnerSession(data)
    with closing(session.records):
        shown, asked = session.history(**wanted, last=last or (None if as_json else 50))
    if as_json:
        terminal.print_json({"decisions": [entry.summary() for entry in shown], "asked_by": asked})
    elif not shown:
        terminal.say("No decisions.")
    else:
        header = ["Asked", "Id", "From", "Topic", "Title", "Options", "You", "Outcome", "Why"]
        rows = []
        for entry in shown:
            who = [
                local_time(entry.asked),
                entry.id,
                entry.proposer,
                entry.topic or "",
                entry.title,
            ]
            rows.append([*who, f"{entry.options:,}", entry.state, entry.outcome or "", entry.why])
        terminal.print_table(header, rows)
        counts = ", ".join(f"{count:,} from {name}" for name, count in asked.most_common())
        terminal.say(f"Showing {len(shown):,} of {asked.total():,}: {counts}.")
