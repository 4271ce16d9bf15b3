"""The shape of every message. Having one of these proves nothing about who wrote it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from msgspec import Meta, Raw, Struct

from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.garbling import Share
from parley.protocol.group.keys import Key
from parley.protocol.group.terms import Id, Name, Terms
from parley.protocol.limits import MAX_OWNERS, MAX_TITLE_LENGTH
from parley.protocol.times import Instant, Millis

VERSION = 1

HexDigest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Bytes32 = Annotated[bytes, Meta(min_length=32, max_length=32)]
Sentence = Annotated[str, Meta(max_length=MAX_TITLE_LENGTH)]

Kind = Literal["proposal", "seed", "ballot", "receipt", "audit", "confirm"]
Status = Literal["agreed", "deadlock", "timeout", "declined", "rejected"]
DECIDED: tuple[Status, ...] = ("agreed", "deadlock")


class Message(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Signed(Message, frozen=True):
    key: Key
    body: bytes
    signature: Annotated[bytes, Meta(min_length=64, max_length=64)]


class Sealed(Message, frozen=True):
    version: Literal[1]
    sender: Key
    nonce: Annotated[bytes, Meta(min_length=24, max_length=24)]
    keys: dict[bytes, bytes]  # the start of a recipient's public key -> the body's key, wrapped
    body: bytes


class Proposal(Message, frozen=True):
    group: Id
    id: Id
    label: Bytes32
    nonce: Bytes32
    topic: Name | None
    title: Sentence
    after: Id | None
    terms: Terms
    created: Millis
    deadline: Millis
    choices: Raw  # a map with `options` or `grid`; in a blind group, `HiddenChoices`


class HiddenChoices(Message, frozen=True):
    count: Annotated[int, Meta(ge=1)]
    content: Bytes32  # the hash of the `HiddenContent`


class HiddenContent(Message, frozen=True):
    """What a blind group's operators do not read of a proposal."""

    title: Sentence
    choices: Raw
    salt: Bytes32


class ProposalParcel(Signed, frozen=True, omit_defaults=True):
    """A proposal as it is sent."""

    content: Sealed | None = None  # in a blind group, for the participants


class SignedProposal(Signed, frozen=True, omit_defaults=True):
    """A proposal as a member keeps it."""

    content: bytes | None = None  # in a blind group, if the member is a participant

    @property
    def size(self) -> int:
        return len(self.body) + len(self.content or b"")


class Seed(Message, frozen=True):
    proposal: Bytes32
    seed: Bytes32


class Garbled(Message, frozen=True):
    """What the owner of a blind ballot signs about its garbling of the circuit."""

    hashes: Bytes32  # the hash of the list that has a hash for each owner's share
    output_table: bytes
    parcel: Bytes32  # a commitment to the `ShareParcel`


class Ballot(Message, frozen=True, omit_defaults=True):
    proposal: Bytes32
    owner: Name
    commitment: Bytes32 | None  # None declines
    garbled: Garbled | None = None


class Opening(Message, frozen=True):
    """What a ballot's commitment hides."""

    salt: Bytes32
    verdicts: bytes


class BallotParcel(Message, frozen=True):
    ballot: Signed
    opening: Opening | None


class ShareParcel(Message, frozen=True):
    """What a blind group's operators evaluate. With the seed, it gives the owner's verdicts."""

    salt: Bytes32
    hashes: bytes
    share: Share


class BlindParcel(Message, frozen=True):
    ballot: Signed
    opening: None  # so that a decline has this shape too
    parcel: bytes | None = None  # a `ShareParcel`


class OwnCopy(Message, frozen=True):
    """Not a `BallotParcel`, so that nobody can have its owner take it for one and send it on."""

    ballot: Signed
    verdicts: Opening


class SealedBallot(Sealed, frozen=True, omit_defaults=True):
    own: Sealed | None = None  # of a blind ballot: its `OwnCopy`, for its owner alone


class OwnBallot(Message, frozen=True, omit_defaults=True):
    """A ballot as its owner keeps it."""

    ballot: Signed
    opening: Opening | None
    blind: bytes | None = None  # a blind ballot is sealed once, and only these bytes are ever sent


class Outcome(Message, frozen=True):
    status: Status
    winner: Annotated[int, Meta(ge=0)] | None = None
    missing: Annotated[tuple[Name, ...], Meta(max_length=MAX_OWNERS)] = ()
    reason: Sentence | None = None  # why a proposal was rejected


class Receipt(Message, frozen=True, omit_defaults=True):
    group: Id
    id: Id
    proposal: Bytes32
    ballots: Annotated[tuple[Signed, ...], Meta(max_length=MAX_OWNERS)]
    outcome: Outcome
    closed: Millis
    labels: bytes | None = None  # of the circuit's outputs, once a blind group has decided


class ReceiptParcel(Message, frozen=True):
    receipt: Sealed  # for everyone who took part
    openings: Sealed | None  # for the readers


class AuditRecord(Message, frozen=True):
    version: Literal[1]
    group: Id
    id: Id
    status: Status
    time: Instant
    transcript_sha256: HexDigest


class Confirmation(Message, frozen=True):
    version: Literal[1]
    group: Id
    id: Id
    status: Status
    transcript_sha256: HexDigest
    result: Literal["confirmed", "refuted"]
    code: Annotated[str, Meta(pattern=r"^[a-z_]{1,40}\Z")] | None


class _Versioned(Struct):
    """Where a message of any version states it. A receipt's parcel may do so in its first part."""

    version: int = VERSION
    receipt: "_Versioned | None" = None


Shape = TypeVar("Shape")

_UNDECODABLE = (ValueError, TypeError, RecursionError, OverflowError)

encode = msgspec.msgpack.Encoder().encode


def decode(
    data: bytes | Raw, shape: type[Shape], what: str, culprit: str | None, *, json: bool = False
) -> Shape:
    read: Callable[..., Any] = msgspec.json.decode if json else msgspec.msgpack.decode
    try:
        return cast(Shape, read(data, type=shape))
    except _UNDECODABLE as error:
        with suppress(*_UNDECODABLE):
            found = read(data, type=_Versioned)
            if (version := max(found.version, (found.receipt or found).version)) > VERSION:
                raise NewerVersion(what, version) from None
        raise CheckFailed("malformed", f"{what} is malformed: {error!s:.200}", culprit) from None
