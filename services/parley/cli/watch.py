"""`parley watch`: outcomes as CloudEvents, on stdout or to a program."""

from contextlib import aclosing
from pathlib import Path

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.times import Past
from parley.client import Member
from parley.client.events.cursor import Cursor
from parley.protocol.times import to_instant
from parley.runtime.logs import log
from parley.runtime.programs import Program
from parley.runtime.tasks import run_until_signalled


@click.command("watch")
@flags.optional_data_option
@click.option("--since", type=Past(), help="Replay from a time or an age such as 2h, or `now`.")
@click.option("--once", is_flag=True, help="Stop when caught up.")
@click.option("--exec", "words", metavar="COMMAND", help="Give each event to this, on its stdin.")
@click.option(
    "--attempts",
    type=click.IntRange(min=1),
    default=5,
    show_default=True,
    help="How often to run it for one event, before setting that aside.",
)
@flags.duration_option("--exec-timeout", "60s", "How long one run may take.")
@click.option("--set-aside", "list_only", is_flag=True, help="List the events set aside, and stop.")
@click.option("--retry", is_flag=True, help="Queue the events set aside again.")
@flags.optional_member_options
def command(
    data: Path | None,
    since: int | None,
    once: bool,
    words: str | None,
    attempts: int,
    exec_timeout: float,
    list_only: bool,
    retry: bool,
    member: Member,
) -> None:
    """Print one CloudEvents JSON line for each outcome that is confirmed or refuted.

    It starts at the group's first decision, or where it last stopped with this --data. An event
    can come twice, with the same id. With --once, exits 1 if it set an event aside.
    """
    program = None if words is None else Program(words)
    if list_only or retry:
        if data is None:
            raise click.UsageError("Events are set aside in --data; give that folder.")
        _tend_set_aside(data, retry)
        if list_only or program is None:
            return
    if member.key is None:
        raise click.UsageError("Missing option '--key' (or PARLEY_KEY).")

    async def watch() -> int:
        client = await member.client(persist=not once)
        start = None if since is None else to_instant(since)
        if program:
            took_all = await client.deliver(
                program, data, since=start, follow=not once, attempts=attempts, timeout=exec_timeout
            )
            return exits.OK if took_all else exits.FAILED
        async with aclosing(client.watch(data, since=start, follow=not once)) as events:
            async for event in events:
                terminal.print_json(event)
        return exits.OK

    if (code := run_until_signalled(member.once(watch()))) is None:
        code = exits.INTERRUPTED if once else exits.OK
    raise SystemExit(code)


def _tend_set_aside(data: Path, retry: bool) -> None:
    with Cursor.open_unlocked(data) as cursor:
        if retry:
            log().info("queued_again", events=cursor.retry())
        else:
            for entry in cursor.list_set_aside():
                terminal.print_json(entry)
