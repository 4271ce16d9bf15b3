"""`parley owner`"""

from pathlib import Path
from typing import Any

import click

from parley import flags
from parley.client import Endpoint
from parley.owner import DEFAULT_PER_HOUR, Policy, notify_hook, run_owner
from parley.runtime.tasks import run_until_signalled


@click.command("owner")
@click.option(
    "--sheet",
    type=click.Path(exists=True, path_type=Path),
    help="Your sheet, or a folder with one for each topic. Edits apply at once."
    "  [default: `sheets` in your folder]",
)
@flags.data_option
@click.option("--ask", is_flag=True, help="Hold every decision for `parley answer`.")
@click.option(
    "--notify",
    multiple=True,
    metavar="COMMAND|URL",
    help="Tell you by running this, with JSON on stdin, or through this Apprise URL."
    " URLs that hold a secret belong in PARLEY_NOTIFY.",
)
@click.option("--notify-details", is_flag=True, help="Send titles and reasons to those URLs too.")
@click.option("--allow", multiple=True, metavar="NAME", help="Answer only these proposers.")
@click.option(
    "--per-hour",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Decline past this many proposals an hour.  [default: {DEFAULT_PER_HOUR}]",
)
@click.option("--trust", multiple=True, metavar="NAME", help="Never hold these for probing.")
@click.option("--policy", type=flags.FILE, help="A file that sets those three by topic.")
@flags.daemon_options
def command(
    sheet: Path | None,
    notify: tuple[str, ...],
    notify_details: bool,
    allow: tuple[str, ...],
    per_hour: int | None,
    trust: tuple[str, ...],
    policy: Path | None,
    endpoint: Endpoint,
    **settings: Any,
) -> None:
    """Run an owner's daemon. The sheet never leaves this process.

    A decision that has no sheet, or that probes a red line, waits in `parley inbox`.
    """
    if policy and (allow or trust or per_hour is not None):
        raise click.UsageError("Give --policy, or --allow, --per-hour and --trust, but not both.")
    per_hour = DEFAULT_PER_HOUR if per_hour is None else per_hour
    from_flags = Policy(list(allow) or None, per_hour, trusted=list(trust))
    hook = notify_hook(notify, notify_details)
    run_until_signalled(
        run_owner(sheet, endpoint, policy=policy or from_flags, notify=hook, **settings)
    )
