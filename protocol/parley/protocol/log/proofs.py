"""An inclusion proof as a file, in the form of c2sp.org/tlog-proof. Its extra data is the leaf."""

import re

from msgspec import Struct

from parley.protocol.checks import Check
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.roster import Group
from parley.protocol.log.checkpoints import (
    HASH,
    NUMBER,
    PROOF_FORMAT,
    VerifiedCheckpoint,
    verify_checkpoint,
)
from parley.protocol.log.entries import LogEntry
from parley.protocol.log.merkle import proves_inclusion
from parley.protocol.log.notes import from_base64, tidy, to_base64
from parley.protocol.messages.receipts import AuthenticReceipt
from parley.protocol.times import to_millis

_HEAD = re.compile(
    rf"{re.escape(PROOF_FORMAT)}\nextra (\S+)\nindex {NUMBER}\n((?:{HASH}\n){{0,64}})\n"
)


class Inclusion(Struct, frozen=True, forbid_unknown_fields=True):
    index: int
    leaf: bytes
    path: tuple[bytes, ...]

    def verify(self, checkpoint: VerifiedCheckpoint) -> LogEntry:
        if not proves_inclusion(self.path, self.leaf, self.index, checkpoint.size, checkpoint.root):
            raise CheckFailed("bad_proof", "the proof does not lead to the checkpoint's root")
        return LogEntry.from_leaf(self.leaf)


def format_proof(inclusion: Inclusion, checkpoint: str) -> str:
    head = [PROOF_FORMAT, f"extra {to_base64(inclusion.leaf)}", f"index {inclusion.index}"]
    return "\n".join([*head, *map(to_base64, inclusion.path), "", checkpoint])


def parse_proof(text: str) -> tuple[Inclusion, str]:
    text = tidy(text)
    if not (match := _HEAD.match(text)):
        raise InputError("not an inclusion proof as `parley audit prove` writes it")
    path = tuple(from_base64(line, "a hash") for line in match[3].split())
    return Inclusion(int(match[2]), from_base64(match[1], "the leaf"), path), text[match.end() :]


def examine_proof(group: Group, text: str, receipt: AuthenticReceipt) -> Check:
    """Check that a member's copy of the log holds the audit record of this very receipt."""
    try:
        return Check("audit log", "passed", _verify(group, text, receipt))
    except CheckFailed as error:
        return Check.failed(error)


def _verify(group: Group, text: str, receipt: AuthenticReceipt) -> str:
    inclusion, note = parse_proof(text)

    # 1. A member signed the root, and the leaf is under it.
    checkpoint = verify_checkpoint(group, note)
    entry = inclusion.verify(checkpoint)

    # 2. The leaf is the coordinator's record of this decision, with this outcome.
    record = entry.verify(group).body
    if record.id != receipt.body.id:
        raise CheckFailed("wrong_decision", f"the proof is for another decision, {record.id}")
    outcome = (receipt.body.outcome.status, receipt.transcript_sha256)
    if (record.status, record.transcript_sha256) != outcome:
        raise CheckFailed("second_outcome", "the log holds another outcome for this id")

    # 3. A key that was retired before the decision closed cannot have logged it.
    if all(member.ended_by(to_millis(record.time)) for member in checkpoint.signers):
        raise CheckFailed("retired_key", "the checkpoint is signed with a retired key")
    place = f"record {inclusion.index + 1:,} of {checkpoint.size:,}"
    return f"{place} in the copy signed by {checkpoint.signed_by}"
