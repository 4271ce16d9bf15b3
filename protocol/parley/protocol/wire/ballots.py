"""Step 2: an owner commits to its verdicts on every option with one signature, or declines."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from parley.protocol.choice.verdicts import pack, unpack
from parley.protocol.errors import CheckFailed
from parley.protocol.wire.group import Group
from parley.protocol.wire.messages import (
    Ballot,
    BallotParcel,
    Opening,
    Sealed,
    Signed,
    decode,
    encode,
)
from parley.protocol.wire.proposals import AuthenticProposal, VerifiedProposal
from parley.protocol.wire.sealing import Random, seal, unseal
from parley.protocol.wire.seat import Seat
from parley.protocol.wire.signing import context, sign, verify_signature


@dataclass(frozen=True, slots=True)
class VerifiedBallot:
    owner: str
    signed: Signed
    commitment: bytes | None  # None declines


def make_ballot(
    seat: Seat, proposal: VerifiedProposal, verdicts: Sequence[int], random: Random
) -> BallotParcel:
    opening = Opening(random(32), pack(verdicts))
    ballot = Ballot(proposal.digest, seat.name, _commit(proposal.digest, opening))
    return BallotParcel(sign(seat.keys, "ballot", encode(ballot)), opening)


def make_decline(seat: Seat, proposal: AuthenticProposal) -> BallotParcel:
    ballot = Ballot(proposal.digest, seat.name, None)
    return BallotParcel(sign(seat.keys, "ballot", encode(ballot)), None)


def seal_ballot(seat: Seat, parcel: BallotParcel, random: Random) -> bytes:
    # Also to the owner itself, so that any of its programs can check a receipt against it.
    return encode(seal(seat, encode(parcel), [*seat.roster.coordinators, seat.name], random))


def unseal_ballot(seat: Seat, data: bytes, owner: str) -> BallotParcel:
    sealed = decode(data, Sealed, "the ballot", owner)
    return decode(unseal(seat, sealed, "the ballot"), BallotParcel, "the ballot", owner)


def verify_ballot(
    group: Group, proposal: AuthenticProposal, signed: Signed, time: int
) -> VerifiedBallot:
    owner = verify_signature(group, "ballot", signed, time)
    ballot = decode(signed.body, Ballot, "the ballot", owner)
    if ballot.owner != owner:
        raise CheckFailed("wrong_owner", f"the ballot of {ballot.owner} is not its own", owner)
    if ballot.proposal != proposal.digest:
        raise CheckFailed("wrong_proposal", f"the ballot of {owner} is for another proposal")
    if isinstance(proposal, VerifiedProposal) and owner not in proposal.owners:
        raise CheckFailed("wrong_owner", f"{owner} takes no part in this decision")
    return VerifiedBallot(owner, signed, ballot.commitment)


def open_verdicts(
    proposal: VerifiedProposal, ballot: VerifiedBallot, opening: Opening | None
) -> Sequence[int]:
    if opening is None:
        raise CheckFailed("wrong_verdicts", f"the verdicts of {ballot.owner} are missing")
    if _commit(proposal.digest, opening) != ballot.commitment:
        raise CheckFailed("wrong_verdicts", f"these verdicts are not what {ballot.owner} signed")
    try:
        return unpack(opening.verdicts, len(proposal.options))
    except ValueError:
        # The cause stays unsaid: it could quote a score.
        raise CheckFailed(
            "wrong_verdicts", f"{ballot.owner} did not sign one verdict an option", ballot.owner
        ) from None


def _commit(proposal: bytes, opening: Opening) -> bytes:
    return hashlib.sha256(context("verdicts") + proposal + opening.salt + opening.verdicts).digest()
