"""`parley watch`: outcomes as CloudEvents, on stdout or to a program."""

from contextlib import aclosing
from pathlib import Path

import click

from parley.cli import exits, shared, terminal
from parley.cli.times import Past
from parley.client import Endpoint, connect
from parley.client.events.cursor import Cursor
from parley.client.events.delivery import deliver
from parley.client.events.watcher import Watcher
from parley.runtime.logs import log
from parley.runtime.programs import Program
from parley.runtime.tasks import run_until_signalled


@click.command("watch")
@click.option("--data", type=shared.FOLDER, help="Keep the cursor here, and resume from it.")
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
@click.option(
    "--exec-timeout",
    type=shared.Duration(),
    default="60s",
    show_default=True,
    help="How long one run may take.",
)
@click.option("--set-aside", "list_only", is_flag=True, help="List the events set aside, and stop.")
@click.option("--retry", is_flag=True, help="Queue the events set aside again.")
@shared.group_option
@shared.optional_key_option
@shared.endpoint_options
def command(
    data: Path | None,
    since: int | None,
    once: bool,
    words: str | None,
    attempts: int,
    exec_timeout: float,
    list_only: bool,
    retry: bool,
    group: Path,
    key: Path | None,
    endpoint: Endpoint,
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
    if key is None:
        raise click.UsageError("Missing option '--key' (or PARLEY_KEY).")

    async def watch() -> int:
        code = exits.OK
        async with (
            connect(endpoint, group=group, key=key, persist=not once) as client,
            Cursor.open(data, client.membership.identity(), since) as cursor,
            aclosing(Watcher(client.bus, client.membership, cursor).events(not once)) as events,
        ):
            log().info("ready", role="watcher", member=client.bus.member)
            async for event in events:
                if program is None:
                    terminal.print_json(event)
                elif not await deliver(event, program, cursor, attempts, exec_timeout):
                    code = exits.FAILED
        return code

    if (code := run_until_signalled(watch())) is None:
        code = exits.INTERRUPTED if once else exits.OK
    raise SystemExit(code)


def _tend_set_aside(data: Path, retry: bool) -> None:
    with Cursor.open_unlocked(data) as cursor:
        if retry:
            log().info("queued_again", events=cursor.retry())
        else:
            for entry in cursor.list_set_aside():
                terminal.print_json(entry)
