"""`parley invite`"""

from pathlib import Path

import click

from parley import flags
from parley.cli.terminal import printable
from parley.client import invite
from parley.protocol.group.revisions import ROLES
from parley.protocol.group.roster import Role
from parley.protocol.times import to_instant


@click.command("invite")
@click.argument("name")
@click.option(
    "--role",
    "roles",
    multiple=True,
    required=True,
    type=click.Choice([role for role in ROLES if role != "coordinator"], case_sensitive=False),
    help="Repeat it for several roles.",
)
@flags.duration_option("--expires", "1d", "How long the code works, up to 30d.")
@flags.data_option
def command(name: str, roles: tuple[Role, ...], expires: float, data: Path) -> None:
    """Print a code with which NAME can join the group that you host, once.

    Whoever has the code can join in that name, so send it privately. Inviting the name again
    cancels the earlier code.
    """
    code = invite(data, name, roles, expires)
    click.echo(code.encode())
    until = to_instant(code.expires).isoformat(timespec="seconds")
    advice = (
        f"Send that line to {code.name}, for `parley join`. It leads to {code.address}, and works"
        f" once, until {until}."
    )
    click.echo(printable(advice), err=True)
