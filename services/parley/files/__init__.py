"""The one loader for users' files: specs, sheets and options. See docs/files.md."""

from parley.files.calendars import CalendarFolder
from parley.files.formats import SHEET_SUFFIXES, load_document
from parley.files.json_reader import parse_json, unique_keys
from parley.files.loader import OptionsFile, load_options, load_sheet, load_spec, parse_options
from parley.files.notes import Note, Notes
from parley.files.text import read_text

__all__ = [
    "SHEET_SUFFIXES",
    "CalendarFolder",
    "Note",
    "Notes",
    "OptionsFile",
    "load_document",
    "load_options",
    "load_sheet",
    "load_spec",
    "parse_json",
    "parse_options",
    "read_text",
    "unique_keys",
]
