"""Bytes become text here and nowhere else. Text is UTF-8, or UTF-16 with a byte-order mark.

An older code page must be named, since its bytes do not say which one it is.
"""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time

from parley.files.disk import MAX_FILE_BYTES, StrPath, display_name, read_bytes
from parley.protocol.errors import InputError

_SAVE_AS_UTF8 = 'this is not UTF-8 text: save the file as UTF-8 (in Excel, as "CSV UTF-8")'


def read_text(path: StrPath, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), display_name(path))


def decode(data: bytes, place: str, encoding: str | None = None, advice: str = "") -> str:
    """A byte-order mark overrules `encoding`. `advice` ends a refusal."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE, BOM_UTF8)):
        encoding = "utf-8-sig" if data.startswith(BOM_UTF8) else "utf-16"
    cause = f"this is not {encoding} text" if encoding else _SAVE_AS_UTF8 + advice
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{place}, line {line}: {cause}") from None
    except (LookupError, ValueError):
        raise InputError(f"{place}: unknown encoding {encoding!r}; try windows-1252") from None
    if "\0" in text:  # UTF-16 without a byte-order mark decodes, into nonsense
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{place}, line {line}: a NUL character, so {cause}")
    return text


def quote(text: str) -> str:
    """A user's text as an error shows it: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:39] + "…")


def iso_text(moment: date | time) -> str:
    """A format's own date or time as people write it in ISO: without seconds that are zero."""
    if isinstance(moment, datetime | time) and not (moment.second or moment.microsecond):
        return moment.isoformat(timespec="minutes")
    return moment.isoformat()


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Start every input error with `place`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
