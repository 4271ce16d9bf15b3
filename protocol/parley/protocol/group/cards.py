"""A member's public card, and the fingerprints that people compare aloud.

A card's signature shows that it is whole and that its maker holds the signing key. Anyone can make
a card in any name, so only its fingerprint, heard from its holder, shows whose it is.
"""

import hashlib
import re
import unicodedata
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from parley.protocol.choice.values import clean_text, convert, fold
from parley.protocol.errors import InputError
from parley.protocol.group.keys import Keys, PublicKeys, context, is_signature, is_usable
from parley.protocol.group.terms import Name
from parley.protocol.limits import MAX_NAME_LENGTH, require_within

_CARD_BLOCKS = 6  # 99 bits: an impostor has to match one given card


class Card(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["parley-card/1"]
    name: Name
    keys: PublicKeys
    signature: Annotated[bytes, Meta(min_length=64, max_length=64)]


def clean_name(text: str, what: str) -> str:
    """The form in which the name of a member, group or topic is stored."""
    name = unicodedata.normalize("NFC", clean_text(text, what).strip())
    if not fold(name):
        raise InputError(f"{what} is blank")
    require_within(len(name), MAX_NAME_LENGTH, f"characters in {what}")
    return name


def make_card(name: str, keys: Keys) -> Card:
    name = clean_name(name, "the name")
    return Card("parley-card/1", name, keys.public, keys.sign(_statement(name, keys.public)))


def encode_card(card: Card) -> bytes:
    return msgspec.json.format(msgspec.json.encode(card)) + b"\n"


def parse_card(document: object) -> Card:
    if isinstance(document, dict) and "seeds" in document:
        raise InputError(
            "this is a secret key file, not a card. Only the card is for sharing: if this file "
            "has left its holder's hands, replace the key"
        )
    card = convert(document, Card, "not a Parley card")
    name = clean_name(card.name, "the name")
    if not is_signature(card.signature, _statement(name, card.keys), card.keys.sign):
        raise InputError("the card was changed after it was signed; ask for a new one")
    if not is_usable(card.keys):
        raise InputError("the card's encryption key is not a usable key")
    return msgspec.structs.replace(card, name=name)


def card_fingerprint(name: str, keys: PublicKeys) -> str:
    return fingerprint(_statement(name, keys), _CARD_BLOCKS)


def fingerprint(data: bytes, blocks: int) -> str:
    """Blocks of five digits, which can be read aloud in any language."""
    number = int.from_bytes(hashlib.sha256(data).digest())
    return " ".join(f"{number // 100_000**block % 100_000:05}" for block in range(blocks))


def is_fingerprint(typed: str, actual: str) -> bool:
    """Whether a person's digits are these, however they are spaced. Raises if some are missing."""
    digits, expected = re.sub(r"[\s-]", "", typed), actual.replace(" ", "")
    if not re.fullmatch(f"[0-9]{{{len(expected)}}}", digits):
        raise InputError(f"--fingerprint takes all {len(expected)} digits, got {typed!r}")
    return digits == expected


def _statement(name: str, keys: PublicKeys) -> bytes:
    # Only the name varies in length, so no two cards give the same bytes.
    return context("card") + keys.sign + keys.encrypt + keys.login.encode() + name.encode()
