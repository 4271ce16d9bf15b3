"""A proposer's note to itself of a proposal's retry key, which the label only hashes."""

from contextlib import suppress

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from parley.protocol.errors import InputError
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Keys, Random
from parley.protocol.messages.proposals import decision_id, retry_label

_NONCE_BYTES = 24
_BLOCK = 64  # padding hides the length of a usual key


def seal_retry_key(keys: Keys, retry_key: str, random: Random) -> bytes:
    nonce, padded = random(_NONCE_BYTES), sodium.sodium_pad(retry_key.encode(), _BLOCK)
    return nonce + sodium.crypto_secretbox_easy(padded, nonce, keys.derive("retry-key"))


def open_retry_key(identity: Identity, note: bytes, id: str) -> str | None:
    """None unless this member wrote the note, for this decision."""
    nonce, box = note[:_NONCE_BYTES], note[_NONCE_BYTES:]
    for keys in identity.secret.keys:
        with suppress(CryptoError, ValueError, InputError):
            padded = sodium.crypto_secretbox_open_easy(box, nonce, keys.derive("retry-key"))
            retry_key = sodium.sodium_unpad(padded, _BLOCK).decode()
            if decision_id(identity.group.id, keys.public.sign, retry_label(keys, retry_key)) == id:
                return retry_key
    return None
