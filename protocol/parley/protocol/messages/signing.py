"""Signatures cover a format version, the message type and the body's exact bytes."""

from parley.protocol.errors import CheckFailed
from parley.protocol.faults import UnknownKey
from parley.protocol.group.keys import Keys, context, is_signature
from parley.protocol.group.roster import Group, Role
from parley.protocol.messages.shapes import Kind, Signed

SIGNED_BY: dict[Kind, Role] = {
    "proposal": "proposer",
    "seed": "owner",
    "ballot": "owner",
    "receipt": "coordinator",
    "audit": "coordinator",
    "confirm": "auditor",
}


def sign(keys: Keys, kind: Kind, body: bytes) -> Signed:
    return Signed(keys.public.sign, body, keys.sign(context(kind) + body))


def verify_signature(group: Group, kind: Kind, signed: Signed, time: int) -> str:
    """Name the member who signed, if its key had the right role and was not retired at `time`.

    A key newer than `time` is good: its holder may have rotated while the decision was open.
    """
    role = SIGNED_BY[kind]
    entries = [member for member in group.holders_of(signed.key) if role in member.roles]
    if not entries:
        raise UnknownKey("unknown_key", f"the {kind} key belongs to no {role} in the group file")
    name = entries[0].name
    if not is_signature(signed.signature, context(kind) + signed.body, signed.key):
        raise CheckFailed(
            "bad_signature", f"the {kind} is not what {name} signed: it was altered or forged"
        )
    if all(member.ended_by(time) for member in entries):
        raise CheckFailed("retired_key", f"the {kind} is signed with a retired key", name)
    return name
