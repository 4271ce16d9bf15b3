"""`parley backup`: copy a folder that is in use."""

from pathlib import Path

import click

from parley import flags
from parley.backup import back_up
from parley.cli import terminal
from parley.runtime.tasks import run_until_signalled


@click.command("backup")
@click.argument("file", type=flags.FILE)
@click.option(
    "--data",
    type=flags.FOLDER,
    required=True,
    envvar="PARLEY_DATA",
    show_envvar=True,
    help="A member's, daemon's, broker's or host's folder.",
)
def command(file: Path, data: Path) -> None:
    """Copy a --data folder into FILE, with nothing stopped.

    FILE must be new. It holds the folder's secret keys, and is not encrypted.
    """
    if (manifest := run_until_signalled(back_up(data, file))) is None:
        raise KeyboardInterrupt
    terminal.say(f"Wrote {file}, {file.stat().st_size:,} bytes. {manifest.warning}")
