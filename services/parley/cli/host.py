"""`parley host`"""

from typing import Any, get_args

import click

from parley import flags
from parley.cli.broker import archive_option, keep_option
from parley.host import run_host
from parley.protocol.choice.rules import RULES
from parley.protocol.group.modes import ModeName
from parley.runtime.tasks import run_until_signalled


@click.command("host")
@click.argument("name")
@flags.data_option
@click.option("--host", metavar="ADDR", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 takes any free one.  [default: 4222]"
)
@click.option("--address", metavar="NAME", help="What members call this machine, if not --host.")
@click.option(
    "--ballots",
    type=click.Choice(get_args(ModeName), case_sensitive=False),
    help="Who sees verdicts, in a new group.  [default: sealed]",
)
@click.option(
    "--rule",
    type=click.Choice(RULES, case_sensitive=False),
    help="The rule of a new group.  [default: as for `parley group new`]",
)
@keep_option
@archive_option
def command(name: str, **settings: Any) -> None:
    """Make the group NAME if the folder is new, and run its broker, coordinator and auditor.

    Whichever of them dies is started again. The folder remembers the address and the port. Add
    members with `parley invite`.
    """
    run_until_signalled(run_host(name, **settings))
