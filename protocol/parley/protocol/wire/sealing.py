"""End-to-end encryption: the body once with secretbox, its key once for each recipient with box.

Sealing only hides. Who wrote a body is proved by the signature inside it.
"""

from collections.abc import Callable, Iterable

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from parley.protocol.errors import CheckFailed
from parley.protocol.wire.keys import key_hint
from parley.protocol.wire.messages import Sealed
from parley.protocol.wire.seat import Seat

Random = Callable[[int], bytes]  # os.urandom, except where test vectors are made


class NotARecipient(CheckFailed):
    def __init__(self, what: str) -> None:
        super().__init__("not_a_recipient", f"{what} is not encrypted to this member")


def seal(seat: Seat, body: bytes, recipients: Iterable[str], random: Random) -> Sealed:
    """Encrypt to the current key of each of `recipients` that is still a member."""
    body_key, nonce = random(32), random(24)
    members = seat.roster.members
    peers = (members[name].keys.encrypt for name in recipients if name in members)
    wrapped = {
        key_hint(peer): sodium.crypto_secretbox_easy(body_key, nonce, seat.keys.shared_with(peer))
        for peer in peers
    }
    ciphertext = sodium.crypto_secretbox_easy(body, nonce, body_key)
    return Sealed(1, seat.keys.public.encrypt, nonce, wrapped, ciphertext)


def unseal(seat: Seat, sealed: Sealed, what: str) -> bytes:
    if sealed.sender not in seat.group.encryption_keys:
        raise CheckFailed("unknown_key", f"{what} is encrypted by a key not in the group file")
    for keys in seat.secret.keys:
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
