"""An invitation's code, and the two messages by which a newcomer hands in its card.

The code's secret is only a login to the broker. It lets the host know who is asking, and gives the
newcomer no reason to trust the group: that comes from comparing the group's fingerprint.
"""

import base64
import hashlib
from dataclasses import dataclass, field
from typing import Literal, Self

import msgspec
from msgspec import Struct

from parley.protocol.errors import InputError
from parley.protocol.group.keys import Keys, context

SECRET_BYTES = 16

_PREFIX = "parley1"
_CHECKSUM_BYTES = 4
_LONGEST_CODE = 4096
_Fields = tuple[str, bytes, bytes, str, int, bytes]


@dataclass(frozen=True)
class Code:
    """One word of letters and digits, which no shell or mail program changes."""

    address: str  # HOST:PORT
    certificate_sha256: bytes
    group_id: str
    name: str
    expires: int
    secret: bytes = field(repr=False)

    @property
    def keys(self) -> Keys:
        """Only their login is used."""
        return Keys(hashlib.sha256(context("invitation") + self.secret).digest())

    def encode(self) -> str:
        group = bytes.fromhex(self.group_id)
        fields = (self.address, self.certificate_sha256, group, self.name, self.expires)
        body = msgspec.msgpack.encode((*fields, self.secret))
        return _PREFIX + _spell(body + _checksum(body))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Case, quotes and line breaks do not matter. No error repeats the text."""
        word = "".join(filter(str.isalnum, text[:_LONGEST_CODE])).lower()
        if not word.startswith(_PREFIX):
            raise InputError(f"this is no invitation that this Parley reads: one starts {_PREFIX}")
        word = word.removeprefix(_PREFIX)
        try:
            data = base64.b32decode(word + "=" * (-len(word) % 8), casefold=True)
            body = data[:-_CHECKSUM_BYTES]
            if word != _spell(body + _checksum(body)):
                raise ValueError
            address, pin, group, name, expires, secret = msgspec.msgpack.decode(body, type=_Fields)
        except ValueError:
            raise InputError("this code was altered or cut short; copy all of it again") from None
        return cls(address, pin, group.hex(), name, expires, secret)


class JoinRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """Sent twice: to see the group, and then, with `agreed`, to be offered as a member."""

    format: Literal["parley-join/1"]
    card: object
    agreed: bool


class JoinReply(Struct, frozen=True, omit_defaults=True):
    format: Literal["parley-join/1"]
    refusal: str | None = None
    group: object = None  # the group file as it is
    offered: object = None  # the group with the newcomer in it


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()[:_CHECKSUM_BYTES]


def _spell(data: bytes) -> str:
    return base64.b32encode(data).decode().rstrip("=").lower()
