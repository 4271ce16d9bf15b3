"""What an unquoted YAML scalar means. Where YAML 1.1 and 1.2 disagree, neither is assumed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from parley.files.text import quote
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,30})")
_FLOAT = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NUMBER_OR_TEXT = re.compile(
    r"""[-+]?(?:
        [0-9][0-9_,]*+(?:\.[0-9_,]*+)?     # 007, 1_000, 1,250
      | [0-9][0-9.]*+,[0-9]+               # 1.250,50
      | 0[xob][0-9a-f_]+ | \.inf | \.nan
      | [1-9][0-9]*+(?::[0-5]?[0-9])+      # YAML 1.1 reads 12:30 as 750
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# Left by a word processor. YAML takes both for part of the text, so a ban would match nothing.
_CURLY_QUOTED = re.compile("[\u2018\u201c\u201e].*[\u2019\u201c\u201d]")
_FALSE_SPACE = re.compile("(?:^-?|:)\xa0")


class Switch(NamedTuple):
    """An unquoted yes, no, on or off, until the rest of the file shows what it means."""

    word: str
    where: str

    def refusal(self) -> InputError:
        boolean = str(_SWITCHES[self.word.lower()]).lower()
        return InputError(
            f"{self.where}: {self.word} could be {boolean} or text;"
            f' write {boolean}, or "{self.word}" in quotes'
        )


def is_switch(text: str) -> bool:
    return text.lower() in _SWITCHES


def check_typography(text: str) -> None:
    if text.isascii():
        return
    if _CURLY_QUOTED.fullmatch(text):
        raise InputError(f'{quote(text)} is in curly quotes; use straight ones (")')
    if _FALSE_SPACE.search(text):
        raise InputError(f"{quote(text)} holds a non-breaking space; type a plain one")


def read_plain(text: str) -> object:
    if (word := text.lower()) in _CONSTANTS:
        return _CONSTANTS[word]
    if text[0] not in "+-.0123456789":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and not text.lstrip("+-").isdigit():
        return float(text)
    if _NUMBER_OR_TEXT.fullmatch(text):
        raise InputError(
            f"{quote(text)} could be a number or text; put it in quotes, or write a plain number"
        )
    return text


class Switches:
    """Types each attribute as a whole, like a table's column.

    Yes and no are booleans where the attribute holds no other text, and holds a yes, a true or a
    false somewhere. Beside `SE`, or alone, `NO` may be Norway.
    """

    def __init__(self) -> None:
        self._unsettled: dict[str, Switch] = {}
        self._kinds: defaultdict[str, set[type]] = defaultdict(set)

    def settle(self, mapping: dict[str, object]) -> None:
        """Replace the switches among these values, and note the evidence for `check`."""
        attr = mapping.get("attr")
        for key, value in mapping.items():
            about = attr if key in ("value", "prefer") and isinstance(attr, str) else key
            if isinstance(value, list):
                value[:] = self._settle(fold(about), value)
            elif isinstance(value, str | bool | Switch):
                (mapping[key],) = self._settle(fold(about), [value])

    def _settle(self, attribute: str, values: list[object]) -> Iterator[object]:
        for value in values:
            if isinstance(value, list):
                yield list(self._settle(attribute, value))
            elif isinstance(value, Switch):
                self._unsettled.setdefault(attribute, value)
                if value.word.lower() == "yes":
                    self._kinds[attribute].add(bool)
                yield _SWITCHES[value.word.lower()]
            else:
                self._kinds[attribute].add(type(value))
                yield value

    def check(self) -> None:
        for attribute, switch in self._unsettled.items():
            if self._kinds[attribute] & {bool, str} != {bool}:
                raise switch.refusal()
