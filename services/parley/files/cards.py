"""Public cards as files."""

from parley.files.disk import StrPath, display_name, write_bytes
from parley.files.json_reader import parse_json
from parley.files.text import read_text
from parley.protocol.errors import InputError
from parley.protocol.group.cards import Card, encode_card, parse_card


def load_card(path: StrPath) -> Card:
    document = parse_json(read_text(path), display_name(path))
    try:
        return parse_card(document)
    except InputError as error:
        raise InputError(f"{display_name(path)}: {error}") from None


def save_card(path: StrPath, card: Card, *, replace: bool = False) -> None:
    write_bytes(path, encode_card(card), mode=0o644, replace=replace)
