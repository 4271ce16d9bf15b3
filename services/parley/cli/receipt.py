"""`parley receipt`: save what proves a decision."""

from pathlib import Path

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.outcomes import save_receipt
from parley.client import Member, Standing
from parley.files.disk import require_writable
from parley.protocol.errors import InputError
from parley.runtime.tasks import run


@click.command("receipt")
@click.argument("id")
@click.option("--out", type=flags.FILE, default="-", metavar="RECEIPT", help="The file to write.")
@flags.member_options
def command(id: str, out: Path, member: Member) -> None:
    """Save a decision's receipt with its confirmations, for `parley verify` and `parley report`.

    It holds the verdicts that this member may see. Exits 5 if the decision is not confirmed yet.
    ID may be the key that you gave `propose --id`.
    """
    require_writable(out, inputs=(member.group, member.key))

    async def look_up() -> Standing:
        return await (await member.client()).look_up(id)

    standing = run(member.once(look_up()))
    if standing.finding:
        save_receipt(standing.finding, out)
    elif standing.status != "open":
        raise InputError(f"this member took no part in {id}, and cannot read its receipt")
    if not standing.confirmed:
        state = "is not confirmed yet" if standing.finding else "is still open"
        terminal.warn(f"{id} {state}; `parley status {id} --wait` waits for it")
        raise SystemExit(exits.UNCONFIRMED)
