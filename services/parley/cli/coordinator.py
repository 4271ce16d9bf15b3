"""`parley coordinator`"""

from typing import Any

import click

from parley import flags
from parley.client import Endpoint
from parley.coordinator import run_coordinator
from parley.runtime.tasks import run_until_signalled


@click.command("coordinator")
@flags.daemon_options
def command(endpoint: Endpoint, **settings: Any) -> None:
    """Run a coordinator worker. It keeps no state: run as many as you like, with one key."""
    run_until_signalled(run_coordinator(endpoint, **settings))
