"""`parley drafts`: a person reads, accepts or discards what their assistant has drafted."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.times import local_time
from parley.client import MemberSession
from parley.client.drafts import Drafts, Listed
from parley.client.reviews import Review
from parley.runtime.tasks import run

Result = TypeVar("Result")


@click.group("drafts")
def command() -> None:
    """What your assistant has drafted through parley-mcp. None of it counts until you accept."""


@command.command("list")
@flags.data_option
@flags.json_option
def list_drafts(data: Path, as_json: bool) -> None:
    """List the drafts, the newest first."""

    async def waiting(drafts: Drafts) -> list[Listed]:
        return drafts.waiting()

    found = _with_drafts(data, waiting)
    if as_json:
        terminal.print_json({"drafts": [each._asdict() for each in found]})
    elif found:
        rows = [[d.id, d.kind, local_time(d.made) if d.made else "", d.about] for d in found]
        terminal.print_table(["Id", "Kind", "Drafted", "About"], rows)
    else:
        terminal.say("No draft waits for you.")


@command.command()
@click.argument("id")
@flags.data_option
def show(id: str, data: Path) -> None:
    """Show what a draft would sign or save."""
    _show(id, data)


@command.command()
@click.argument("id")
@flags.data_option
@click.option("--yes", "-y", is_flag=True, help="Accept without asking.")
def accept(id: str, data: Path, yes: bool) -> None:
    """Show a draft, and carry it out if you agree."""
    review = _show(id, data)
    if not yes and not sys.stdin.isatty():
        raise click.UsageError("There is no terminal to ask you in; give --yes.")
    terminal.say()
    if not yes and not click.confirm(f"{review.action}?"):
        terminal.say("Nothing was done, and the draft still waits.")
        raise SystemExit(exits.FAILED)
    terminal.say(_with_drafts(data, lambda drafts: drafts.accept(id, review.digest)).message)


@command.command()
@click.argument("id")
@flags.data_option
def discard(id: str, data: Path) -> None:
    """Delete a draft."""

    async def remove(drafts: Drafts) -> None:
        drafts.discard(id)

    _with_drafts(data, remove)
    terminal.say("Discarded.")


def _show(id: str, data: Path) -> Review:
    review = _with_drafts(data, lambda drafts: drafts.review(id))
    for line in review.lines():
        terminal.say(line)
    return review


def _with_drafts(data: Path, job: Callable[[Drafts], Awaitable[Result]]) -> Result:
    async def main() -> Result:
        async with MemberSession(data) as session:
            return await job(Drafts(session))

    return run(main())
