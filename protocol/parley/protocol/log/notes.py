"""Signed notes with Ed25519, as c2sp.org/signed-note defines them."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.keys import Keys, context, is_signature
from parley.protocol.limits import require_within

MAX_SIGNATURES = 100

_ED25519 = b"\x01"
_KEY_ID_BYTES = 4
_SIGNATURE_LINE = re.compile(r"— ([^\s+]+) (\S+)")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")
_MESSAGE_PREFIX = context("").partition(b"/")[0] + b"/"


@dataclass(frozen=True, slots=True)
class NoteKey:
    name: str
    public: bytes

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:_KEY_ID_BYTES]

    def __str__(self) -> str:
        """The "verifier key" that other transparency-log tools take."""
        return f"{self.name}+{self.id.hex()}+{to_base64(_ED25519 + self.public)}"


def sign_note(text: str, name: str, keys: Keys) -> str:
    message = text.encode()
    # Refuse text that could pass for a ballot or a confirmation, since the same key signs those.
    if message.startswith(_MESSAGE_PREFIX):
        raise ValueError("a note must not start as a protocol message does")
    signature = NoteKey(name, keys.public.sign).id + keys.sign(message)
    return f"{text}\n— {name} {to_base64(signature)}\n"


def open_note(note: str, known: Iterable[NoteKey]) -> tuple[str, list[NoteKey]]:
    """Give the text and the known keys that signed it. Signatures by other keys are ignored."""
    text, blank_line, block = note.rpartition("\n\n")
    if not blank_line or not block.endswith("\n") or _FORBIDDEN.search(note):
        raise InputError("not a signed note: expected text, an empty line and signature lines")
    text += "\n"
    lines = block[:-1].split("\n")
    require_within(len(lines), MAX_SIGNATURES, "signatures on a note")
    keys = {(key.name, key.id): key for key in known}
    signers = []
    for line in lines:
        if not (match := _SIGNATURE_LINE.fullmatch(line)):
            raise InputError("not a signed note: a signature line must read '— NAME SIGNATURE'")
        data = from_base64(match[2], "a note's signature")
        if key := keys.get((match[1], data[:_KEY_ID_BYTES])):
            if not is_signature(data[_KEY_ID_BYTES:], text.encode(), key.public):
                raise CheckFailed("bad_signature", "the note was altered or forged")
            signers.append(key)
    if not signers:
        raise CheckFailed("unknown_key", "the note is signed by no key in the group file")
    return text, signers


def tidy(text: str) -> str:
    """Undo what mail and editors do to line ends. No valid note or proof is changed."""
    return text.replace("\r\n", "\n").strip() + "\n"


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: str, what: str) -> bytes:
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        raise InputError(f"{what} is not base64") from None
    if to_base64(data) != text:  # the decoder ignores spare bits
        raise InputError(f"{what} is not base64 as Parley writes it")
    return data
