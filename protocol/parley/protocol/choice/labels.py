"""Options in a bounded number of words, whatever they hold."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from parley.protocol.choice.options import Option, Options
from parley.protocol.choice.values import Json, fold

_BRIEF = 60
_MAX_NAMES = 8
_MAX_NESTING = 2
_MAX_ITEMS = 12
_NAME_LENGTH = 200
_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+|\w+://\S+|www\.\S+")
# After a space, `09:00-10:00` may be a span and no offset, so that stays as it was written.
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]{5,}(Z|[+-][\d:]+)?| [\d:.]{5,}(Z|\+[\d:]+)?)?")


class Label(NamedTuple):
    name: str | None  # the option's own, if it has one
    attributes: list[tuple[str, str]]
    omitted: int


class Labels:
    """Names options by their `name`, or by a first attribute whose text tells most of them apart.

    `columns` is the order in which the attributes were written, where `options` has lost it.
    """

    def __init__(self, options: Options, columns: Sequence[str] | None = None) -> None:
        self._options, first = options, options[0]
        self._places = {key: place for place, key in enumerate(columns or ())}
        ordered = first if columns is None else [key for key in columns if key in first]
        leading = (key for key in ordered if not _ADDRESS.fullmatch(spell(first[key], 320)))
        self._key: str | None = None
        self._uses: Counter[str] = Counter()
        for key in [*_name_keys(first), *islice(leading, 1)]:
            texts = Counter(text for option in options if isinstance(text := option.get(key), str))
            if texts and (key in _name_keys(first) or 2 * len(texts) > len(options)):
                self._key = key
                for text, count in texts.items():
                    self._uses[_look(_name(text))] += count
                break

    def label(self, index: int, attributes: int, length: int) -> Label:
        option = self._options[index]
        text = None if self._key is None else option.get(self._key)
        name = _name(text) if isinstance(text, str) and _look(text) else None
        rest = [key for key in option if name is None or key != self._key]
        rest.sort(key=lambda key: self._places.get(key, len(self._places)))
        pairs = [(clip(key, 60), _in_words(option[key], length)) for key in rest[:attributes]]
        if name is not None and self._uses[_look(name)] > 1:
            name = f"{name} (option {index + 1:,})"
        return Label(name, pairs, len(rest) - len(pairs))

    def mention(self, index: int) -> str:
        """The option as a sentence names it."""
        name = self.label(index, 0, 0).name
        return f"option {index + 1:,}" if name is None else f"“{name}”"


def _name(text: str) -> str:
    return _in_words(text.strip(), _NAME_LENGTH)


def _look(name: str) -> str:
    """The same for two names that a reader would take for one."""
    return fold(" ".join(name.split()))


def _in_words(value: Json, length: int) -> str:
    """Times are spelt out. Long text loses its middle, since alike texts often differ last."""
    if isinstance(value, list):
        items = value[: _MAX_ITEMS + 1]
        return spell([_in_words(v, length) if isinstance(v, str) else v for v in items], length)
    if not isinstance(value, str):
        return spell(value, length)
    if match := _ISO_TIME.fullmatch(value):
        with suppress(ValueError):
            return spell_time(datetime.fromisoformat(value), with_clock=bool(match[1]))
    half = length // 2
    return value if len(value) <= length else f"{value[: half - 1]}…{value[-half:]}"


def spell_time(time: datetime, with_clock: bool = True) -> str:
    """Such as `Sat 1 Jun 2030, 09:00 UTC+02:00`."""
    day = f"{time:%a} {time.day} {time:%b %Y}"
    clock = time.time().isoformat("auto" if time.second or time.microsecond else "minutes")
    return f"{day}, {clock} {time.tzname() or ''}".strip() if with_clock else day


def brief(option: Option) -> str:
    """One option by itself, in a few words: its name if it has one, else its values."""
    keys = _name_keys(option)[:1] or option
    return clip(", ".join(spell(option[key], _BRIEF) for key in keys), _BRIEF)


def _name_keys(option: Option) -> list[str]:
    return [key for key in option if fold(key) in ("name", "title")]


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
