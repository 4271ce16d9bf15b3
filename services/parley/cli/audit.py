"""`parley audit`: keep, check and prove the audit log. See docs/audit.md."""

from pathlib import Path
from typing import Any, get_args

import click

from parley import flags
from parley.cli import exits, terminal
from parley.cli.times import Past
from parley.client import Member
from parley.client.audit import Audit, AuditLog, recheck_evidence
from parley.files.disk import STANDARD_INPUT, write_bytes
from parley.protocol.checks import Check
from parley.protocol.errors import CheckFailed
from parley.protocol.messages.shapes import Status
from parley.runtime.tasks import run, run_until_signalled

_STATUS = click.Choice(get_args(Status), case_sensitive=False)

_evidence_option = click.option(
    "--evidence", type=flags.FILE, help="Where to write evidence.  [default: a new file in --data]"
)


@click.group("audit")
def command() -> None:
    """Keep, check and prove the audit log.

    An auditor keeps a copy in its --data folder. Any other member makes one with `sync`.
    """


@command.command()
@click.option("--follow", is_flag=True, help="Keep the copy up to date until stopped.")
@flags.data_option
@flags.member_options
def sync(follow: bool, data: Path, member: Member) -> None:
    """Make a copy of the log, or bring it up to date."""
    if follow:
        run_until_signalled(member.once(AuditLog(member, data).follow()))
        return
    code = exits.OK

    def alarm(fault: CheckFailed) -> None:
        nonlocal code
        code = exits.FAILED
        terminal.print_checks([Check.failed(fault)])

    before, size = run(member.once(AuditLog(member, data).sync(alarm)))
    terminal.say(f"Records in the copy: {size:,} ({size - before:,} new).")
    raise SystemExit(code)


@command.command("log")
@click.option("--id", "prefix", metavar="ID", help="Only ids that start like this.")
@click.option("--status", "statuses", multiple=True, type=_STATUS, help="Repeat it for several.")
@click.option("--since", type=Past(), help="A time (UTC unless it says), or an age such as 2h.")
@click.option("--until", type=Past(), help="Only records stored before this.")
@click.option("--last", type=click.IntRange(1, 100_000), metavar="N", help="Only the newest N.")
@flags.data_option
@flags.group_option
@flags.json_option
def list_records(data: Path, group: Path, as_json: bool, **wanted: Any) -> None:
    """List the copy's records, oldest first, one to a line."""
    for record in AuditLog(Member(group=group), data).records(**wanted):
        if as_json:
            terminal.print_json(record)
        else:
            line = "{seq:>7}  {stored}  {id!s:32}  {status:8}  ".format_map(record)
            cause = record.get("cause")
            terminal.say(f"{line}{cause or record['transcript_sha256']}", "red" if cause else None)


@command.command()
@click.option("--size", type=click.IntRange(0), metavar="N", help="Sign the first N records only.")
@click.option("--verifier-key", is_flag=True, help="Print the key that other tools check it with.")
@flags.data_option
@flags.group_option
@flags.key_option
def checkpoint(size: int | None, verifier_key: bool, data: Path, group: Path, key: Path) -> None:
    """Print the copy's size and root hash as a signed note."""
    log = AuditLog(Member(group=group, key=key), data)
    click.echo(
        (f"{log.verifier_key()}\n" if verifier_key else log.checkpoint(size)).encode(), nl=False
    )


@command.command()
@click.argument("id")
@click.option("--out", default=STANDARD_INPUT, metavar="FILE", help="Write the proof here.")
@flags.data_option
@flags.group_option
@flags.key_option
def prove(id: str, out: str, data: Path, group: Path, key: Path) -> None:
    """Prove that decision ID is in the log. `parley verify --proof` checks the proof."""
    log = AuditLog(Member(group=group, key=key), data)
    log.require_writable(out)
    proof = log.prove(id).encode()
    if out == STANDARD_INPUT:
        click.echo(proof, nl=False)
    else:
        write_bytes(out, proof, mode=0o644)


@command.command()
@flags.duration_option("--grace", "1m", "How long a receipt may wait for its audit record.")
@_evidence_option
@flags.data_option
@flags.member_options
@flags.json_option
def verify(grace: float, evidence: Path | None, data: Path, member: Member, as_json: bool) -> None:
    """Compare the broker's whole log with the copy. Exits 1 on any difference."""
    _conclude(run(member.once(AuditLog(member, data).verify(grace, evidence))), as_json)


@command.command()
@click.argument("path", metavar="CHECKPOINT")
@_evidence_option
@flags.data_option
@flags.member_options
@flags.json_option
def compare(path: str, evidence: Path | None, data: Path, member: Member, as_json: bool) -> None:
    """Check another member's CHECKPOINT against the copy.

    Connects to the broker only if the copy is the shorter. Exits 1 if they differ.
    """
    _conclude(run(member.once(AuditLog(member, data).compare(path, evidence))), as_json)


@command.command()
@click.argument("path", metavar="EVIDENCE")
@flags.optional_member_options
@flags.json_option
def recheck(path: str, member: Member, as_json: bool) -> None:
    """Check someone else's EVIDENCE of faults. It takes no copy of the log.

    Exits 0 if every fault is real, 1 if one is not, and 5 if some need the broker and no key is
    given.
    """
    checks = run(member.once(recheck_evidence(member, path)))
    states = {check.state for check in checks}
    if "failed" in states:
        code, verdict = exits.FAILED, "The evidence does not hold."
    elif "skipped" in states:
        code, verdict = exits.UNCONFIRMED, "The signatures hold; give --key to ask the broker."
    else:
        code, verdict = exits.OK, "The evidence holds."
    terminal.conclude(code, verdict, checks, as_json)


def _conclude(audit: Audit, as_json: bool) -> None:
    code, verdict, path = exits.FAILED, f"Failed, and {audit.evidence}", None
    if audit.evidence is None:
        code, verdict = exits.OK, "Verified."
    elif isinstance(audit.evidence, Path):
        path = str(audit.evidence)
        verdict = f"Failed. Others can check the evidence with: parley audit recheck {path}"
    terminal.conclude(code, verdict, audit.checks, as_json, evidence=path)
