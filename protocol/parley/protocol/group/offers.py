"""Changes to a hosted group: the host offers one, every member accepts it, and the host dates it.

A copy takes a change only if its own member has signed for it, so the host adds no trust. An offer
names the copy that it changes, past included. So it cannot be replayed, and copies stay alike.
"""

import hashlib
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from parley.protocol.choice.values import convert
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.keys import Keys, Secret, context, is_signature
from parley.protocol.group.revisions import (
    group_fingerprint,
    is_draft,
    plan_from,
    revise,
    snapshot,
    why_incomplete,
)
from parley.protocol.group.roster import Group, Member, parse_group
from parley.protocol.times import Millis

# A change takes effect so many milliseconds after the broker stores it, so all hear of it first.
NOTICE = 5_000

_SIGNATURE_BYTES = 64

Body = TypeVar("Body")


class _Offer(Struct, forbid_unknown_fields=True):
    format: Literal["parley-offer/1"]
    base: str
    group: object


class _Acceptance(Struct, forbid_unknown_fields=True):
    format: Literal["parley-acceptance/1"]
    offer: str
    time: Millis


class _Change(Struct, forbid_unknown_fields=True):
    format: Literal["parley-change/1"]
    offer: bytes
    acceptances: dict[str, bytes]


class VerifiedOffer(NamedTuple):
    """Signed by the host, and fit to follow the copy that it was checked against."""

    group: Group  # a snapshot: all of its members must accept
    message: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(context("offer") + self.message).hexdigest()

    @property
    def fingerprint(self) -> str:
        """The one that the group will have."""
        return group_fingerprint(self.group, 0)


def latest(group: Group) -> Group:
    """The snapshot that holds once every dated change has taken effect."""
    return snapshot(group, _last_change(group))


def base_of(group: Group) -> str:
    """Names a copy by all that it says about any moment, whatever the order of its entries."""
    periods = msgspec.msgpack.encode(list(plan_from(group, 0).items()), order="sorted")
    return hashlib.sha256(context("base") + periods).hexdigest()


def host_of(group: Group) -> Member:
    """Offers are signed by the coordinator."""
    for member in latest(group).members:
        if "coordinator" in member.roles:
            return member
    raise InputError("a hosted group needs a coordinator")


def keys_for(member: Member, secrets: Iterable[Secret]) -> Keys | None:
    held = (keys for secret in secrets for keys in secret.keys)
    return next((keys for keys in held if keys.public == member.keys), None)


def offerable(own: Group, wanted: Group) -> Group:
    """`wanted` as a snapshot. Raises unless it may follow `own`."""
    if wanted.id != own.id or wanted.changes:
        raise InputError("an offer is for the same group, and has no dates")
    time = _last_change(own) + 1
    return latest(revise(own, {time: wanted}, time))


def make_offer(own: Group, wanted: Group, host: Keys) -> bytes:
    return _sign(host, "offer", _Offer("parley-offer/1", base_of(own), wanted))


def open_offer(own: Group, message: bytes) -> VerifiedOffer:
    offer = _open(host_of(own), "offer", message, _Offer)
    if offer.base != base_of(own):
        raise CheckFailed("other_base", "the host's group file is not the same as this copy")
    try:
        return VerifiedOffer(offerable(own, parse_group(offer.group)), message)
    except InputError as error:
        raise CheckFailed("bad_offer", f"the host's offer is not valid: {error}") from None


def own_place(offer: VerifiedOffer, secret: Secret) -> tuple[Member, Keys]:
    for member in offer.group.members:
        if keys := keys_for(member, [secret]):
            return member, keys
    raise CheckFailed("not_listed", "the change lists none of your keys; ask the host why")


def make_acceptance(offer: VerifiedOffer, keys: Keys, now: int) -> bytes:
    return _sign(keys, "acceptance", _Acceptance("parley-acceptance/1", offer.digest, now))


def accepted_at(offer: VerifiedOffer, member: Member, message: bytes) -> int | None:
    """When `member` accepted this very offer, if the message shows that it did."""
    try:
        acceptance = _open(member, "acceptance", message, _Acceptance)
    except CheckFailed:
        return None
    return acceptance.time if acceptance.offer == offer.digest else None


def make_change(offer: VerifiedOffer, acceptances: dict[str, bytes], host: Keys) -> bytes:
    return _sign(host, "change", _Change("parley-change/1", offer.message, acceptances))


def take_change(own: Group, secret: Secret, message: bytes, stored: int) -> Group:
    """The copy after a change that the broker stored at the time `stored`.

    Its instant may have passed while this member was away, but never precedes its acceptance.
    """
    change = _open(host_of(own), "change", message, _Change)
    offer, instant = open_offer(own, change.offer), stored + NOTICE
    me, _ = own_place(offer, secret)
    for member in offer.group.members:
        time = accepted_at(offer, member, change.acceptances.get(member.name, b""))
        if time is None:
            raise CheckFailed("not_accepted", f"{member.name!r} has not accepted the change")
        if member is me and instant <= max(time, _last_change(own)):
            raise CheckFailed("backdated", "the change is dated before you accepted it")
    if missing := why_incomplete(offer.group, 0):
        raise CheckFailed("bad_offer", f"the group could not decide after the change: {missing}")
    return revise(own, {instant: offer.group}, instant)


def admitted(own: Group, wanted: Group) -> Group:
    """Whom the broker lets in while `wanted` waits.

    A key that is on its way out loses its login at once. A newcomer may only look on and accept.
    """
    if is_draft(own):
        return wanted
    present = {member.name for member in latest(own).members}
    keys = {member.name: member.keys for member in wanted.members if member.name in present}
    staying = [replace(entry, keys=keys[entry.name]) for entry in own.members if entry.name in keys]
    coming = [replace(new, roles=("observer",)) for new in wanted.members if new.name not in keys]
    return replace(own, members=(*staying, *coming))


def _last_change(group: Group) -> int:
    return max(group.changes, default=0)


def _sign(keys: Keys, purpose: str, body: Struct) -> bytes:
    data = msgspec.json.encode(body)
    return keys.sign(context(purpose) + data) + data


def _open(signer: Member, purpose: str, message: bytes, shape: type[Body]) -> Body:
    signature, data = message[:_SIGNATURE_BYTES], message[_SIGNATURE_BYTES:]
    if not is_signature(signature, context(purpose) + data, signer.keys.sign):
        raise CheckFailed("bad_signature", f"the {purpose} is not signed by {signer.name!r}")
    try:
        return convert(msgspec.json.decode(data), shape, f"the {purpose} cannot be read")
    except (ValueError, RecursionError) as error:
        raise CheckFailed("malformed", str(error)) from None
