"""`parley restore`: make a folder from a backup."""

from pathlib import Path

import click

from parley import flags
from parley.backup import restore
from parley.cli import terminal
from parley.runtime.tasks import run_until_signalled


@click.command("restore")
@click.argument("file", type=flags.FILE)
@click.option("--data", type=flags.FOLDER, required=True, help="A new or empty folder.")
def command(file: Path, data: Path) -> None:
    """Make a --data folder from a FILE that `parley backup` wrote.

    First stop whatever still runs on the old folder: one key must never work from two.
    """
    if (manifest := run_until_signalled(restore(file, data))) is None:
        raise KeyboardInterrupt
    terminal.say(f"Restored {data} as it was at {manifest.taken}.")
    if (data / "owner.db").exists():
        terminal.say(
            "Blind proposals made before now will wait in your inbox. Answer one only if you have"
            " not yet: two different ballots give every verdict away."
        )
