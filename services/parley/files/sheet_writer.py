"""Writes a sheet in the format of its file's name, and tells what rewriting a file would drop."""

import json
import re
from collections.abc import Mapping
from itertools import count
from pathlib import PurePath

import tomli_w
import yaml

from parley.files.formats import parse_document
from parley.files.text import decode
from parley.files.yaml_scalars import is_switch, read_plain
from parley.protocol.choice.values import Json
from parley.protocol.errors import InputError

_is_word = re.compile(r"[A-Za-z][A-Za-z0-9_]*").fullmatch


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_plain = _is_word(text) and read_plain(text) == text and not is_switch(text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def sheet_text(document: Mapping[str, Json], name: str = "sheet.yaml") -> str:
    suffix = PurePath(name).suffix.lower()
    if suffix == ".toml":
        try:
            return tomli_w.dumps(document)
        except TypeError:
            raise InputError(f"{name}: TOML cannot hold a null") from None
    if suffix in (".yaml", ".yml"):
        return yaml.dump(
            document,
            Dumper=_Dumper,
            sort_keys=False,
            allow_unicode=True,
            default_flow_style=None,
            width=1000,
        )
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def has_comments(data: bytes, name: str) -> bool:
    """Numbers every `#`, and reads the file. A number that is lost was in a comment."""
    text, numbers = decode(data, name), count()
    numbered = re.sub("#", lambda _: f"#{next(numbers)}~", text)
    kept = re.findall(r"#\d+~", json.dumps(parse_document(numbered.encode(), name)))
    return len(set(kept)) < text.count("#")
