"""End-to-end encryption: the body once with secretbox, its key once for each recipient with box.

Sealing only hides. Who wrote a body is proved by the signature inside it.
"""

from collections.abc import Iterable

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NotARecipient, UnknownKey
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Keys, Random, key_hint
from parley.protocol.group.roster import Roster
from parley.protocol.messages.shapes import Sealed


def seal(
    identity: Identity,
    body: bytes,
    recipients: Iterable[str],
    random: Random,
    roster: Roster | None = None,
    sender: Keys | None = None,
) -> Sealed:
    """Encrypt to the key of each of `recipients` that is a member now, or else in `roster`."""
    body_key, nonce = random(32), random(24)
    members, sender = (roster or identity.roster).members, sender or identity.keys
    peers = (members[name].keys.encrypt for name in recipients if name in members)
    wrapped = {
        key_hint(peer): sodium.crypto_secretbox_easy(body_key, nonce, sender.shared_with(peer))
        for peer in peers
    }
    ciphertext = sodium.crypto_secretbox_easy(body, nonce, body_key)
    return Sealed(1, sender.public.encrypt, nonce, wrapped, ciphertext)


def unseal(identity: Identity, sealed: Sealed, what: str) -> bytes:
    if sealed.sender not in identity.group.encryption_keys:
        raise UnknownKey("unknown_key", f"{what} is encrypted by a key not in the group file")
    for keys in identity.secret.keys:
        if wrapped := sealed.keys.get(key_hint(keys.public.encrypt)):
            shared = keys.shared_with(sealed.sender)
            try:
                body_key = sodium.crypto_secretbox_open_easy(wrapped, sealed.nonce, shared)
                return sodium.crypto_secretbox_open_easy(sealed.body, sealed.nonce, body_key)
            except CryptoError:
                raise CheckFailed("malformed", f"{what} does not decrypt") from None
    raise NotARecipient(what)


def is_sealed_to(sealed: Sealed, encryption_key: bytes) -> bool:
    return key_hint(encryption_key) in sealed.keys


def is_sealed_to_exactly(sealed: Sealed, roster: Roster, names: Iterable[str]) -> bool:
    return sealed.keys.keys() == {key_hint(roster.members[name].keys.encrypt) for name in names}
