"""`parley auditor`"""

from typing import Any

import click

from parley import flags
from parley.audit.auditor import run_auditor
from parley.client import Endpoint
from parley.runtime.tasks import run_until_signalled


@click.command("auditor")
@flags.data_option
@flags.daemon_options
def command(endpoint: Endpoint, **settings: Any) -> None:
    """Run an auditor: confirm or refute each outcome, and keep a copy of the audit log."""
    run_until_signalled(run_auditor(endpoint, **settings))
