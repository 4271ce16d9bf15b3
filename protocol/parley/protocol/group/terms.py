"""What the group file fixes for one decision."""

from typing import Annotated

from msgspec import Meta, Struct

from parley.protocol.choice.rules import Rule
from parley.protocol.group.keys import Key
from parley.protocol.limits import MAX_NAME_LENGTH, MAX_OWNERS

ID_PATTERN = r"^[0-9a-f]{32}\Z"
Id = Annotated[str, Meta(pattern=ID_PATTERN)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]


class Participant(Struct, frozen=True, forbid_unknown_fields=True):
    name: Name
    key: Key


class Terms(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the group file fixes for a decision. A proposal repeats it and cannot change it."""

    owners: Annotated[tuple[Participant, ...], Meta(max_length=MAX_OWNERS)]
    readers: tuple[Name, ...]
    rule: Rule
    circuit: Name | None = None  # only in a blind group
