"""TOML, with its dates and times turned into the ISO text that sheets compare."""

import re
import tomllib
from datetime import date, time
from itertools import islice

from parley.files.limits import MAX_DOTTED_PARTS, MAX_NESTING, TOO_DEEP
from parley.files.text import iso_text, quote
from parley.protocol.errors import InputError, LimitError

# tomllib takes quadratic time over the parts of one dotted key, and a kilobyte for each part.
_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+(?=[.=\]])"""
_LONG_KEY = re.compile(f"(?:{_PART}){{{MAX_NESTING}}}")
_REPEATS = ("Cannot overwrite", "Cannot declare", "Duplicate", "Cannot mutate", "Cannot redefine")


def parse_toml(text: str, place: str) -> object:
    parts = sum(1 for _ in islice(re.finditer(_PART, text), MAX_DOTTED_PARTS + 1))
    if parts > MAX_DOTTED_PARTS:
        raise LimitError(f"{place}: dotted keys are past the limit of {MAX_DOTTED_PARTS:,} parts")
    if _LONG_KEY.search(text):
        raise LimitError(f"{place}: {TOO_DEEP}")
    try:
        return _with_iso_dates(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{place}, {_describe(str(error), text)}") from None
    except RecursionError:
        raise LimitError(f"{place}: {TOO_DEEP}") from None
    except ValueError:  # Python refuses to read an integer of thousands of digits
        raise InputError(f"{place}: an integer does not fit 64 bits; write it as text") from None


def _with_iso_dates(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_iso_dates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_iso_dates(item) for item in value]
    return iso_text(value) if isinstance(value, date | time) else value


def _describe(message: str, text: str) -> str:
    cause, _, where = message.removesuffix(")").rpartition(" (at ")
    if not cause.startswith(_REPEATS):
        return f"{where}: not valid TOML: {cause[0].lower()}{cause[1:]}"
    lines = text.split("\n")
    number = re.search(r"\d+", where)
    key = lines[int(number[0]) - 1 if number else -1].partition("=")[0].strip()
    return f"{where}: a key is repeated at {quote(key)}; keep one"
