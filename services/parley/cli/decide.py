"""`parley decide`: one decision in this process, with no broker."""

from pathlib import Path

import click

from parley import flags
from parley.cli import exits, terminal
from parley.files import load_spec
from parley.files.disk import require_writable
from parley.files.receipts import save_record
from parley.protocol.local import decide_spec
from parley.protocol.local.record import record_chunks


@click.command("decide")
@click.argument("spec_path", metavar="SPEC")
@flags.options_option
@flags.rule_option
@flags.json_option
@click.option(
    "--out", type=flags.FILE, metavar="RECORD", help="Save a record that `parley verify` checks."
)
def command(
    spec_path: str,
    options_path: str | None,
    encoding: str | None,
    transpose: bool,
    rule: str,
    as_json: bool,
    out: Path | None,
) -> None:
    """Decide in this process, from a SPEC that holds every party's sheet.

    Whoever runs this sees every sheet, and nothing is signed. `-` reads standard input.
    Exits 0 when agreed and 3 on a deadlock.
    """
    if out == Path("-"):
        out, as_json = None, True
    spec = load_spec(
        spec_path, options_path, encoding=encoding, transpose=transpose, warn=terminal.warn
    )
    if out is not None:
        require_writable(out, inputs=(spec_path, options_path))
    result = decide_spec(spec, rule)
    for warning in result.warnings:
        terminal.warn(warning)
    if out is not None:
        save_record(out, record_chunks(result))
    if as_json:
        terminal.print_json_chunks(record_chunks(result))
    else:
        winner = "" if result.decision is None else terminal.describe(result.decision)
        terminal.print_status(result.status, winner, spec.title)
        terminal.print_verdicts(spec.options, result.rule, result.verdicts, result.winner)
        terminal.say()
        terminal.say(f"Rule: {result.rule}")
        terminal.say(f"Transcript SHA-256: {result.transcript.hash()}")
    raise SystemExit(exits.for_status(result.status))
