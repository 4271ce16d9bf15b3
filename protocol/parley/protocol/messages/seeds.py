"""The secret from which every owner of a blind decision garbles the same circuit.

With a rival's parcel it gives that rival's verdicts, so it is never saved or logged.

It uses only the keys that the proposal was sealed to. All owners agree on those, whatever their
group files say of a later rotation, and so they agree on which seeds are valid.
"""

from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Random
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.sealing import is_sealed_to_exactly, seal, unseal
from parley.protocol.messages.shapes import Sealed, Seed, Signed, decode, encode
from parley.protocol.messages.signing import sign, verify_signature


def draw_seed(identity: Identity, proposal: VerifiedProposal, random: Random) -> bytes:
    listed = proposal.roster.members[identity.name].keys
    keys = next((keys for keys in identity.secret.keys if keys.public == listed), identity.keys)
    signed = sign(keys, "seed", encode(Seed(proposal.digest, random(32))))
    return encode(seal(identity, encode(signed), proposal.owners, random, proposal.roster, keys))


def open_seed(
    identity: Identity, proposal: VerifiedProposal, owner: str | None, data: bytes
) -> bytes:
    """The seed in `owner`'s slot. Raises unless it is valid."""
    try:
        return _open(identity, proposal, owner, data)
    except NewerVersion:
        # The proposal's terms fix the version, so no upgrade would make this one valid.
        raise CheckFailed("malformed", "the seed is of another version", owner) from None


def _open(identity: Identity, proposal: VerifiedProposal, owner: str | None, data: bytes) -> bytes:
    if owner is None or owner not in proposal.owners:
        raise CheckFailed("wrong_owner", "the seed is from a member that takes no part")
    sealed = decode(data, Sealed, "the seed", owner)
    if not is_sealed_to_exactly(sealed, proposal.roster, proposal.owners):
        raise CheckFailed("wrong_recipients", "the seed is not encrypted to the owners alone")
    signed = decode(unseal(identity, sealed, "the seed"), Signed, "the seed", owner)
    listed = proposal.roster.members[owner].keys
    if (signed.key, sealed.sender) != (listed.sign, listed.encrypt):
        raise CheckFailed("wrong_owner", f"the seed in the slot of {owner} is under another key")
    verify_signature(identity.group, "seed", signed, proposal.time)
    body = decode(signed.body, Seed, "the seed", owner)
    if body.proposal != proposal.digest:
        raise CheckFailed("wrong_proposal", "the seed is for another proposal")
    return body.seed
