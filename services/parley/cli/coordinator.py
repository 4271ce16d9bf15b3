"""`parley coordinator`"""

from pathlib import Path

import click

from parley.bus.endpoint import Endpoint
from parley.cli import shared
from parley.coordinator import run_coordinator
from parley.runtime.tasks import run_until_signalled


@click.command("coordinator")
@shared.member_options
@shared.metrics_option
def command(group: Path, key: Path, endpoint: Endpoint, metrics: str | None) -> None:
    """Run a coordinator worker. It keeps no state: run as many as you like, with one key."""
    run_until_signalled(run_coordinator(endpoint, group=group, key=key, metrics=metrics))
