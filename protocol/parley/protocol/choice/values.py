"""The JSON values that options and sheets are made of.

What `clean_json` returns is a private copy that JSON and MessagePack both carry unchanged: exact
built-in types, finite numbers, 64-bit integers, valid Unicode, and no two keys that fold alike.
"""

import re
import reprlib
from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping
from math import isfinite
from typing import Any, TypeAlias, TypeVar, get_args, get_type_hints
from unicodedata import normalize

import msgspec

from parley.protocol.errors import InputError, LimitError
from parley.protocol.faults import NewerVersion
from parley.protocol.limits import MAX_DEPTH, MAX_LIST_VALUES, require_within

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"
T = TypeVar("T")

_INTEGERS = range(-(2**63), 2**63)
# Pasted text brings zero-width characters, which `str.strip` keeps and nobody can see.
_PADDING = " \t\n\r\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"


def fold(text: str) -> str:
    """The form in which text and names compare: trimmed, case folded and in NFC."""
    if text.isascii():
        return text.strip().lower()
    trimmed = text.strip().strip(_PADDING).strip()
    return normalize("NFC", normalize("NFD", trimmed).casefold())


def loose_name(name: str) -> str:
    """A folded attribute name in which a space, `_` and `-` are the same."""
    return name.replace(" ", "_").replace("-", "_")


def find_key(name: str, keys: Collection[str]) -> str | None:
    """The key of one option that a folded name means: its own, or the only one like it."""
    wanted = loose_name(name)
    alike = [key for key in keys if loose_name(fold(key)) == wanted]
    return alike[0] if len(alike) == 1 else next((k for k in alike if fold(k) == name), None)


def find_name(typed: str, names: Collection[str]) -> str | None:
    """The spelling in `names` of a name. Of several that fold alike, an exact one comes first."""
    if typed in names:
        return typed
    wanted = fold(typed)
    return min((name for name in names if fold(name) == wanted), key=len, default=None)


def show(value: object) -> str:
    """A short form of anyone's value for a message, with control characters escaped."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    brief = reprlib.Repr()
    brief.maxstring, brief.maxlevel = 60, 2
    try:
        return brief.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a huge number"


def nearest(word: object, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The word in `known` that `word` may be a misspelling of."""
    from difflib import get_close_matches

    spellings = {fold(name): name for name in known}
    near = get_close_matches(fold(word)[:60], spellings, 1, cutoff) if isinstance(word, str) else []
    return spellings[near[0]] if near else None


def suggestion(word: object, known: Iterable[str]) -> str:
    """The end of a message about a misspelt `word`; empty when nothing in `known` is near."""
    near = nearest(word, known)
    return "" if near is None else f" (did you mean {show(near)}?)"


def same_json(left: object, right: object) -> bool:
    """JSON equality, in which 1 is 1.0 but not true. Unchecked values may nest to any depth."""
    pairs = [(left, right)]
    for one, other in pairs:
        if isinstance(one, dict) and isinstance(other, dict):
            if one.keys() != other.keys():
                return False
            pairs += [(one[key], other[key]) for key in one]
        elif isinstance(one, list) and isinstance(other, list):
            if len(one) != len(other):
                return False
            pairs += zip(one, other, strict=True)
        elif one != other or isinstance(one, bool) != isinstance(other, bool):
            return False
    return True


def all_plain(values: Iterable[object]) -> bool:
    """Whether these are scalars that need no cleaning: the quick test for the common case."""
    for value in values:
        if type(value) is str:
            if not value.isascii():
                return False
        elif type(value) is int:
            if value.bit_length() > 63 and value not in _INTEGERS:  # the first test is quicker
                return False
        elif type(value) is float:
            if not isfinite(value):
                return False
        elif type(value) is not bool and value is not None:
            return False
    return True


def convert(document: object, shape: type[T], refusal: str) -> T:
    """Read plain values as `shape`, or raise an `InputError` that starts with `refusal`."""
    try:
        found = msgspec.convert(document, shape)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise InputError(_advice_to_upgrade(document, shape) or f"{refusal}: {error}") from None
    if place := _altered_base64(document, found):
        raise InputError(f"{refusal}: the base64 at {show(place)} is not as Parley writes it")
    return found


def _altered_base64(document: object, found: object) -> str | None:
    """Decoders ignore the spare bits of base64, so an edited file could read as the original."""
    pairs: list[tuple[str, Any, Any]] = [("$", document, found)]
    for place, given, read in pairs:
        if given is read:
            continue
        if isinstance(read, bytes) and isinstance(given, str):
            if b64encode(read).decode() != given:
                return place
        elif isinstance(read, msgspec.Struct | dict) and isinstance(given, dict):
            if isinstance(read, msgspec.Struct):
                values = msgspec.structs.astuple(read)
                read = dict(zip(read.__struct_encode_fields__, values, strict=True))
            pairs += [(f"{place}.{key}", given[key], read[key]) for key in given if key in read]
        elif isinstance(read, list | tuple) and isinstance(given, list | tuple):
            items = enumerate(zip(given, read, strict=False))
            pairs += [(f"{place}[{at}]", *pair) for at, pair in items]
    return None


def _advice_to_upgrade(document: object, shape: type) -> str | None:
    """For a file whose `format`, such as `parley-key/2`, is later than that of `shape`."""
    if isinstance(document, dict) and (names := get_args(get_type_hints(shape).get("format"))):
        family, known = names[0].split("/")
        found = re.fullmatch(family + "/([0-9]{1,9})", str(document.get("format")))
        if found and int(found[1]) > int(known):
            return str(NewerVersion("this file", int(found[1])))
    return None


def clean_text(value: object, place: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{place}: expected text, got {show(value)}")
    try:
        return value.encode().decode()
    except UnicodeEncodeError:
        raise InputError(f"{place}: {show(value)} holds a lone surrogate, not Unicode") from None


def clean_keys(keys: Iterable[object], place: str) -> dict[str, str]:
    """Map each key's folded form to its spelling, in order."""
    spellings: dict[str, str] = {}
    for key in keys:
        spelling = clean_text(key, f"{place}, a key")
        name = fold(spelling)
        if name in spellings:
            raise InputError(f"{place}: the key {show(spelling)} repeats {show(spellings[name])}")
        spellings[name] = spelling
    return spellings


def clean_list(value: object, place: str) -> list[object]:
    if not isinstance(value, list | tuple):
        raise InputError(f"{place}: expected a list, got {show(value)}")
    require_within(len(value), MAX_LIST_VALUES, f"values in the list at {place}")
    return list(value)


def clean_object(value: object, place: str, depth: int = 1) -> dict[str, Json]:
    if not isinstance(value, Mapping):
        raise InputError(f"{place}: expected an object, got {show(value)}")
    keys = clean_keys(value, place).values()
    return {
        key: item if all_plain((item,)) else clean_json(item, _inside(place, key), depth + 1)
        for key, item in zip(keys, value.values(), strict=True)
    }


def clean_json(value: object, place: str, depth: int = 1) -> Json:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return clean_text(value, place)
    if isinstance(value, int):
        if int(value) not in _INTEGERS:
            raise InputError(f"{place}: the integer does not fit 64 bits; write it as text")
        return int(value)
    if isinstance(value, float):
        if not isfinite(value):
            raise InputError(f"{place}: a number must be finite, got {value}")
        return float(value)
    if not isinstance(value, list | tuple | Mapping):
        raise InputError(
            f"{place}: a {type(value).__name__} is not a JSON value; use text (ISO for a date"
            " or time), a number, true, false, null, a list or an object"
        )
    if depth > MAX_DEPTH:
        raise LimitError(f"{place}: nesting is past the limit of {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        return clean_object(value, place, depth)
    items = clean_list(value, place)
    return [clean_json(item, f"{place}[{i}]", depth + 1) for i, item in enumerate(items)]


def _inside(place: str, key: str) -> str:
    return f"{place}.{key}" if key.isidentifier() and len(key) < 60 else f"{place}[{show(key)}]"
