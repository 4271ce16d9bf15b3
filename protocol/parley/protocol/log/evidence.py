"""Faults in the log, in a form that someone who does not trust their finder can check.

A broker signs nothing. So signatures alone prove some faults, and for the rest they prove what a
member logged, which the checker then holds against what the broker serves it.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from parley.protocol.choice.values import convert
from parley.protocol.errors import CheckFailed
from parley.protocol.group.roster import Group
from parley.protocol.group.terms import Id
from parley.protocol.log.checkpoints import VerifiedCheckpoint, verify_checkpoint
from parley.protocol.log.entries import LogEntry
from parley.protocol.log.proofs import Inclusion
from parley.protocol.messages.receipts import authenticate_receipt
from parley.protocol.messages.shapes import Signed

Code = Literal[
    "deleted",
    "truncated",
    "wiped",
    "altered",
    "reordered",
    "gap",
    "withheld",
    "unlogged",
    "invalid",
    "duplicated",
    "second_outcome",
    "forked",
]

MAX_SEQ = 2**63 - 1


class Fault(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    code: Code
    detail: str  # the finder's words, which a check ignores
    held: tuple[Inclusion, ...] = ()  # leaves under the finder's checkpoint
    shown: bytes | None = None  # the leaf that the broker served instead
    seq: Annotated[int, Meta(ge=1, le=MAX_SEQ)] | None = None  # where there is no leaf to say
    id: Id | None = None
    receipt: Signed | None = None
    checkpoint: str | None = None  # another member's


class Evidence(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["parley-log-evidence/1"]
    checkpoint: str
    faults: Annotated[list[Fault], Meta(min_length=1)]

    def encode(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


@dataclass(frozen=True, slots=True)
class Proven:
    """The signatures alone prove the fault."""

    detail: str


@dataclass(frozen=True, slots=True)
class Claim:
    """The fault is real if the broker's streams are as `that` says."""

    detail: str
    that: Literal[
        "lacks", "differs", "holds", "holds_invalid", "skips", "ends_before", "never_logged"
    ]
    seq: int = 0
    entries: tuple[LogEntry, ...] = ()
    id: str = ""


def parse_evidence(document: object) -> Evidence:
    return convert(document, Evidence, "not evidence from `parley audit`")


def check_fault(group: Group, checkpoint: VerifiedCheckpoint, fault: Fault) -> Proven | Claim:
    """Say what the signatures in `fault` establish. Raises if they do not fit its code."""
    held = [inclusion.verify(checkpoint) for inclusion in fault.held]
    finder = checkpoint.signed_by
    if any(not 0 < entry.seq <= MAX_SEQ for entry in held):
        raise CheckFailed("unproven", "a leaf has a sequence number that no broker gives")
    logged = f"{finder} logged {held[0].id} at sequence {held[0].seq}" if held else ""

    match fault.code, held:
        case "deleted" | "truncated" | "wiped", [entry]:
            return Claim(f"{logged}, where the broker has nothing", "lacks", entry.seq, (entry,))
        case "altered" | "reordered", [entry]:
            detail = f"{logged}, where the broker has another message"
            return Claim(detail, "differs", entry.seq, (entry,))
        case "invalid", [entry]:
            detail = f"sequence {entry.seq} holds no valid record"
            return Claim(detail, "holds_invalid", entry.seq, (entry,))
        case "duplicated", [first, second] if first.seq != second.seq:
            if first.record(group) and first.signed.body == second.signed.body:
                detail = f"sequences {first.seq} and {second.seq} hold the record of {first.id}"
                return Claim(detail, "holds", second.seq, (first, second))
        case "gap", [] if fault.seq:
            return Claim(f"the broker skips sequence {fault.seq}", "skips", fault.seq)
        case "unlogged", [] if fault.id:
            detail = f"{fault.id} has a receipt and no audit record"
            return Claim(detail, "never_logged", id=fault.id)
        case "withheld", [] if fault.checkpoint:
            other = verify_checkpoint(group, fault.checkpoint)
            detail = f"{other.signed_by} signed for {other.size} records, and the broker has fewer"
            return Claim(detail, "ends_before", other.size)
        case "forked", [] if fault.checkpoint:
            other = verify_checkpoint(group, fault.checkpoint)
            if other.size == checkpoint.size and other.root != checkpoint.root:
                signers = f"{finder} and {other.signed_by}"
                return Proven(f"{signers} signed different histories of {other.size} records")
        case "second_outcome", [first, *others]:
            if proven := _second_outcome(group, first, others, fault):
                return proven
    raise CheckFailed("unproven", f"the evidence does not show what it calls {fault.code}")


def _second_outcome(
    group: Group, first: LogEntry, others: list[LogEntry], fault: Fault
) -> Proven | None:
    record = first.verify(group)
    if fault.receipt:
        receipt = authenticate_receipt(group, first.id, fault.receipt)
        second = (receipt.body.outcome.status, receipt.transcript_sha256)
    else:
        other = others[0] if others else LogEntry.from_leaf(fault.shown or b"")
        body = other.verify(group).body
        if body.id != first.id:
            return None
        second = (body.status, body.transcript_sha256)
    if second == (record.body.status, record.body.transcript_sha256):
        return None
    return Proven(f"two outcomes are signed for {first.id}, as also happens after a restore")
