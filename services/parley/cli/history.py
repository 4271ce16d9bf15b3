"""`parley history`: who asked an owner what."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import get_args

import click

from parley.cli import shared, terminal
from parley.cli.times import Past, local_time
from parley.owner.records import Entry, Records, State
from parley.protocol.choice.values import fold
from parley.protocol.group.topics import topic_key


@click.command("history")
@shared.data_option
@click.option("--proposer", metavar="NAME", help="Only what this member asked.")
@click.option("--topic", help="Only this topic.")
@click.option(
    "--state", type=click.Choice(get_args(State), case_sensitive=False), help="Only this state."
)
@click.option(
    "--since", type=Past(), default="1970-01-01", help="From this time or age, such as 2h."
)
@click.option(
    "--last", type=click.IntRange(min=1), help="How many.  [default: 50; with --json, all]"
)
@shared.json_option
def command(
    data: Path,
    proposer: str | None,
    topic: str | None,
    state: State | None,
    since: int,
    last: int | None,
    as_json: bool,
) -> None:
    """Show who asked you what and how you answered, the oldest first."""

    def is_wanted(entry: Entry) -> bool:
        return (
            entry.asked >= since
            and state in (None, entry.state)
            and (proposer is None or fold(proposer) == fold(entry.proposer))
            and (topic is None or fold(topic) == topic_key(entry.topic))
        )

    limit = last or (None if as_json else 50)
    shown: list[Entry] = []
    asked = Counter[str]()
    with closing(Records.open(data)) as records:
        for entry in filter(is_wanted, records.history()):
            asked[entry.proposer] += 1
            if limit is None or len(shown) < limit:
                shown.append(entry)
    shown.reverse()
    if as_json:
        terminal.print_json({"decisions": [entry.summary() for entry in shown], "asked_by": asked})
    elif not shown:
        terminal.say("No decisions.")
    else:
        header = ["Asked", "Id", "From", "Topic", "Title", "Options", "You", "Outcome", "Why"]
        terminal.print_table(header, list(map(_row, shown)))
        counts = ", ".join(f"{count:,} from {name}" for name, count in asked.most_common())
        terminal.say(f"Showing {len(shown):,} of {asked.total():,}: {counts}.")


def _row(entry: Entry) -> list[str]:
    asked = [local_time(entry.asked), entry.id, entry.proposer, entry.topic or "", entry.title]
    return [*asked, f"{entry.options:,}", entry.state, entry.outcome or "", entry.why]
