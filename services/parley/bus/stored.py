"""A message that the broker has stored, from each of the ways in which one can arrive."""

from base64 import b64encode
from datetime import datetime
from typing import NamedTuple, Self, cast

import msgspec

from parley.bus.link import Frame, parse_headers
from parley.bus.names import ack_numbers
from parley.protocol.errors import CheckFailed
from parley.protocol.messages.shapes import Kind, Signed
from parley.protocol.times import to_millis

KEY_HEADER = "Parley-Key"
SIGNATURE_HEADER = "Parley-Signature"


class Stored(NamedTuple):
    subject: str
    seq: int
    time: int  # the broker's, in milliseconds
    data: bytes
    head: bytes = b""
    deliveries: int = 1
    waits_for_key: bool = False  # whether it comes back if its handler raises `UnknownKey`
    pending: int = 0  # what its consumer has yet to deliver, apart from repeats

    @classmethod
    def delivered(cls, frame: Frame) -> Self:
        deliveries, seq, _, nanoseconds, pending = map(int, ack_numbers(frame.reply))
        time = nanoseconds // 1_000_000
        return cls(frame.subject, seq, time, frame.data, frame.head, deliveries, pending=pending)

    @classmethod
    def fetched(cls, frame: Frame) -> Self | None:
        """From a direct get or an announcement. None for a miss."""
        headers = parse_headers(frame.head)
        if "Nats-Time-Stamp" not in headers:
            return None
        time = parse_time(headers["Nats-Time-Stamp"])
        return cls(
            headers["Nats-Subject"], int(headers["Nats-Sequence"]), time, frame.data, frame.head
        )

    @property
    def kind(self) -> Kind:
        return cast(Kind, self.subject.split(".")[2])  # each stream takes only its own kind

    @property
    def id(self) -> str:
        """Whatever the sender put in the subject: not always a well-formed id."""
        return self.subject.split(".")[3]

    @property
    def member(self) -> str:
        """The token of the owner or auditor whose slot this is."""
        return self.subject.rpartition(".")[2]

    @property
    def signed(self) -> Signed:
        """An audit record or a confirmation, with the signature from its headers."""
        headers = parse_headers(self.head)
        fields = {"key": headers.get(KEY_HEADER), "signature": headers.get(SIGNATURE_HEADER)}
        try:
            return msgspec.convert({**fields, "body": self.data}, Signed)
        except msgspec.ValidationError:
            raise CheckFailed("malformed", "the message has no well-formed signature") from None


def signature_headers(signed: Signed) -> dict[str, str]:
    return {
        KEY_HEADER: b64encode(signed.key).decode(),
        SIGNATURE_HEADER: b64encode(signed.signature).decode(),
    }


def parse_time(text: str) -> int:
    # Not msgspec, which rounds: every reader must put a message in the same millisecond.
    return to_millis(datetime.fromisoformat(text))
