"""`parley coordinator`"""

from pathlib import Path

import click

from parley import flags
from parley.client import Endpoint
from parley.coordinator import run_coordinator
from parley.runtime.tasks import run_until_signalled


@click.command("coordinator")
@flags.daemon_options
def command(group: Path, key: Path, endpoint: Endpoint, metrics: str | None) -> None:
    """Run a coordinator worker. It keeps no state: run as many as you like, with one key."""
    run_until_signalled(run_coordinator(endpoint, group=group, key=key, metrics=metrics))
