"""Step 3: the coordinator signs the outcome with the ballots behind it, and members check it.

The transcript hash covers the receipt's body, and through it the signed proposal, the signed
ballots and the outcome. Verdicts are outside it, so members with and without them agree on it.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import Raw
from msgspec.structs import replace

from parley.protocol.choice.verdicts import RED_LINE
from parley.protocol.errors import CheckFailed
from parley.protocol.wire.ballots import VerifiedBallot, open_verdicts, verify_ballot
from parley.protocol.wire.group import Group
from parley.protocol.wire.messages import (
    DECIDED,
    BallotParcel,
    Opening,
    Outcome,
    Receipt,
    ReceiptParcel,
    Sealed,
    Signed,
    decode,
    encode,
)
from parley.protocol.wire.proposals import (
    AuthenticProposal,
    InvalidProposal,
    VerifiedProposal,
    audience,
)
from parley.protocol.wire.sealing import Random, seal, unseal
from parley.protocol.wire.seat import Seat
from parley.protocol.wire.signing import context, sign, verify_signature
from parley.protocol.wire.tally import decide

Openings = Mapping[str, Opening]


@dataclass(frozen=True, slots=True)
class AuthenticReceipt:
    """The coordinator's signed word on this id. Nothing in it is checked yet."""

    coordinator: str
    signed: Signed
    body: Receipt
    transcript_sha256: str

    def fault(self, code: str, detail: str) -> CheckFailed:
        return CheckFailed(code, detail, self.coordinator)


@dataclass(frozen=True, slots=True)
class VerifiedReceipt(AuthenticReceipt):
    proposal: VerifiedProposal | InvalidProposal
    ballots: Mapping[str, VerifiedBallot]
    openings: Openings
    verdicts: Mapping[str, Sequence[int]]  # empty, unless this member replayed the rule


def make_receipt(
    seat: Seat, proposal: AuthenticProposal, ballots: Sequence[Signed], outcome: Outcome, now: int
) -> AuthenticReceipt:
    body = Receipt(seat.group.id, proposal.id, proposal.digest, tuple(ballots), outcome, now)
    signed = sign(seat.keys, "receipt", _encode_evenly(body))
    return AuthenticReceipt(seat.name, signed, body, _transcript_hash(signed))


def seal_receipt(
    seat: Seat,
    proposal: AuthenticProposal,
    receipt: AuthenticReceipt,
    openings: Openings,
    random: Random,
) -> bytes:
    for_readers = None
    # A decision that stopped has no rule to replay, so nobody is shown its verdicts.
    if isinstance(proposal, VerifiedProposal) and receipt.body.outcome.status in DECIDED:
        for_readers = seal(seat, encode(openings), proposal.body.terms.readers, random)
    recipients = [*audience(proposal), seat.name]
    return encode(
        ReceiptParcel(seal(seat, encode(receipt.signed), recipients, random), for_readers)
    )


def open_receipt(
    seat: Seat, id: str, data: bytes, stored_at: int
) -> tuple[AuthenticReceipt, Sealed | None]:
    """Give the receipt, and the still sealed verdicts that came beside it."""
    parcel = decode(data, ReceiptParcel, "the receipt", None)
    signed = decode(unseal(seat, parcel.receipt, "the receipt"), Signed, "the receipt", None)
    return authenticate_receipt(seat.group, id, signed, stored_at), parcel.openings


def authenticate_receipt(
    group: Group, id: str, signed: Signed, stored_at: int | None = None
) -> AuthenticReceipt:
    body = decode(signed.body, Receipt, "the receipt", None)
    time = body.closed if stored_at is None else stored_at
    coordinator = verify_signature(group, "receipt", signed, time)
    if (body.group, body.id) != (group.id, id):
        raise CheckFailed("wrong_decision", "the receipt is for another decision or group")
    return AuthenticReceipt(coordinator, signed, body, _transcript_hash(signed))


def verify_as_member(
    seat: Seat,
    proposal: VerifiedProposal | InvalidProposal,
    receipt: AuthenticReceipt,
    sealed_openings: Sealed | None,
) -> VerifiedReceipt:
    """Verify, and replay the rule if this member is a reader."""
    openings: Openings | None = None
    if isinstance(proposal, VerifiedProposal) and seat.name in proposal.body.terms.readers:
        openings = {}
        if sealed_openings is not None:
            try:
                data = unseal(seat, sealed_openings, "the list of verdicts")
                openings = decode(data, dict[str, Opening], "the list of verdicts", None)
            except CheckFailed as error:
                raise receipt.fault("wrong_verdicts", error.detail) from None
    return verify_receipt(seat.group, proposal, receipt, openings)


def verify_receipt(
    group: Group,
    proposal: VerifiedProposal | InvalidProposal,
    receipt: AuthenticReceipt,
    openings: Openings | None,
) -> VerifiedReceipt:
    """Check a receipt. With `openings`, replay the rule too."""
    outcome = receipt.body.outcome

    # 1. It closes this very proposal, so no option or owner was changed on the way.
    if receipt.body.proposal != proposal.digest:
        raise receipt.fault("wrong_proposal", "the receipt closes other options or owners")

    # 2. Each ballot is its owner's, for this proposal, and there once.
    ballots: dict[str, VerifiedBallot] = {}
    for signed in receipt.body.ballots:
        try:
            ballot = verify_ballot(group, proposal, signed, proposal.time)
        except CheckFailed as error:
            if error.code == "unknown_key":
                why = f"{error.detail}: it is forged, or this group file is behind"
                raise CheckFailed("unknown_ballot_key", why) from None
            raise receipt.fault("bad_ballot", error.detail) from None
        if ballots.setdefault(ballot.owner, ballot) is not ballot:
            raise receipt.fault("bad_ballot", f"{ballot.owner} has two ballots in the receipt")

    # 3. The status follows from which ballots there are.
    _check_status(proposal, receipt, ballots)

    # 4. The verdicts are those signed, and the rule picks the same winner from them.
    verdicts: dict[str, Sequence[int]] = {}
    if openings is not None and outcome.status in DECIDED:
        assert isinstance(proposal, VerifiedProposal)
        try:
            for owner, ballot in ballots.items():
                verdicts[owner] = open_verdicts(proposal, ballot, openings.get(owner))
        except CheckFailed as error:
            raise receipt.fault(error.code, error.detail) from None
        if decide(proposal, verdicts) != outcome:
            raise receipt.fault("wrong_winner", "the rule gives another outcome")
    checked = {owner: openings[owner] for owner in verdicts} if openings else {}
    known = (receipt.coordinator, receipt.signed, receipt.body, receipt.transcript_sha256)
    return VerifiedReceipt(*known, proposal, ballots, checked, verdicts)


def check_own_ballot(receipt: AuthenticReceipt, own: BallotParcel | None) -> None:
    """An owner's check, which trusts nobody: its ballot was counted and accepts the winner."""
    outcome = receipt.body.outcome
    if outcome.status not in DECIDED:
        return
    if own is None or own.opening is None or own.ballot not in receipt.body.ballots:
        raise receipt.fault("omitted_ballot", "the receipt does not hold this owner's ballot")
    if outcome.winner is not None:
        verdict = own.opening.verdicts[4 * outcome.winner : 4 * outcome.winner + 4]
        if not verdict or int.from_bytes(verdict, "little", signed=True) == RED_LINE:
            raise receipt.fault("red_line_crossed", "the winner crosses this owner's red line")


def _check_status(
    proposal: VerifiedProposal | InvalidProposal,
    receipt: AuthenticReceipt,
    ballots: Mapping[str, VerifiedBallot],
) -> None:
    outcome = receipt.body.outcome
    status, missing = outcome.status, set(outcome.missing)
    fits = True
    if isinstance(proposal, InvalidProposal):
        if status not in ("rejected", "declined"):
            # It names nobody, since the coordinator's group file may differ from this one.
            raise CheckFailed("invalid_proposal", f"the proposal is invalid: {proposal.reason}")
    else:
        declined = {owner for owner, ballot in ballots.items() if ballot.commitment is None}
        unheard = set(proposal.owners) - ballots.keys()
        if status in DECIDED and (without := sorted(declined | unheard)):
            raise receipt.fault("missing_ballot", f"decided without {', '.join(without)}")
        fits = {
            "agreed": (outcome.winner or 0) < len(proposal.options),
            "timeout": missing == unheard and not declined,
            "declined": declined <= missing <= declined | unheard,
        }.get(status, True)
    if not (fits and _is_well_formed(receipt.body)):
        raise receipt.fault("wrong_status", f"the ballots do not bear out the status {status}")


def _is_well_formed(body: Receipt) -> bool:
    """Whether it holds what its status calls for, and nothing else that could be shown."""
    outcome, status = body.outcome, body.outcome.status
    return (
        (outcome.winner is not None) == (status == "agreed")
        and bool(outcome.missing) == (status in ("timeout", "declined"))
        and list(outcome.missing) == sorted(set(outcome.missing))
        and (not body.ballots if status == "rejected" else outcome.reason is None)
    )


def _encode_evenly(body: Receipt) -> bytes:
    """MessagePack's shortest form of the winner would show the broker roughly where it stands."""
    if (winner := body.outcome.winner) is None:
        return encode(body)
    uint32 = Raw(b"\xce" + winner.to_bytes(4))
    return encode(replace(body, outcome=replace(body.outcome, winner=uint32)))


def _transcript_hash(receipt: Signed) -> str:
    return hashlib.sha256(context("transcript") + receipt.body).hexdigest()
