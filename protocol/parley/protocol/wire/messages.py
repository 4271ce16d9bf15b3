"""The shape of every message. Having one of these proves nothing about who wrote it."""

from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from parley.protocol.choice.rules import Rule
from parley.protocol.errors import CheckFailed
from parley.protocol.limits import MAX_NAME_LENGTH, MAX_OWNERS, MAX_TITLE_LENGTH
from parley.protocol.wire.keys import Key
from parley.protocol.wire.times import Instant, Millis

ID_PATTERN = r"^[0-9a-f]{32}\Z"

Id = Annotated[str, Meta(pattern=ID_PATTERN)]
HexDigest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
Bytes32 = Annotated[bytes, Meta(min_length=32, max_length=32)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Sentence = Annotated[str, Meta(max_length=MAX_TITLE_LENGTH)]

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


class Participant(Message, frozen=True):
    name: Name
    key: Key


class Terms(Message, frozen=True):
    """What the group file fixes for a decision. A proposal repeats it and cannot change it."""

    owners: Annotated[tuple[Participant, ...], Meta(max_length=MAX_OWNERS)]
    readers: tuple[Name, ...]
    rule: Rule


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
    choices: Raw  # a map with `options` or `grid`


class Ballot(Message, frozen=True):
    proposal: Bytes32
    owner: Name
    commitment: Bytes32 | None  # None declines


class Opening(Message, frozen=True):
    """What a ballot's commitment hides."""

    salt: Bytes32
    verdicts: bytes


class BallotParcel(Message, frozen=True):
    ballot: Signed
    opening: Opening | None


class Outcome(Message, frozen=True):
    status: Status
    winner: Annotated[int, Meta(ge=0)] | None = None
    missing: Annotated[tuple[Name, ...], Meta(max_length=MAX_OWNERS)] = ()
    reason: Sentence | None = None  # why a proposal was rejected


class Receipt(Message, frozen=True):
    group: Id
    id: Id
    proposal: Bytes32
    ballots: Annotated[tuple[Signed, ...], Meta(max_length=MAX_OWNERS)]
    outcome: Outcome
    closed: Millis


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


Shape = TypeVar("Shape")

encode = msgspec.msgpack.Encoder().encode


def decode(
    data: bytes | Raw, shape: type[Shape], what: str, culprit: str | None, *, json: bool = False
) -> Shape:
    try:
        if json:
            return msgspec.json.decode(data, type=shape)
        return msgspec.msgpack.decode(data, type=shape)
    except (ValueError, TypeError, RecursionError, OverflowError) as error:
        raise CheckFailed("malformed", f"{what} is malformed: {error!s:.200}", culprit) from None
