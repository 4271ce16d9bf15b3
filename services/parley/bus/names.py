"""Every subject, stream and consumer name of one group. Tokens are derived, never typed."""

import re
from typing import NamedTuple

from parley.protocol.errors import InputError
from parley.protocol.group.roster import Group, Role, member_token
from parley.protocol.group.terms import ID_PATTERN
from parley.protocol.messages.shapes import Kind

KINDS: tuple[Kind, ...] = ("proposal", "ballot", "receipt", "audit", "confirm")  # in every group
ANNOUNCED: tuple[Kind, ...] = ("receipt", "audit", "confirm")
ONE_FOR_EACH_MEMBER: tuple[Kind, ...] = ("seed", "ballot", "confirm")

CONSUMES: dict[Role, tuple[Kind, ...]] = {
    "owner": ("proposal", "receipt"),
    "coordinator": ("proposal", "ballot"),
    "auditor": ("proposal", "receipt"),
}

JETSTREAM_API = "$JS.API"

is_id = re.compile(ID_PATTERN).match


def kinds_of(group: Group) -> tuple[Kind, ...]:
    return (*KINDS, "seed") if group.is_ever_blind else KINDS


def jetstream_api(domain: str | None) -> str:
    """The API's prefix in the streams' account. A leaf node passes on only that of a domain."""
    return f"$JS.{domain}.API" if domain else JETSTREAM_API


def ack_numbers(subject: str) -> list[str]:
    """The five numbers in an acknowledgement's subject. In version 2, more tokens may follow."""
    tokens = subject.split(".")
    return tokens[4:] if len(tokens) == 9 else tokens[6:11]


class Consumer(NamedTuple):
    stream: str
    name: str
    pull: str

    @property
    def acks(self) -> str:
        return f"$JS.ACK.{self.stream}.{self.name}.>"

    @property
    def acks_v2(self) -> str:
        """With a domain and an account's hash first.

        It needs all five numbers. With fewer it would match a rival's version 1 subject, where
        `+NXT` takes that consumer's next message.
        """
        return f"$JS.ACK.*.*.{self.stream}.{self.name}.*.*.*.*.>"


class Names:
    def __init__(self, group_id: str, api_prefix: str | None = None) -> None:
        self.group_id = group_id
        self.root = f"parley.{group_id}"
        # Members import the API under another name, since the server itself answers JETSTREAM_API
        # with an error in an account that has no streams.
        self.api_prefix = api_prefix or f"{self.root}.api"

    def token(self, member: str) -> str:
        return member_token(self.group_id, member)

    def slot(self, kind: Kind, id: str, member: str | None = None) -> str:
        if not is_id(id):
            raise InputError(f"{id!r:.80} is not a decision id, which has 32 hexadecimal digits")
        subject = f"{self.root}.{kind}.{id}"
        return subject if member is None else f"{subject}.{self.token(member)}"

    def slots(self, kind: Kind, member: str | None = None) -> str:
        """A wildcard for all slots of a kind, or for all of one member's."""
        if kind not in ONE_FOR_EACH_MEMBER:
            return f"{self.root}.{kind}.*"
        return f"{self.root}.{kind}.*.{'*' if member is None else self.token(member)}"

    def announcements(self, kind: Kind | None = None) -> str:
        """Where the broker repeats a message once it has stored it."""
        return f"{self.root}.stored.{kind}.>" if kind else f"{self.root}.stored.>"

    def clock(self, tick: str = "*") -> str:
        return f"{self.root}.clock.{tick}"

    def inbox(self, member: str) -> str:
        return f"_INBOX.{self.token(member)}"

    def stream(self, kind: Kind) -> str:
        return f"parley-{self.group_id}-{kind}"

    def consumer(self, kind: Kind, role: Role, member: str) -> Consumer:
        # A coordinator's successor takes over its unfinished decisions.
        name = role if role == "coordinator" else f"{role}-{self.token(member)}"
        return Consumer(self.stream(kind), name, f"{self.api('CONSUMER.MSG.NEXT', kind)}.{name}")

    def api(self, operation: str, kind: Kind) -> str:
        return f"{self.api_prefix}.{operation}.{self.stream(kind)}"
