"""`parley watch`: outcomes as CloudEvents, on stdout, to a program or to a webhook."""

import os
from contextlib import aclosing
from pathlib import Path

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.times import Past
from parley.client import Member
from parley.client.events import Webhook, list_set_aside, retry_set_aside
from parley.files.text import read_text
from parley.protocol.errors import InputError
from parley.protocol.times import to_instant
from parley.runtime.logs import log
from parley.runtime.programs import Program
from parley.runtime.tasks import run_until_signalled

_SECRET = "PARLEY_WEBHOOK_SECRET"


@click.command("watch")
@flags.optional_data_option
@click.option("--since", type=Past(), help="Replay from a time or an age such as 2h, or `now`.")
@click.option("--once", is_flag=True, help="Stop when caught up.")
@click.option("--exec", "words", metavar="COMMAND", help="Give each event to this, on its stdin.")
@flags.duration_option("--exec-timeout", "60s", "How long one run may take.")
@click.option(
    "--webhook", metavar="URL", envvar="PARLEY_WEBHOOK", help="Post each event here, signed."
)
@click.option(
    "--webhook-secret-file",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help=f"Holds the signing secret.  [default: the secret in {_SECRET}]",
)
@flags.duration_option("--give-up-after", "3d", "Set an event aside once it has failed this long.")
@click.option("--attempts", type=click.IntRange(min=1), help="Or once it has failed this often.")
@click.option("--set-aside", "list_only", is_flag=True, help="List the events set aside, and stop.")
@click.option("--retry", is_flag=True, help="Queue the events set aside again.")
@flags.metrics_option
@flags.optional_member_options
def command(
    data: Path | None,
    since: int | None,
    once: bool,
    words: str | None,
    exec_timeout: float,
    webhook: str | None,
    webhook_secret_file: Path | None,
    give_up_after: float,
    attempts: int | None,
    list_only: bool,
    retry: bool,
    metrics: str | None,
    member: Member,
) -> None:
    """Print one CloudEvents JSON line for each outcome that is confirmed or refuted.

    It starts at the group's first decision, or where it last stopped with this --data. An event
    can come twice, with the same id. With --once, exits 1 if an event was not delivered.
    """
    if words is not None and webhook is not None:
        raise click.UsageError("Give --exec or --webhook, but not both.")
    receiver: Program | Webhook | None = None if words is None else Program(words)
    if webhook is not None and not list_only:
        receiver = Webhook(webhook, _secret(webhook_secret_file))
    if list_only or retry:
        if data is None:
            raise click.UsageError("Events are set aside in --data; give that folder.")
        _tend_set_aside(data, retry)
        if list_only or receiver is None:
            return
    if member.key is None:
        raise click.UsageError("Missing option '--key' (or PARLEY_KEY).")

    async def watch() -> int:
        if metrics:
            member.serve_metrics(metrics)
        client = await member.client(persist=not once)
        start = None if since is None else to_instant(since)
        if receiver:
            took_all = await client.deliver(
                receiver,
                data,
                since=start,
                follow=not once,
                attempts=attempts,
                give_up_after=give_up_after,
                timeout=None if words is None else exec_timeout,
            )
            return exits.OK if took_all else exits.FAILED
        async with aclosing(client.watch(data, since=start, follow=not once)) as events:
            async for event in events:
                terminal.print_json(event)
        return exits.OK

    if (code := run_until_signalled(member.once(watch()))) is None:
        code = exits.INTERRUPTED if once else exits.OK
    raise SystemExit(code)


def _secret(path: Path | None) -> str:
    if path is None:
        if _SECRET not in os.environ:
            raise click.UsageError(f"A webhook needs {_SECRET} or --webhook-secret-file.")
        return os.environ[_SECRET]
    try:
        return read_text(path)
    except InputError:
        # The path is not quoted, in case the secret itself was typed there.
        raise InputError("--webhook-secret-file names no text file that can be read") from None


def _tend_set_aside(data: Path, retry: bool) -> None:
    if retry:
        log().info("queued_again", events=retry_set_aside(data))
    else:
        for entry in list_set_aside(data):
            terminal.print_json(entry)
