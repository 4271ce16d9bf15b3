"""`parley propose`: put options to the owners."""

import sys
from pathlib import Path
from typing import Any

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.outcomes import live_progress, print_standing, save_receipt
from parley.cli.readers import dry_readers_line, readers_line, tell
from parley.client import Member, Standing, Unconfirmed
from parley.files import Notes, load_options
from parley.files.disk import require_writable
from parley.protocol.choice.options import Options
from parley.runtime.tasks import run_until_signalled


@click.command("propose")
@click.argument("file")
@flags.table_options
@click.option("--title", help="In place of the file's own title.")
@click.option("--topic", help="Decides which owners are asked, and with which sheet.")
@flags.duration_option("--timeout", "30s", "How long the owners have, such as 90s, 5m or 2d.")
@click.option("--id", "retry_key", metavar="KEY", help="Repeating a KEY repeats no decision.")
@click.option(
    "--after",
    metavar="ID",
    help="The deadlock, timeout or decline that this follows. Its topic is kept.",
)
@click.option("--no-wait", is_flag=True, help="Print the id once the proposal is stored.")
@click.option("--dry-run", is_flag=True, help="Show the options as they were read; send nothing.")
@click.option("--out", type=flags.FILE, metavar="RECEIPT", help="Save the receipt.")
@flags.patience_option
@flags.json_option
@flags.optional_member_options
def command(
    file: str,
    encoding: str | None,
    transpose: bool,
    title: str | None,
    topic: str | None,
    timeout: float,
    retry_key: str | None,
    after: str | None,
    no_wait: bool,
    dry_run: bool,
    out: Path | None,
    patience: float,
    as_json: bool,
    member: Member,
) -> None:
    """Put the options in FILE to the owners, and wait for the confirmed outcome.

    FILE is a table (CSV, TSV, xlsx) or a JSON, TOML or YAML file; only its title and options are
    sent. Exits 0 when agreed, 3 on a deadlock, 4 on a timeout or decline, and 5 if the wait ends
    before the outcome is confirmed.
    """
    own_title, options, notes = load_options(
        file, encoding=encoding, transpose=transpose, warn=terminal.warn
    )
    title = own_title if title is None else title
    if dry_run:
        readers = dry_readers_line(member, len(options), topic, after)
        _preview(title, options, notes, readers, as_json)
        return
    if member.key is None:
        raise click.UsageError("Missing option '--key' (or PARLEY_KEY).")
    if out and no_wait:
        raise click.UsageError(
            "With --no-wait there is no receipt yet; use `parley receipt` later."
        )
    if out:
        require_writable(out, inputs=(file, member.group, member.key))
    if notes.has_doubts() and sys.stdin.isatty() and terminal.has_audience():
        click.confirm("A proposal cannot be withdrawn. Send it as read?", abort=True, err=True)

    sent: list[str] = []

    async def propose() -> Standing:
        client = await member.client()
        tell(await readers_line(client, len(options), topic, after))
        question: dict[str, Any] = {
            "id": retry_key,
            "topic": topic,
            "after": after,
            "on_id": sent.append,
        }
        if no_wait:
            id = await client.propose(title, options, timeout, **question)
            return await client.look_up(id) if retry_key else Standing(id)
        try:
            with live_progress() as show:
                finding = await client.decide(
                    title, options, timeout, patience=patience, on_progress=show, **question
                )
        except Unconfirmed as error:
            terminal.warn(f"{error}. Go on with `parley status {error.id} --wait`")
            return error.standing
        return Standing.of(finding)

    if (standing := run_until_signalled(member.once(propose()))) is None:
        terminal.warn(
            f"interrupted, which withdraws nothing. Go on with `parley status {sent[0]} --wait`"
            if sent
            else "interrupted before anything was sent"
        )
        raise SystemExit(exits.INTERRUPTED)
    try:
        if out and standing.finding:
            save_receipt(standing.finding, out)
    finally:  # a closed pipe must not lose the receipt, nor a full disk the outcome
        if out != Path("-") or not standing.finding:
            _print(standing, as_json, only_id=no_wait)
    raise SystemExit(exits.OK if no_wait else exits.for_status(standing.status, standing.confirmed))


def _preview(title: str, options: Options, notes: Notes, readers: str, as_json: bool) -> None:
    if as_json:
        tell(readers)
        read = {"notes": notes} if notes != Notes() else {}
        terminal.print_json({"title": title, **options.to_document(), **read})
    else:
        terminal.say(title, bold=True)
        terminal.print_options(options)
        for name, unit in notes.units.items():
            terminal.say(f"Unit of {name}: {unit}" + (", so 15% is 0.15" if "%" in unit else ""))
        for line in notes.left_out():
            terminal.say(f"Left out {line}")
        terminal.say(readers)
        terminal.say("Nothing was signed or sent.")


def _print(standing: Standing, as_json: bool, *, only_id: bool) -> None:
    if as_json:
        terminal.print_json_chunks(standing.json_chunks())
    elif only_id:
        terminal.say(standing.id)
    else:
        print_standing(standing)
