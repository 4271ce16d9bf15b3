"""`parley auditor`"""

from pathlib import Path

import click

from parley import flags
from parley.audit.auditor import run_auditor
from parley.client import Endpoint
from parley.runtime.tasks import run_until_signalled


@click.command("auditor")
@flags.data_option
@flags.daemon_options
def command(data: Path, group: Path, key: Path, endpoint: Endpoint, metrics: str | None) -> None:
    """Run an auditor: confirm or refute each outcome, and keep a copy of the audit log."""
    run_until_signalled(run_auditor(endpoint, group=group, key=key, data=data, metrics=metrics))
