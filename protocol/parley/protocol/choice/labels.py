"""Options in a bounded number of words, whatever they hold."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.values import Json, fold

_BRIEF = 60
_MAX_NAMES = 8
_MAX_NESTING = 2
_MAX_ITEMS = 12


class Label(NamedTuple):
    name: str | None  # the option's own, if it has one
    attributes: list[tuple[str, str]]
    omitted: int


class Labels:
    """Names options by their `name`, or by a first attribute whose text tells them apart."""

    def __init__(self, options: Options) -> None:
        self._options = options
        first = options[0]
        keys = [*_name_keys(first), *islice(first, 1)]
        self._key = next((key for key in keys if _tells_apart(key, options)), None)

    def label(self, index: int, attributes: int, length: int) -> Label:
        option = self._options[index]
        rest = ((key, value) for key, value in option.items() if key != self._key)
        pairs = [(clip(key, 60), spell(value, length)) for key, value in islice(rest, attributes)]
        name = None if self._key is None else spell(option[self._key], 2 * length)
        return Label(name, pairs, len(option) - len(pairs) - (name is not None))

    def mention(self, index: int) -> str:
        """The option as a sentence names it."""
        name = self.label(index, 0, 40).name
        return f"option {index + 1:,}" if name is None else f"“{name}”"


def brief(option: Option) -> str:
    """One option by itself, in a few words: its name if it has one, else its values."""
    keys = _name_keys(option)[:1] or option
    return clip(", ".join(spell(option[key], _BRIEF) for key in keys), _BRIEF)


def _name_keys(option: Option) -> list[str]:
    return [key for key in option if fold(key) in ("name", "title")]


def _tells_apart(key: str, options: Iterable[Option]) -> bool:
    seen: set[str] = set()
    for option in options:
        value = option.get(key)
        if not isinstance(value, str) or not value.strip() or value in seen:
            return False
        seen.add(value)
    return True


def spell(value: Json, length: int, depth: int = 0) -> str:
    if isinstance(value, str):
        return clip(value, length)
    if not isinstance(value, list | dict):
        return json.dumps(value)
    if depth == _MAX_NESTING:
        return "…"
    if isinstance(value, list):
        parts = [spell(item, length, depth + 1) for item in value[:_MAX_ITEMS]]
    else:
        items = islice(value.items(), _MAX_ITEMS)
        parts = [f"{clip(key, length)}: {spell(item, length, depth + 1)}" for key, item in items]
    words = ", ".join(parts + ["…"] * (len(value) > _MAX_ITEMS))
    return clip(f"[{words}]" if depth or not words else words, length)


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listing(names: Sequence[str], most: int = _MAX_NAMES) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
