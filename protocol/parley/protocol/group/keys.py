"""A member's secret seed and the three keys derived from it.

The keys are separate because a NATS client signs whatever nonce the broker sends: if the login key
also signed ballots, a broker could have one signed.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import msgspec
import nkeys
from msgspec import Meta, Struct
from nacl import bindings as sodium
from nacl.exceptions import BadSignatureError

from parley.protocol.choice.values import convert
from parley.protocol.errors import InputError

SEED_BYTES = 32

Random = Callable[[int], bytes]  # os.urandom, except where test vectors are made
Key = Annotated[bytes, Meta(min_length=32, max_length=32)]
Login = Annotated[str, Meta(pattern=r"^U[A-Z2-7]{55}\Z")]


class PublicKeys(Struct, frozen=True, forbid_unknown_fields=True):
    sign: Key
    encrypt: Key
    login: Login


class Keys:
    """The secret keys of one seed."""

    def __init__(self, seed: bytes) -> None:
        self.seed = seed
        sign, self._signing = sodium.crypto_sign_seed_keypair(self.derive("sign"))
        self._decrypting = self.derive("encrypt")
        self.login_seed: str = nkeys.encode_seed(
            self.derive("login"), nkeys.PREFIX_BYTE_USER
        ).decode()
        login = nkeys.from_seed(bytearray(self.login_seed.encode())).public_key.decode()
        self.public = PublicKeys(sign, sodium.crypto_scalarmult_base(self._decrypting), login)
        self._shared: dict[bytes, bytes] = {}

    def derive(self, purpose: str) -> bytes:
        return hashlib.blake2b(
            f"parley/1/{purpose}".encode(), key=self.seed, digest_size=32
        ).digest()

    def sign(self, message: bytes) -> bytes:
        return sodium.crypto_sign(message, self._signing)[: sodium.crypto_sign_BYTES]

    def shared_with(self, peer: bytes) -> bytes:
        """The crypto_box key for `peer`. It is cached, so pass only keys from the group file."""
        if peer not in self._shared:
            self._shared[peer] = sodium.crypto_box_beforenm(peer, self._decrypting)
        return self._shared[peer]


class _KeyFile(Struct, forbid_unknown_fields=True):
    format: Literal["parley-key/1"]
    seeds: Annotated[list[Key], Meta(min_length=1)]


class Secret:
    """What a key file holds: the newest seed, then earlier ones, kept to read old decisions."""

    def __init__(self, seeds: Sequence[bytes]) -> None:
        self._seeds = list(seeds)

    @classmethod
    def parse(cls, text: str) -> Self:
        if '"parley-card/' in text:
            raise InputError("this is a public card; give the secret key file")
        try:
            document = msgspec.json.decode(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a Parley key file: {error}") from None
        return cls(convert(document, _KeyFile, "not a Parley key file").seeds)

    def encode(self) -> bytes:
        return msgspec.json.encode(_KeyFile("parley-key/1", self._seeds)) + b"\n"

    def rotated(self, seed: bytes) -> "Secret":
        return Secret([seed, *self._seeds])

    @cached_property
    def keys(self) -> tuple[Keys, ...]:
        return tuple(map(Keys, self._seeds))

    @property
    def public(self) -> PublicKeys:
        return self.keys[0].public


def is_signature(signature: bytes, message: bytes, public: bytes) -> bool:
    try:
        # Compare the result, or a signature of the wrong length could shift the message.
        return sodium.crypto_sign_open(signature + message, public) == message
    except BadSignatureError:
        return False


def key_hint(encryption_key: bytes) -> bytes:
    """The start of a public key, by which a sealed message lists a recipient."""
    return encryption_key[:8]


def is_usable(keys: PublicKeys) -> bool:
    """False for a key of small order, with which anyone could compute the shared secret."""
    try:
        sodium.crypto_scalarmult(bytes(SEED_BYTES), keys.encrypt)
    except RuntimeError:
        return False
    return True


def context(purpose: str) -> bytes:
    """The prefix that keeps a signature or hash made for one purpose from serving another."""
    return f"parley/1/{purpose}\n".encode()
