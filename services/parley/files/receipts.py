"""Receipts and local records as files. They may be far larger than the spec that they came from,
so they have limits of their own, which hold for writing as for reading."""

import re
from collections.abc import Iterable, Iterator

from parley.files.disk import StrPath, display_name, write_bytes
from parley.files.json_reader import VALUE_MARKS, parse_json
from parley.files.limits import MAX_RECEIPT_BYTES, MAX_RECEIPT_VALUES
from parley.files.text import read_text
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MIB
from parley.protocol.local.entries import pack_entry

_KNOWN_KEYS = {"format", "transcript", "entries"}


def load_receipt(path: StrPath) -> object:
    """Read a signed receipt or a local record as plain values, with its entries packed."""
    place = display_name(path)
    text = read_text(path, MAX_RECEIPT_BYTES)
    if not text or text.isspace():
        raise InputError(f"{place}: the file is empty")
    is_object = re.match(r"\s*\{", text)
    document = parse_json(text, place, MAX_RECEIPT_VALUES, pack_entry) if is_object else None
    if not isinstance(document, dict) or not _KNOWN_KEYS & document.keys() or _is_summary(document):
        raise InputError(
            f"{place}: this is not a receipt; save one with --out on"
            " `parley propose`, `parley receipt` or `parley decide`"
        )
    return document


def _is_summary(document: dict[str, object]) -> bool:
    """What --json prints on the network has a transcript too, but nothing signed."""
    return "confirmed" in document and "format" not in document


def save_record(path: StrPath, chunks: Iterable[bytes]) -> None:
    """Write a local record, unless `load_receipt` would refuse it."""
    write_bytes(path, _within_limits(chunks, display_name(path)))


def _within_limits(chunks: Iterable[bytes], place: str) -> Iterator[bytes]:
    size = values = 0
    for chunk in chunks:
        size += len(chunk)
        values += sum(map(chunk.count, VALUE_MARKS.encode()))
        if size > MAX_RECEIPT_BYTES or values > MAX_RECEIPT_VALUES:
            raise LimitError(
                f"{place}: the record is past the limit of {MAX_RECEIPT_BYTES // MIB} MiB or"
                f" {MAX_RECEIPT_VALUES:,} values; decide without --out, and keep the hash"
            )
        yield chunk
