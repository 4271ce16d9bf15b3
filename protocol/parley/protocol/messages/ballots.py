"""Step 2: an owner commits to its verdicts on every option with one signature, or declines."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import asdict, replace

from parley.protocol.choice.verdicts import pack, unpack
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import Mismatch, NewerVersion
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Random, context
from parley.protocol.group.roster import Group
from parley.protocol.messages.proposals import AuthenticProposal, VerifiedProposal
from parley.protocol.messages.sealing import seal, unseal
from parley.protocol.messages.shapes import (
    Ballot,
    BallotParcel,
    BlindParcel,
    Garbled,
    Opening,
    OwnBallot,
    OwnCopy,
    SealedBallot,
    ShareParcel,
    Signed,
    decode,
    encode,
)
from parley.protocol.messages.signing import sign, verify_signature

Parcel = TypeVar("Parcel", BallotParcel, BlindParcel)

# The receipt repeats every signed ballot, and must fit its stream. Honest ones are under 2 kB.
MAX_BALLOT_BODY_BYTES = 4096


@dataclass(frozen=True, slots=True)
class VerifiedBallot:
    owner: str
    signed: Signed
    commitment: bytes | None  # None declines
    garbled: Garbled | None


def make_ballot(
    identity: Identity, proposal: VerifiedProposal, verdicts: Sequence[int], random: Random
) -> OwnBallot:
    assert proposal.roster.mode.operators_read  # it is sealed to the coordinator as it is
    return OwnBallot(*_sign_verdicts(identity, proposal, verdicts, None, random))


def make_blind_ballot(
    identity: Identity,
    proposal: VerifiedProposal,
    verdicts: Sequence[int],
    parcel: ShareParcel,
    output_table: bytes,
    random: Random,
) -> OwnBallot:
    """The parcel goes to the operators. The verdicts stay with the owner, for its own check."""
    data, digest, roster = encode(parcel), proposal.digest, identity.roster
    garbled = Garbled(
        _hash("list", digest, parcel.hashes), output_table, _hash("parcel", digest, data)
    )
    signed, opening = _sign_verdicts(identity, proposal, verdicts, garbled, random)
    operators = [*roster.coordinators, *roster.auditors]
    sealed = seal(identity, encode(BlindParcel(signed, None, data)), operators, random)
    own = seal(identity, encode(OwnCopy(signed, opening)), [identity.name], random)
    return OwnBallot(signed, opening, encode(SealedBallot(**asdict(sealed), own=own)))


def _sign_verdicts(
    identity: Identity,
    proposal: VerifiedProposal,
    verdicts: Sequence[int],
    garbled: Garbled | None,
    random: Random,
) -> tuple[Signed, Opening]:
    opening = Opening(random(32), pack(verdicts))
    ballot = Ballot(proposal.digest, identity.name, _commit(proposal.digest, opening), garbled)
    return sign(identity.keys, "ballot", encode(ballot)), opening


def make_decline(identity: Identity, proposal: AuthenticProposal) -> OwnBallot:
    ballot = Ballot(proposal.digest, identity.name, None)
    return OwnBallot(sign(identity.keys, "ballot", encode(ballot)), None)


def seal_ballot(identity: Identity, own: OwnBallot, random: Random) -> bytes:
    if own.blind is not None:
        return own.blind
    parcel = BallotParcel(own.ballot, own.opening)
    # Encrypt to the owner too, so that any of its programs can check a receipt against the ballot.
    return encode(
        seal(identity, encode(parcel), [*identity.roster.coordinators, identity.name], random)
    )


def unseal_ballot(identity: Identity, data: bytes, owner: str, shape: type[Parcel]) -> Parcel:
    """For whoever counts it."""
    sealed = decode(data, SealedBallot, "the ballot", owner)
    return decode(unseal(identity, sealed, "the ballot"), shape, "the ballot", owner)


def unseal_own_ballot(identity: Identity, digest: bytes, data: bytes) -> OwnBallot:
    """From the owner's own slot, where a broker could put anything that a member has sealed.

    The owner checks its red lines by the result, and may seal it to the coordinator again.
    """
    sealed = decode(data, SealedBallot, "the ballot", identity.name)
    if sealed.own is None:
        parcel = unseal_ballot(identity, data, identity.name, BallotParcel)
        own = OwnBallot(parcel.ballot, parcel.opening)
    else:
        copy = decode(unseal(identity, sealed.own, "the ballot"), OwnCopy, "the ballot", None)
        own = OwnBallot(copy.ballot, copy.verdicts, data)
    if verify_signature(identity.group, "ballot", own.ballot, 0) != identity.name:
        raise CheckFailed("wrong_owner", "the slot holds the ballot of another owner")
    ballot = decode(own.ballot.body, Ballot, "the ballot", None)
    if ballot.proposal != digest:
        raise CheckFailed("wrong_proposal", "the slot holds a ballot for another proposal")
    commitment = own.opening and _commit(digest, own.opening)
    if commitment != ballot.commitment or bool(own.blind) != bool(ballot.garbled):
        raise Mismatch("wrong_verdicts", "the slot holds other verdicts than its owner signed")
    return own


def digest_of(own: OwnBallot) -> bytes:
    """Of the proposal that it answers."""
    return decode(own.ballot.body, Ballot, "the ballot", None).proposal


def without_parcel(data: bytes) -> bytes:
    """A stored blind ballot with only its owner's copy left. Anything else is returned as it is."""
    with suppress(CheckFailed, NewerVersion):
        if (sealed := decode(data, SealedBallot, "the ballot", None)).own:
            return encode(replace(sealed, keys={}, body=b""))
    return data


def lacks_parcel(data: bytes) -> bool:
    with suppress(CheckFailed, NewerVersion):
        return not decode(data, SealedBallot, "the ballot", None).body
    return False


def verify_ballot(
    group: Group, proposal: AuthenticProposal, signed: Signed, time: int, slot: str | None = None
) -> VerifiedBallot:
    """`slot` is the owner in whose slot it was found."""
    owner = verify_signature(group, "ballot", signed, time)
    # Only at the count. A stored receipt that holds a larger one did fit, and is no fault.
    if slot is not None and len(signed.body) > MAX_BALLOT_BODY_BYTES:
        raise CheckFailed("malformed", f"the ballot of {owner} is too large for a receipt", owner)
    ballot = decode(signed.body, Ballot, "the ballot", owner)
    if ballot.owner != owner:
        raise CheckFailed("wrong_owner", f"the ballot of {ballot.owner} is not its own", owner)
    if ballot.proposal != proposal.digest:
        raise CheckFailed("wrong_proposal", f"the ballot of {owner} is for another proposal")
    if isinstance(proposal, VerifiedProposal) and owner not in proposal.owners:
        raise CheckFailed("wrong_owner", f"{owner} takes no part in this decision")
    if slot not in (None, owner):
        raise CheckFailed("wrong_owner", f"the slot holds the ballot of {owner}")
    is_share = bool(ballot.commitment and proposal.roster.mode.circuit)
    if isinstance(proposal, VerifiedProposal) and is_share != (ballot.garbled is not None):
        raise CheckFailed("malformed", f"the ballot of {owner} is for another ballot mode", owner)
    return VerifiedBallot(owner, signed, ballot.commitment, ballot.garbled)


def open_parcel(
    proposal: VerifiedProposal, ballot: VerifiedBallot, data: bytes | None
) -> ShareParcel:
    """A blind ballot's parcel, if it and its list are the ones that were signed."""
    owner, garbled = ballot.owner, ballot.garbled
    if not (garbled and data) or _hash("parcel", proposal.digest, data) != garbled.parcel:
        raise CheckFailed("bad_share", f"the parcel is not what {owner} signed")
    parcel = decode(data, ShareParcel, "the parcel", owner)
    if _hash("list", proposal.digest, parcel.hashes) != garbled.hashes:
        raise CheckFailed("bad_share", f"the parcel's list is not what {owner} signed", owner)
    return parcel


def open_verdicts(
    proposal: VerifiedProposal, ballot: VerifiedBallot, opening: Opening | None
) -> Sequence[int]:
    if opening is None:
        raise Mismatch("wrong_verdicts", f"the verdicts of {ballot.owner} are missing")
    if _commit(proposal.digest, opening) != ballot.commitment:
        raise Mismatch("wrong_verdicts", f"these verdicts are not what {ballot.owner} signed")
    try:
        return unpack(opening.verdicts, proposal.count)
    except ValueError:
        # Leave the cause out of the message, since it could quote a score.
        raise Mismatch(
            "wrong_verdicts", f"{ballot.owner} did not sign one verdict an option", ballot.owner
        ) from None


def _commit(proposal: bytes, opening: Opening) -> bytes:
    return _hash("verdicts", proposal, opening.salt + opening.verdicts)


def _hash(purpose: str, proposal: bytes, data: bytes) -> bytes:
    return hashlib.sha256(context(purpose) + proposal + data).digest()
