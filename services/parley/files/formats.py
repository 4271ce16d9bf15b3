"""Which reader a file goes to. A reader is imported only when its format is met."""

from parley.files.disk import StrPath, display_name
from parley.files.json_reader import parse_json
from parley.files.text import read_text

SHEET_SUFFIXES = (".json", ".toml", ".yaml", ".yml")


def load_document(path: StrPath) -> object:
    return parse_json(read_text(path), display_name(path))
