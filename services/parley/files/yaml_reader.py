"""YAML, built from the parser's events into plain values.

No tag constructs anything, no key may repeat, and what aliases add is counted before anyone walks
it. Keys are always text, and so are dates.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from parley.files.json_reader import repeated_key
from parley.files.limits import MAX_ALIASED_VALUES, MAX_NESTING, TOO_DEEP
from parley.files.text import quote
from parley.files.yaml_scalars import Switch, Switches, check_typography, is_switch, read_plain
from parley.protocol.errors import InputError, LimitError

_TEXT_TAG = "tag:yaml.org,2002:str"
_BARE_OP = re.compile(r"\bop: *(>=?|!=)")
_CHARACTERS_PER_VALUE = 64  # a long text counts as many values


class _Anchored(NamedTuple):
    value: object
    size: int
    height: int


def parse_yaml(text: str, place: str) -> object:
    builder = _Builder(yaml.parse(text, Loader=yaml.CSafeLoader))
    try:
        document = builder.document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"line {mark.line + 1}, column {mark.column + 1}" if mark else builder.where
        raise InputError(f"{place}, {where}: not valid YAML: {_explain(error, text)}") from None
    except yaml.YAMLError:
        raise InputError(f"{place}: not valid YAML: it holds a control character") from None
    except InputError as error:
        raise type(error)(f"{place}, {builder.where}: {error}") from None
    try:
        builder.switches.check()
    except InputError as error:
        raise InputError(f"{place}, {error}") from None
    return document


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    if "nesting depth" in (error.problem or ""):  # the parser looks ahead, and has its own limit
        return TOO_DEEP
    line = text.split("\n")[error.problem_mark.line :][:1] if error.problem_mark else []
    if line and (op := _BARE_OP.search(line[0])):
        return _quote_op(op[1])
    if line and line[0].lstrip(" ").startswith("\t"):
        return "indent with spaces, not tabs"
    return f"{error.problem} {error.context or ''}".strip()


def _quote_op(op: str) -> str:
    return f'{op} has its own meaning in YAML; write "{op}" in quotes'


class _Builder:
    """Builds a document from events, and counts its size and depth as it goes."""

    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self.switches = Switches()
        self._events = events
        self._event: yaml.Event | None = None
        self._anchors: dict[str, _Anchored] = {}
        self._size = self._aliased = self._deepest = 0

    @property
    def where(self) -> str:
        mark = self._event and self._event.start_mark
        return f"line {mark.line + 1}, column {mark.column + 1}" if mark else "line 1"

    def document(self) -> object:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(self._next(), depth=0)
                if found is None:
                    found = value
                elif value is not None:
                    raise InputError("a second document ends here; keep one to a file")
        return found

    def _next(self) -> yaml.Event:
        self._event = next(self._events)
        return self._event

    def _value(self, event: yaml.Event, depth: int, key: str = "") -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag not in (None, _TEXT_TAG):
            tag = str(event.tag)
            raise InputError(_quote_op(tag) if tag == "!=" else f"the tag {quote(tag)} is not read")
        size, deepest = self._size, self._deepest
        self._deepest = 0
        self._grow(1, depth)
        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, key)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1, key)
        else:
            value = self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _grow(self, size: int, depth: int) -> None:
        self._size += size
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_NESTING:
                raise LimitError(TOO_DEEP)

    def _alias(self, name: str, depth: int) -> object:
        if name not in self._anchors:
            raise InputError(f"the alias {quote(name)} names no finished anchor above it")
        value, size, height = self._anchors[name]
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise LimitError(f"aliases expand past the limit of {MAX_ALIASED_VALUES:,} values")
        self._grow(size, depth + height)
        return value

    def _scalar(self, event: yaml.ScalarEvent, key: str) -> object:
        text = event.value
        self._size += len(text) // _CHARACTERS_PER_VALUE
        if event.style == ">" and key == "op" and not text:
            raise InputError(_quote_op(">"))
        if event.style or event.tag:
            return text
        check_typography(text)
        return Switch(text, self.where) if is_switch(text) else read_plain(text)

    def _sequence(self, depth: int) -> list[object]:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int, parent: str) -> dict[str, object]:
        own: dict[str, object] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._key(event, parent)
            if key in own:
                raise InputError(repeated_key(key))
            own[key] = self._value(self._next(), depth, key)
            if own[key] is None and key[:1].isdigit():  # {cost: 1,250} has the key 250
                raise InputError(f"{quote(key)} has no value; write numbers without commas")
        if "<<" in own:
            own = _merged(own.pop("<<")) | own
        self.switches.settle(own)
        return own

    def _key(self, event: yaml.Event, parent: str) -> str:
        if not isinstance(event, yaml.ScalarEvent):
            raise InputError("a key must be text")
        key = event.value
        self._size += len(key) // _CHARACTERS_PER_VALUE
        if not event.style:
            check_typography(key)
            if parent == "scores" and is_switch(key):
                raise InputError(f'write the key {key} as true or false, or as "{key}" in quotes')
        return key


def _merged(sources: object) -> dict[str, object]:
    merged: dict[str, object] = {}
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, dict):
            raise InputError("<< merges only mappings")
        for key, value in source.items():
            merged.setdefault(key, value)
    return merged
