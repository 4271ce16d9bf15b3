"""Public cards as files."""

from parley.files.disk import StrPath, display_name, write_bytes
from parley.files.json_reader import parse_json
from parley.files.text import blaming, read_text
from parley.protocol.group.cards import Card, encode_card, parse_card


def load_card(path: StrPath) -> Card:
    document = parse_json(read_text(path), display_name(path))
    with blaming(display_name(path)):
        return parse_card(document)


def save_card(path: StrPath, card: Card, *, replace: bool = False) -> None:
    write_bytes(path, encode_card(card), mode=0o644, replace=replace)
