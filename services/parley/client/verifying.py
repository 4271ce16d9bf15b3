"""Checks a signed receipt or a local record, with no broker."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, NamedTuple, Self

import msgspec

from parley.files import read_text
from parley.files.disk import StrPath, display_name
from parley.files.membership import load_group
from parley.files.receipts import load_receipt
from parley.protocol.checks import Check
from parley.protocol.choice.sheets import Sheet
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.saved import examine, is_signed_receipt, parse_saved, save
from parley.protocol.decision.trust import Trust
from parley.protocol.errors import InputError
from parley.protocol.group.roster import Group
from parley.protocol.local.record import verify_record
from parley.protocol.log.proofs import examine_proof


class Verification(NamedTuple):
    """The checks of one file, and what it may be believed to say."""

    checks: list[Check]
    group: Group | None = None
    finding: Finding | None = None  # of a signed receipt
    record: object = None  # a local record, as it was read

    @classmethod
    def of_receipt(
        cls, group: Group, document: object, sha256: str | None = None, sheet: Sheet | None = None
    ) -> Self:
        checks, finding = examine(group, parse_saved(document), sha256, sheet)
        return cls(checks, group, finding)

    @property
    def trust(self) -> Trust | Literal["failed", "unsigned"]:
        if any(check.state == "failed" for check in self.checks):
            return "failed"
        return self.finding.trust if self.finding else "unsigned"

    def facts(self) -> dict[str, object]:
        """The outcome as JSON. A file that fails a check has none."""
        if self.trust == "failed":
            return {}
        names = ("id", "status", "decision", "missing", "confirmed", "transcript_sha256")
        if isinstance(self.record, Mapping):
            names_kept = ("status", "decision", "transcript_sha256")
            return {name: self.record[name] for name in names_kept if name in self.record}
        return {name: getattr(self.finding, name) for name in names}


def verify_file(
    path: StrPath,
    group: StrPath,
    *,
    sha256: str | None = None,
    sheet: Sheet | None = None,
    proof: StrPath | None = None,
) -> Verification:
    """Also checks a hash that was kept, a sheet's red lines, and a proof from the audit log."""
    document = load_receipt(path)
    trusted = load_group(group) if is_signed_receipt(document) else None
    with naming(path):
        if trusted is None:
            if proof is not None:
                raise InputError("a local record is in no audit log")
            return Verification(verify_record(document, sha256, sheet), record=document)
        found = Verification.of_receipt(trusted, document, sha256, sheet)
    if proof is not None and found.finding:
        text = read_text(proof)
        with naming(proof):
            found.checks.append(examine_proof(trusted, text, found.finding.receipt))
    return found


def receipt_bytes(finding: Finding) -> bytes:
    """The file that `verify_file` checks."""
    document = msgspec.to_builtins(save(finding))
    return f"{json.dumps(document, indent=1, ensure_ascii=False)}\n".encode()


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """Put the file's name before an error in its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{display_name(path)}: {error}") from None
