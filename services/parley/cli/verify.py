"""`parley verify`: check a receipt or a local record offline."""

import re
from pathlib import Path

import click

from parley import flags
from parley.cli import exits, terminal
from parley.client import verify_file
from parley.files import load_sheet
from parley.protocol.errors import InputError
from parley.protocol.messages.shapes import DECIDED

_VERDICTS = {
    "failed": (exits.FAILED, "Failed."),
    "unconfirmed": (exits.UNCONFIRMED, "Sound so far, but not confirmed: do not act on it."),
    "replayed": (exits.OK, "Verified: {}. Fairness is replayed."),
    "attested": (exits.OK, "Verified: {}. Fairness is attested, not replayed."),
    "proved": (exits.OK, "Verified: {}. Fairness is proved."),
    "unaudited": (exits.OK, "Verified: {}."),
    "unsigned": (exits.OK, "Verified, as an unsigned local record."),
}


@click.command("verify")
@click.argument("receipt")
@click.option("--sha256", metavar="HASH", help="A transcript hash that you kept, to compare.")
@click.option("--sheet", "sheet_path", metavar="FILE", help="Check its red lines on the winner.")
@click.option("--proof", metavar="FILE", help="Check this proof that it is in the audit log.")
@flags.group_option
@flags.json_option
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
    sheet = load_sheet(sheet_path) if sheet_path else None
    found = verify_file(receipt, group, sha256=sha256, sheet=sheet, proof=proof)
    code, verdict = _VERDICTS[found.trust]
    status = found.finding.status if found.finding else None
    if found.trust == "attested" and status not in DECIDED:
        verdict = _VERDICTS["unaudited"][1]  # a decision that stopped has no fairness to attest
    terminal.conclude(code, verdict.format(status), found.checks, as_json, **found.facts())
