"""Users' files as the core's types. Every error starts with the name of the file at fault."""

from pathlib import PurePath
from typing import NamedTuple

from parley.files.disk import STANDARD_INPUT, StrPath, display_name
from parley.files.formats import load_document, load_document_or_table
from parley.files.text import blaming
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Sheet, parse_sheet
from parley.protocol.choice.spec import Spec, parse_spec
from parley.protocol.errors import InputError


class OptionsFile(NamedTuple):
    title: str
    options: Options


def load_spec(path: StrPath, options_path: StrPath | None = None) -> Spec:
    """Read a spec. The options in `options_path`, when given, replace its own."""
    if path == options_path == STANDARD_INPUT:
        raise InputError("the spec and the options cannot both come from standard input")
    document = load_document(path)
    options = None if options_path is None else load_options(options_path).options
    with blaming(display_name(path)):
        return parse_spec(document, options)


def load_sheet(path: StrPath, default_owner: str | None = None) -> Sheet:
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
        return parse_sheet(document)


def load_options(path: StrPath) -> OptionsFile:
    """Read a title and options. Nothing else in the file is looked at or returned."""
    document = load_document_or_table(path)
    with blaming(display_name(path)):
        options = Options.parse(document)
        title = document.get("title") if isinstance(document, dict) else None
        if not isinstance(title, str | None):
            raise InputError("title: must be text")
    return OptionsFile((title or "").strip() or _stem(path), options)


def _stem(path: StrPath) -> str:
    return "Untitled" if path == STANDARD_INPUT else PurePath(path).stem
