"""`parley audit`: keep, check and prove the audit log. See docs/audit.md."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NoReturn, TypeVar, get_args

import click

from parley.audit_log.comparison import Comparison, compare_with_broker, compare_with_member, reach
from parley.audit_log.copy import FILE_NAME, Copy, inclusion
from parley.audit_log.listing import Filter, listing
from parley.audit_log.mirror import catch_up, keep_copy
from parley.audit_log.recheck import recheck
from parley.bus.bus import Bus, open_bus
from parley.bus.endpoint import Endpoint
from parley.cli import exits, shared, terminal
from parley.cli.times import Past
from parley.files import read_text
from parley.files.disk import STANDARD_INPUT, display_name, require_writable, write_bytes
from parley.files.json_reader import parse_json
from parley.files.membership import Membership, load_group
from parley.protocol.checks import Check
from parley.protocol.errors import CheckFailed, InputError, ParleyError
from parley.protocol.group.identity import Identity
from parley.protocol.log.checkpoints import note_key, sign_checkpoint, verify_checkpoint
from parley.protocol.log.evidence import parse_evidence
from parley.protocol.log.proofs import format_proof
from parley.protocol.messages.shapes import Status
from parley.runtime.logs import log
from parley.runtime.tasks import run, run_until_signalled, together

Result = TypeVar("Result")

_STATUS = click.Choice(get_args(Status), case_sensitive=False)

_evidence_option = click.option(
    "--evidence", type=shared.FILE, help="Where to write evidence.  [default: a new file in --data]"
)


@click.group("audit")
def command() -> None:
    """Keep, check and prove the audit log.

    An auditor keeps a copy in its --data folder. Any other member makes one with `sync`.
    """


@command.command()
@click.option("--follow", is_flag=True, help="Keep the copy up to date until stopped.")
@shared.data_option
@shared.member_options
def sync(follow: bool, data: Path, group: Path, key: Path, endpoint: Endpoint) -> None:
    """Make a copy of the log, or bring it up to date."""
    membership = Membership(group, key)
    identity, faults = membership.identity(), 0

    def alarm(fault: CheckFailed) -> None:
        nonlocal faults
        faults += 1
        terminal.print_checks([Check.failed(fault)])

    async def keep(copy: Copy) -> None:
        async with open_bus(endpoint, membership, persist=True) as bus:
            log().info("ready", role="follower", member=identity.name, group=identity.group.id)
            await together(bus.connection.until_refused(), keep_copy(bus, membership, copy))

    with Copy.open(data, identity) as copy:
        if follow:
            run_until_signalled(keep(copy))
            return
        before = copy.tree().size
        try:
            _on_bus(endpoint, membership, lambda bus: catch_up(bus, copy, identity.group, alarm))
        except CheckFailed as fault:
            alarm(fault)
        size = copy.tree().size
    terminal.say(f"Records in the copy: {size:,} ({size - before:,} new).")
    raise SystemExit(exits.FAILED if faults else exits.OK)


@command.command("log")
@click.option("--id", "prefix", metavar="ID", help="Only ids that start like this.")
@click.option("--status", "statuses", multiple=True, type=_STATUS, help="Repeat it for several.")
@click.option("--since", type=Past(), help="A time (UTC unless it says), or an age such as 2h.")
@click.option("--until", type=Past(), help="Only records stored before this.")
@click.option("--last", type=click.IntRange(1, 100_000), metavar="N", help="Only the newest N.")
@shared.data_option
@shared.group_option
@shared.json_option
def list_records(
    prefix: str | None,
    statuses: tuple[str, ...],
    since: int | None,
    until: int | None,
    last: int | None,
    data: Path,
    group: Path,
    as_json: bool,
) -> None:
    """List the copy's records, oldest first, one to a line."""
    trusted = load_group(group)
    wanted = Filter("" if prefix is None else _id_prefix(prefix), statuses, since, until, last)
    with Copy.existing(data, trusted) as copy:
        for record in listing(copy, trusted, wanted):
            if as_json:
                terminal.print_json(record)
            else:
                line = "{seq:>7}  {stored}  {id!s:32}  {status:8}  ".format_map(record)
                cause = record.get("cause")
                terminal.say(
                    f"{line}{cause or record['transcript_sha256']}", "red" if cause else None
                )


@command.command()
@click.option("--size", type=click.IntRange(0), metavar="N", help="Sign the first N records only.")
@click.option("--verifier-key", is_flag=True, help="Print the key that other tools check it with.")
@shared.data_option
@shared.group_option
@shared.key_option
def checkpoint(size: int | None, verifier_key: bool, data: Path, group: Path, key: Path) -> None:
    """Print the copy's size and root hash as a signed note."""
    identity = Membership(group, key).identity()
    with Copy.existing(data, identity.group, identity.name) as copy:
        if size is not None and size > (held := copy.tree().size):
            raise InputError(f"--size {size} is past the end of the copy, which holds {held:,}")
        if verifier_key:
            click.echo(str(note_key(identity.group, identity.member)))
        else:
            click.echo(sign_checkpoint(identity, copy.tree(size)).encode(), nl=False)


@command.command()
@click.argument("id")
@click.option("--out", default=STANDARD_INPUT, metavar="FILE", help="Write the proof here.")
@shared.data_option
@shared.group_option
@shared.key_option
def prove(id: str, out: str, data: Path, group: Path, key: Path) -> None:
    """Prove that decision ID is in the log. `parley verify --proof` checks the proof."""
    identity, prefix = Membership(group, key).identity(), _id_prefix(id)
    require_writable(out, [group, key, data / FILE_NAME])
    with Copy.existing(data, identity.group, identity.name) as copy:
        rows = list(islice(copy.with_prefix(prefix), 2))
        if not rows:
            raise ParleyError(f"the copy has no record of {prefix}; try `parley audit sync` first")
        if rows[0].entry.id != rows[-1].entry.id:
            raise InputError(f"several ids start with {prefix}; give more of it")
        rows[0].entry.verify(identity.group, rows[0].time)
        tree = copy.tree()
        proof = format_proof(inclusion(tree, rows[0]), sign_checkpoint(identity, tree)).encode()
    if out == STANDARD_INPUT:
        click.echo(proof, nl=False)
    else:
        write_bytes(out, proof, mode=0o644)


@command.command()
@click.option(
    "--grace",
    type=shared.Duration(),
    default="1m",
    show_default=True,
    help="How long a receipt may wait for its audit record.",
)
@_evidence_option
@shared.data_option
@shared.member_options
@shared.json_option
def verify(
    grace: float,
    evidence: Path | None,
    data: Path,
    group: Path,
    key: Path,
    endpoint: Endpoint,
    as_json: bool,
) -> None:
    """Compare the broker's whole log with the copy. Exits 1 on any difference."""
    membership = Membership(group, key)
    identity = membership.identity()
    if evidence:
        require_writable(evidence, [group, key, data / FILE_NAME])
    with Copy.existing(data, identity.group, identity.name) as copy:
        found = _on_bus(
            endpoint, membership, lambda bus: compare_with_broker(bus, copy, identity, grace)
        )
        _conclude(found, identity, evidence, as_json)


@command.command()
@click.argument("path", metavar="CHECKPOINT")
@_evidence_option
@shared.data_option
@shared.member_options
@shared.json_option
def compare(
    path: str,
    evidence: Path | None,
    data: Path,
    group: Path,
    key: Path,
    endpoint: Endpoint,
    as_json: bool,
) -> None:
    """Check another member's CHECKPOINT against the copy.

    Connects to the broker only if the copy is the shorter. Exits 1 if they differ.
    """
    membership, note = Membership(group, key), read_text(path)
    identity = membership.identity()
    if evidence:
        require_writable(evidence, [path, group, key, data / FILE_NAME])
    try:
        theirs = verify_checkpoint(identity.group, note)
    except InputError as error:
        raise InputError(f"{display_name(path)}: {error}") from None
    with Copy.existing(data, identity.group, identity.name) as copy:
        if theirs.size > copy.tree().size:
            _on_bus(endpoint, membership, lambda bus: reach(bus, copy, theirs.size))
        _conclude(compare_with_member(copy, identity.group, theirs), identity, evidence, as_json)


@command.command("recheck")
@click.argument("path", metavar="EVIDENCE")
@shared.group_option
@click.option("--key", envvar="PARLEY_KEY", type=shared.FILE, help="Log in to ask the broker.")
@shared.endpoint_options
@shared.json_option
def recheck_evidence(
    path: str, group: Path, key: Path | None, endpoint: Endpoint, as_json: bool
) -> None:
    """Check someone else's EVIDENCE of faults. It takes no copy of the log.

    Exits 0 if every fault is real, 1 if one is not, and 5 if some need the broker and no key is
    given.
    """
    trusted, document = load_group(group), parse_json(read_text(path), display_name(path))
    connect = partial(open_bus, endpoint, Membership(group, key)) if key else None
    try:
        checks = run(recheck(trusted, parse_evidence(document), connect))
    except InputError as error:
        raise InputError(f"{display_name(path)}: {error}") from None
    states = {check.state for check in checks}
    if "failed" in states:
        code, verdict = exits.FAILED, "The evidence does not hold."
    elif "skipped" in states:
        code, verdict = exits.UNCONFIRMED, "The signatures hold; give --key to ask the broker."
    else:
        code, verdict = exits.OK, "The evidence holds."
    _finish(code, verdict, checks, as_json)


def _on_bus(
    endpoint: Endpoint, membership: Membership, job: Callable[[Bus], Awaitable[Result]]
) -> Result:
    async def connected() -> Result:
        async with open_bus(endpoint, membership) as bus:
            return await job(bus)

    return run(connected())


def _id_prefix(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{1,32}", prefix := text.strip().lower()):
        raise InputError(f"{text!r:.80} is not a decision id, or the start of one")
    return prefix


def _conclude(
    found: Comparison, identity: Identity, evidence: Path | None, as_json: bool
) -> NoReturn:
    if not found.faults.kept:
        _finish(exits.OK, "Verified.", found.checks, as_json, evidence=None)
    try:
        path = found.faults.save_evidence(identity, evidence)
    except InputError as error:  # a full disk must not hide the faults
        _finish(exits.FAILED, f"Failed, and {error}", found.checks, as_json, evidence=None)
    verdict = f"Failed. Others can check the evidence with: parley audit recheck {path}"
    _finish(exits.FAILED, verdict, found.checks, as_json, evidence=str(path))


def _finish(
    code: int, verdict: str, checks: list[Check], as_json: bool, **facts: object
) -> NoReturn:
    if as_json:
        terminal.print_json({"verified": code == exits.OK, **facts, "checks": checks})
    else:
        terminal.print_checks(checks)
        terminal.say(verdict, "green" if code == exits.OK else "red", bold=True)
    raise SystemExit(code)
