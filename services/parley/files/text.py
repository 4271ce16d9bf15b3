"""Bytes become text here and nowhere else. Text is UTF-8, with or without a byte-order mark."""

from parley.files.disk import StrPath, display_name, read_bytes
from parley.protocol.errors import InputError

_SAVE_AS_UTF8 = 'this is not UTF-8 text: save the file as UTF-8 (in Excel, as "CSV UTF-8")'


def read_text(path: StrPath) -> str:
    return decode(read_bytes(path), display_name(path))


def decode(data: bytes, place: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{place}, line {line}: {_SAVE_AS_UTF8}") from None
    if "\0" in text:  # UTF-16 without a byte-order mark decodes, into nonsense
        raise InputError(f"{place}: {_SAVE_AS_UTF8}")
    return text


def quote(text: str) -> str:
    """A user's text as an error shows it: short, and with control characters escaped."""
    return repr(text if len(text) <= 40 else text[:39] + "…")
