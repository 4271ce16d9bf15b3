"""`parley report`: a receipt or a local record as one HTML page."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from parley.cli import exits, terminal
from parley.client import verify_file
from parley.files.disk import require_writable, write_bytes
from parley.flags import FILE, group_option
from parley.protocol.checks import Check
from parley.protocol.errors import ParleyError
from parley.report.facts import Facts, Failure, facts_of
from parley.report.page import is_page, render


@click.command()
@click.argument("receipt")
@click.option("--out", required=True, type=FILE, help="The page to write, or - to print it.")
@click.option("--no-verdicts", is_flag=True, help="Leave out every score and red line.")
@group_option
def command(receipt: str, out: Path, no_verdicts: bool, group: Path) -> None:
    """Check RECEIPT, a signed receipt or a local record, and write it as one HTML page.

    The page shows the verdicts that RECEIPT holds. Exits 1 if a check fails, and 5 if the outcome
    is not confirmed; the page then says so.
    """
    require_writable(out, inputs=(receipt, group))
    try:
        facts = facts_of(verify_file(receipt, group))
    except ParleyError:
        _withdraw(out)
        raise
    if no_verdicts and isinstance(facts, Facts):
        facts = replace(facts, verdicts={})
    page = render(facts).encode()
    if str(out) == "-":
        click.echo(page)
    else:
        write_bytes(out, page)
        terminal.say(f"Wrote {out}.")

    if isinstance(facts, Failure):
        terminal.warn(f"a check failed, so the page shows no outcome: {facts.checks[0].detail}")
        raise SystemExit(exits.FAILED)
    if facts.sealed and facts.verdicts:
        terminal.warn("the page shows sealed verdicts; --no-verdicts makes one to pass around")
    if facts.trust == "unconfirmed":
        terminal.warn("the outcome is not confirmed; save the receipt again once it is")
        raise SystemExit(exits.UNCONFIRMED)


def _withdraw(out: Path) -> None:
    """An earlier report would pass for this file's. Anything else at `out` is left alone."""
    start = b""
    with suppress(OSError):
        if str(out) != "-" and out.is_file():
            with out.open("rb") as file:
                start = file.read(1024)
    if is_page(start):
        unread = Check("reading", "failed", "it could not be checked; `parley verify` says why")
        write_bytes(out, render(Failure([unread])).encode())
        terminal.warn(f"{out} held an earlier report, and now says that this file failed")
