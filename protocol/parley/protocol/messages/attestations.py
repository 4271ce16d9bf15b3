"""Steps 4 and 5: the audit record and the auditors' confirmations, in JSON for any client."""

from dataclasses import dataclass

import msgspec

from parley.protocol.errors import CheckFailed
from parley.protocol.group.identity import Identity
from parley.protocol.group.roster import Group
from parley.protocol.messages.receipts import AuthenticReceipt
from parley.protocol.messages.shapes import AuditRecord, Confirmation, Signed, decode
from parley.protocol.messages.signing import sign, verify_signature
from parley.protocol.times import to_instant


@dataclass(frozen=True, slots=True)
class VerifiedAuditRecord:
    coordinator: str
    signed: Signed
    body: AuditRecord


@dataclass(frozen=True, slots=True)
class VerifiedConfirmation:
    auditor: str
    signed: Signed
    body: Confirmation


def make_audit_record(identity: Identity, receipt: AuthenticReceipt) -> Signed:
    body = receipt.body
    time = to_instant(body.closed)
    record = AuditRecord(
        1, body.group, body.id, body.outcome.status, time, receipt.transcript_sha256
    )
    return sign(identity.keys, "audit", msgspec.json.encode(record))


def verify_audit_record(group: Group, id: str, signed: Signed, time: int) -> VerifiedAuditRecord:
    coordinator = verify_signature(group, "audit", signed, time)
    body = decode(signed.body, AuditRecord, "the audit record", coordinator, json=True)
    if (body.group, body.id) != (group.id, id):
        raise CheckFailed("wrong_decision", "the audit record is for another decision or group")
    return VerifiedAuditRecord(coordinator, signed, body)


def make_confirmation(
    identity: Identity, receipt: AuthenticReceipt, refutation: str | None
) -> Signed:
    confirmation = Confirmation(
        version=1,
        group=receipt.body.group,
        id=receipt.body.id,
        status=receipt.body.outcome.status,
        transcript_sha256=receipt.transcript_sha256,
        result="refuted" if refutation else "confirmed",
        code=refutation,
    )
    return sign(identity.keys, "confirm", msgspec.json.encode(confirmation))


def verify_confirmation(group: Group, id: str, signed: Signed, time: int) -> VerifiedConfirmation:
    auditor = verify_signature(group, "confirm", signed, time)
    body = decode(signed.body, Confirmation, "the confirmation", auditor, json=True)
    if (body.group, body.id) != (group.id, id):
        raise CheckFailed("wrong_decision", "the confirmation is for another decision or group")
    return VerifiedConfirmation(auditor, signed, body)
