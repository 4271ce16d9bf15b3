"""Which reader a file goes to. A reader is imported only when its format is met."""

import os
import re
from pathlib import PurePath

from parley.files.disk import StrPath, display_name, read_bytes
from parley.files.json_reader import parse_json
from parley.files.limits import MAX_TYPED_BYTES
from parley.files.notes import TableReading
from parley.files.text import decode
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MIB

SHEET_SUFFIXES = (".json", ".toml", ".yaml", ".yml")

_FORMATS = {
    ".json": "json",
    ".toml": "toml",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".csv": "table",
    ".tsv": "table",
}
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NAME_IT = ", or name its encoding: Excel's plain CSV is usually --encoding windows-1252"
_KEY = "(?:options|grid|parties|owner|hard|utility)"
# For standard input and other names. A wrong match ends in a syntax error, never in a misreading.
_OPENINGS = {
    "toml": rf"(?m)^(?:\[\[? *{_KEY} *[\].]|{_KEY} *=)",
    "json": r'\A\s*(?:\{|\[\s*[\[\]{"]|\Z)',
    "yaml": rf"(?m)^(?:{_KEY}:(?:\s|$)|- +(?:\{{|\w+: ))",
}


def load_document(path: StrPath) -> object:
    """Read JSON, TOML or YAML as plain values."""
    return parse_document(read_bytes(path), path)


def split_worksheet(path: StrPath) -> tuple[StrPath, str | None]:
    """`book.xlsx#Name` picks a worksheet."""
    picked = re.fullmatch(r"(?i)(.+\.xls[xm])#([^/\\]+)", os.fspath(path))
    return (picked[1], picked[2]) if picked else (path, None)


def parse_document(data: bytes, path: StrPath, table: TableReading | None = None) -> object:
    """With `table`, a table is read too, as a list of options. `path` is only a name."""
    place = display_name(path)
    if data.startswith(_OLD_OFFICE):
        raise InputError(
            f"{place}: this is an old or password-protected Office file;"
            " save it as .xlsx without a password, or as CSV"
        )
    if data.startswith(_ZIP):
        table = _require_table(table, place)
        from parley.files.tables.workbook import parse_workbook

        return parse_workbook(data, place, table)

    text = decode(data, place, table.encoding, _NAME_IT) if table else decode(data, place)
    if not text or text.isspace():
        raise InputError(f"{place}: the file is empty")
    if text.startswith("```"):
        raise InputError(f"{place}, line 1: remove the code fence (```) from around the text")
    form = _FORMATS.get(PurePath(path).suffix.lower()) or _recognise(text)
    if table and table.transpose and form != "table":
        raise InputError(f"{place}: --transpose is for tables, and this is {form.upper()}")
    if form == "json":
        return parse_json(text, place)
    if form == "table":
        table = _require_table(table, place)
        from parley.files.tables.delimited import parse_delimited

        return parse_delimited(text, place, table)
    if len(data) > MAX_TYPED_BYTES:
        raise LimitError(
            f"{place}: past the limit of {MAX_TYPED_BYTES // MIB} MiB for {form.upper()};"
            " use JSON, or put the options in a table"
        )
    if form == "toml":
        from parley.files.toml_reader import parse_toml

        return _without_strays(parse_toml(text, place), place, "write [[parties.{}]]")
    from parley.files.yaml_reader import parse_yaml

    return _without_strays(parse_yaml(text, place), place, "indent {} under one")


def _without_strays(document: object, place: str, remedy: str) -> object:
    """Refuse `hard` or `utility` outside a party: a spec would ignore it, and lose red lines."""
    for key in ("hard", "utility"):
        if isinstance(document, dict) and "parties" in document and key in document:
            raise InputError(f"{place}: {key!r} belongs to no party; {remedy.format(key)}")
    return document


def _recognise(text: str) -> str:
    opening = text[:65_536]
    return next((form for form, sign in _OPENINGS.items() if re.search(sign, opening)), "table")


def _require_table(table: TableReading | None, place: str) -> TableReading:
    if table is None:
        raise InputError(f"{place}: expected JSON, TOML or YAML; a table can hold only options")
    return table
