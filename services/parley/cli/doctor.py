"""`parley doctor`: what is wrong, and what to do."""

from pathlib import Path

import click

from parley.cli import exits
from parley.cli.terminal import print_json, say
from parley.client.doctor import examine
from parley.files.folder import Folder
from parley.flags import data_option, json_option
from parley.runtime.tasks import run

_COLORS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@data_option
@click.option(
    "--sheet",
    type=click.Path(path_type=Path),
    help="A sheet, or a folder of them.  [default: `sheets` in your folder]",
)
@json_option
def command(data: Path, sheet: Path | None, as_json: bool) -> None:
    """Check your key, sheets and clock, the broker, changes that wait, and who is up.

    Exits 1 if a check fails, and 0 if there are only warnings.
    """
    found = run(examine(Folder.open(data), sheet))
    has_failed = any(diagnosis.state == "failed" for diagnosis in found)
    if as_json:
        print_json({"ok": not has_failed, "checks": [diagnosis._asdict() for diagnosis in found]})
    else:
        for check, state, detail, remedy in found:
            say(f"{state:8} {check:7} {detail}", _COLORS[state])
            if remedy:
                say(f"{'':16} {remedy}")
    click.get_current_context().exit(exits.FAILED if has_failed else exits.OK)
