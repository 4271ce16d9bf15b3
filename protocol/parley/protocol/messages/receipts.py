"""Step 3: the coordinator signs the outcome with the ballots behind it.

The transcript hash covers the receipt's body, and through it the signed proposal, the signed
ballots and the outcome. Verdicts are outside it, so members with and without them agree on it.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import Raw
from msgspec.structs import replace

from parley.protocol.errors import CheckFailed
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Random, context
from parley.protocol.group.roster import Group
from parley.protocol.messages.proposals import AuthenticProposal, VerifiedProposal, audience
from parley.protocol.messages.sealing import seal, unseal
from parley.protocol.messages.shapes import (
    DECIDED,
    Opening,
    Outcome,
    Receipt,
    ReceiptParcel,
    Sealed,
    Signed,
    decode,
    encode,
)
from parley.protocol.messages.signing import sign, verify_signature

Openings = Mapping[str, Opening]


@dataclass(frozen=True, slots=True)
class AuthenticReceipt:
    """A receipt that the coordinator signed for this id. What it says is not checked yet."""

    coordinator: str
    signed: Signed
    body: Receipt
    transcript_sha256: str

    def fault(self, code: str, detail: str, kind: type[CheckFailed] = CheckFailed) -> CheckFailed:
        return kind(code, detail, self.coordinator)


def make_receipt(
    identity: Identity,
    proposal: AuthenticProposal,
    ballots: Sequence[Signed],
    outcome: Outcome,
    now: int,
    labels: bytes | None = None,
) -> AuthenticReceipt:
    known = (identity.group.id, proposal.id, proposal.digest)
    body = Receipt(*known, tuple(ballots), outcome, now, labels)
    signed = sign(identity.keys, "receipt", _encode_fixed_width(body))
    return AuthenticReceipt(identity.name, signed, body, _transcript_hash(signed))


def seal_receipt(
    identity: Identity,
    proposal: AuthenticProposal,
    receipt: AuthenticReceipt,
    openings: Openings,
    random: Random,
) -> bytes:
    for_readers = None
    # A decision that stopped has no rule to replay, so nobody is shown its verdicts.
    readers = proposal.body.terms.readers if isinstance(proposal, VerifiedProposal) else ()
    if readers and receipt.body.outcome.status in DECIDED:
        for_readers = seal(identity, encode(openings), readers, random)
    recipients = [*audience(proposal), identity.name]
    return encode(
        ReceiptParcel(seal(identity, encode(receipt.signed), recipients, random), for_readers)
    )


def open_receipt(
    identity: Identity, id: str, data: bytes, stored_at: int
) -> tuple[AuthenticReceipt, Sealed | None]:
    """Give the receipt, and the still sealed verdicts that came beside it."""
    parcel = decode(data, ReceiptParcel, "the receipt", None)
    signed = decode(unseal(identity, parcel.receipt, "the receipt"), Signed, "the receipt", None)
    return authenticate_receipt(identity.group, id, signed, stored_at), parcel.openings


def unseal_openings(
    identity: Identity, receipt: AuthenticReceipt, sealed: Sealed | None
) -> Openings:
    """For a reader: the verdicts that came beside the receipt."""
    if sealed is None:
        return {}
    try:
        data = unseal(identity, sealed, "the list of verdicts")
        return decode(data, dict[str, Opening], "the list of verdicts", None)
    except CheckFailed as error:
        raise receipt.fault("wrong_verdicts", error.detail) from None


def authenticate_receipt(
    group: Group, id: str, signed: Signed, stored_at: int | None = None
) -> AuthenticReceipt:
    body = decode(signed.body, Receipt, "the receipt", None)
    time = body.closed if stored_at is None else stored_at
    coordinator = verify_signature(group, "receipt", signed, time)
    if (body.group, body.id) != (group.id, id):
        raise CheckFailed("wrong_decision", "the receipt is for another decision or group")
    return AuthenticReceipt(coordinator, signed, body, _transcript_hash(signed))


def _encode_fixed_width(body: Receipt) -> bytes:
    """Always give the winner's index four bytes, or the receipt's size would hint at it."""
    if (winner := body.outcome.winner) is None:
        return encode(body)
    uint32 = Raw(b"\xce" + winner.to_bytes(4))
    return encode(replace(body, outcome=replace(body.outcome, winner=uint32)))


def _transcript_hash(receipt: Signed) -> str:
    return hashlib.sha256(context("transcript") + receipt.body).hexdigest()
