"""Users' files as the core's types. Every error starts with the name of the file at fault."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from parley.files.calendars import CalendarFolder
from parley.files.disk import STANDARD_INPUT, StrPath, display_name, read_bytes
from parley.files.formats import load_document, parse_document, split_worksheet
from parley.files.notes import Notes, TableReading
from parley.files.text import blaming
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Sheet, parse_sheet
from parley.protocol.choice.spec import Spec, parse_spec
from parley.protocol.choice.values import fold, loose_name
from parley.protocol.errors import InputError


class OptionsFile(NamedTuple):
    title: str
    options: Options
    notes: Notes  # empty unless the file is a table


def load_spec(
    path: StrPath,
    options_path: StrPath | None = None,
    *,
    encoding: str | None = None,
    transpose: bool = False,
    warn: Callable[[str], object] = warnings.warn,
) -> Spec:
    """Read a spec. The options in `options_path`, read as by `load_options`, replace its own."""
    if path == options_path == STANDARD_INPUT:
        raise InputError("the spec and the options cannot both come from standard input")
    if options_path is None and (encoding or transpose):
        raise InputError("--encoding and --transpose apply to the file given as --options")
    document, options = load_document(path), None
    if options_path is not None:
        _, options, notes = load_options(
            options_path, encoding=encoding, transpose=transpose, warn=warn
        )
        with blaming(display_name(options_path)):
            _require_comparable(document, notes)
    with blaming(display_name(path)):
        return parse_spec(document, options, calendars_beside(path))


def _require_comparable(spec: object, notes: Notes) -> None:
    """Versions and mixed units are text, so a number against them would give a false deadlock."""
    parties = spec.get("parties") if isinstance(spec, dict) else None
    for note in notes.remarks:
        if (
            note.kind in ("version", "mixed_units")
            and note.column
            and loose_name(fold(note.column)) in _compared_with_numbers(parties)
        ):
            raise InputError(f"a sheet compares a number with {note}")


def _compared_with_numbers(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if any(type(node.get(key)) in (int, float) for key in ("value", "lo", "hi")):
            yield loose_name(fold(str(node.get("attr"))))
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _compared_with_numbers(child)


def calendars_beside(path: StrPath) -> CalendarFolder:
    return CalendarFolder(PurePath(path).parent, follow_links=True)


def load_sheet(
    path: StrPath, default_owner: str | None = None, calendars: CalendarFolder | None = None
) -> Sheet:
    """Read one party's sheet. Without `owner`, it has `default_owner` or the file's name."""
    document = load_document(path)
    with blaming(display_name(path)):
        if isinstance(document, dict):
            if "parties" in document:
                raise InputError(
                    "this is a whole spec, and a sheet is one party's {owner, hard, utility}: "
                    'copy your own entry of "parties" to a file, without a [[parties]] line'
                )
            document = {"owner": default_owner or _stem(path)} | document
        return parse_sheet(document, calendars=calendars or calendars_beside(path))


def load_options(
    path: StrPath,
    *,
    encoding: str | None = None,
    transpose: bool = False,
    warn: Callable[[str], object] = warnings.warn,
) -> OptionsFile:
    """Read a title and options, and `warn` of a table's odd rows and cells.

    `transpose` is for a table whose options are columns. `book.xlsx#Name` picks a worksheet.
    """
    path, worksheet = split_worksheet(path)
    read = parse_options(
        read_bytes(path), path, encoding=encoding, transpose=transpose, worksheet=worksheet
    )
    for warning in read.notes.warnings():
        warn(f"{display_name(path)}: {warning}")
    return read


def parse_options(
    data: bytes,
    name: StrPath,
    *,
    encoding: str | None = None,
    transpose: bool = False,
    worksheet: str | None = None,
) -> OptionsFile:
    """Read an upload or pasted text. `name` gives the format and the title, and is never opened.

    Nothing but the title and the options is looked at or returned.
    """
    notes = Notes()
    document = parse_document(data, name, TableReading(notes, encoding, transpose, worksheet))
    with blaming(display_name(name)):
        options = Options.parse(document)
        title = document.get("title") if isinstance(document, dict) else None
        if not isinstance(title, str | None):
            raise InputError("title: must be text")
    return OptionsFile((title or "").strip() or _stem(name), options, notes)


def _stem(path: StrPath) -> str:
    return "Untitled" if path == STANDARD_INPUT else PurePath(path).stem
