"""`parley verify`: check a receipt or a local record offline."""

import re
from pathlib import Path

import click

from parley.cli import exits, shared, terminal
from parley.files import load_sheet, read_text
from parley.files.disk import display_name
from parley.files.membership import load_group
from parley.files.receipts import load_receipt
from parley.protocol.decision.saved import examine, is_signed_receipt, parse_saved
from parley.protocol.errors import InputError
from parley.protocol.local.record import verify_record
from parley.protocol.log.proofs import examine_proof


@click.command("verify")
@click.argument("receipt")
@click.option("--sha256", metavar="HASH", help="A transcript hash that you kept, to compare.")
@click.option("--sheet", "sheet_path", metavar="FILE", help="Check its red lines on the winner.")
@click.option("--proof", metavar="FILE", help="Check this proof that it is in the audit log.")
@shared.group_option
@shared.json_option
def command(
    receipt: str,
    sha256: str | None,
    sheet_path: str | None,
    proof: str | None,
    group: Path,
    as_json: bool,
) -> None:
    """Check RECEIPT offline, and say which checks could not be made.

    A signed receipt is checked against your own group file; a local record needs none. Exits 0 if
    it verifies, 1 if a check fails, and 5 if it is sound but not confirmed.
    """
    if sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", sha256.strip()):
        raise InputError("--sha256 takes a whole hash, of 64 hex digits")
    document = load_receipt(receipt)
    sheet = load_sheet(sheet_path) if sheet_path else None
    trusted = load_group(group) if is_signed_receipt(document) else None
    finding = None
    try:
        if trusted:
            examination = examine(trusted, parse_saved(document), sha256, sheet)
            checks, finding = examination.checks, examination.finding
        else:
            checks = verify_record(document, sha256, sheet)
    except InputError as error:
        raise InputError(f"{display_name(receipt)}: {error}") from None

    if proof is not None and not trusted:
        raise InputError(f"{display_name(receipt)}: a local record is in no audit log")
    if proof is not None and trusted and finding:
        text = read_text(proof)
        try:
            checks.append(examine_proof(trusted, text, finding.receipt))
        except InputError as error:
            raise InputError(f"{display_name(proof)}: {error}") from None

    if any(check.state == "failed" for check in checks):
        code, verdict = exits.FAILED, "Failed."
    elif finding and not finding.confirmed:
        code, verdict = exits.UNCONFIRMED, "Sound so far, but not confirmed: do not act on it."
    elif finding:
        fairness = "replayed" if finding.receipt.verdicts else "attested, not replayed"
        verdict = f"Verified: {finding.status}."
        code = exits.OK
        if finding.status in ("agreed", "deadlock"):
            verdict += f" Fairness is {fairness}."
    else:
        code, verdict = exits.OK, "Verified, as an unsigned local record."
    if as_json:
        names = ("id", "status", "decision", "missing", "confirmed", "transcript_sha256")
        facts = {name: getattr(finding, name) for name in names} if finding else {}
        if not trusted and code == exits.OK and isinstance(document, dict):
            facts = {
                name: document[name]
                for name in ("status", "decision", "transcript_sha256")
                if name in document
            }
        terminal.print_json({"verified": code == exits.OK, **facts, "checks": checks})
    else:
        terminal.print_checks(checks)
        terminal.say(verdict, "green" if code == exits.OK else "red", bold=True)
    raise SystemExit(code)
