"""Step 2: an owner commits to its verdicts on every option with one signature, or declines."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from parley.protocol.choice.sheets import Assessment
from parley.protocol.choice.verdicts import mask, pack, unpack
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import Mismatch
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Random, context
from parley.protocol.group.roster import Group
from parley.protocol.messages.proposals import AuthenticProposal, VerifiedProposal
from parley.protocol.messages.sealing import seal, unseal
from parley.protocol.messages.shapes import (
    Ballot,
    BallotParcel,
    Opening,
    Sealed,
    Signed,
    decode,
    encode,
)
from parley.protocol.messages.signing import sign, verify_signature


@dataclass(frozen=True, slots=True)
class VerifiedBallot:
    owner: str
    signed: Signed
    commitment: bytes | None  # None declines


def make_ballot(
    identity: Identity, proposal: VerifiedProposal, verdicts: Sequence[int], random: Random
) -> BallotParcel:
    opening = Opening(random(32), pack(verdicts))
    ballot = Ballot(proposal.digest, identity.name, _commit(proposal.digest, opening))
    return BallotParcel(sign(identity.keys, "ballot", encode(ballot)), opening)


def cast_ballot(
    identity: Identity, proposal: VerifiedProposal, assessment: Assessment, random: Random
) -> BallotParcel:
    """Mask an owner's scores as the rule requires, and sign them."""
    return make_ballot(identity, proposal, mask(assessment, proposal.body.terms.rule), random)


def make_decline(identity: Identity, proposal: AuthenticProposal) -> BallotParcel:
    ballot = Ballot(proposal.digest, identity.name, None)
    return BallotParcel(sign(identity.keys, "ballot", encode(ballot)), None)


def seal_ballot(identity: Identity, parcel: BallotParcel, random: Random) -> bytes:
    # Encrypt to the owner too, so that any of its programs can check a receipt against the ballot.
    return encode(
        seal(identity, encode(parcel), [*identity.roster.coordinators, identity.name], random)
    )


def unseal_ballot(identity: Identity, data: bytes, owner: str) -> BallotParcel:
    sealed = decode(data, Sealed, "the ballot", owner)
    return decode(unseal(identity, sealed, "the ballot"), BallotParcel, "the ballot", owner)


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
        raise Mismatch("wrong_verdicts", f"the verdicts of {ballot.owner} are missing")
    if _commit(proposal.digest, opening) != ballot.commitment:
        raise Mismatch("wrong_verdicts", f"these verdicts are not what {ballot.owner} signed")
    try:
        return unpack(opening.verdicts, len(proposal.options))
    except ValueError:
        # Leave the cause out of the message, since it could quote a score.
        raise Mismatch(
            "wrong_verdicts", f"{ballot.owner} did not sign one verdict an option", ballot.owner
        ) from None


def _commit(proposal: bytes, opening: Opening) -> bytes:
    return hashlib.sha256(context("verdicts") + proposal + opening.salt + opening.verdicts).digest()
