"""Options as a person types them into a form, and back again."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import StringIO

from parley.files.loader import OptionsFile, parse_options
from parley.files.notes import Notes
from parley.files.text import quote
from parley.protocol.choice.options import Options
from parley.protocol.choice.values import same_json
from parley.protocol.errors import InputError

Axis = tuple[str, str]  # an attribute, and its values with one on each line

_RANGE = re.compile(r"(?i)(?P<from>\d\S*|-\d\S*) to (?P<to>\S+) by (?P<step>\d.*)")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?")
_PASTED = "the pasted table"


def parse_pasted(text: str, *, transpose: bool = False) -> OptionsFile:
    if not text.strip():
        raise InputError("paste or type the options")
    return parse_options(text.encode(), _PASTED, transpose=transpose)._replace(title="")


def parse_grid(axes: Iterable[Axis]) -> OptionsFile:
    """Values are read as a table's column is. A line such as `10 to 50 by 5` is a range."""
    grid: dict[str, object] = {}
    notes = Notes()
    for name, text in axes:
        name, lines = name.strip(), [line.strip() for line in text.splitlines() if line.strip()]
        if not (name or lines):
            continue
        if not (name and lines):
            raise InputError(f"{quote(name or lines[0])} needs {'values' if name else 'a name'}")
        values: object
        if len(lines) == 1 and (span := _RANGE.fullmatch(lines[0])):
            bounds = span.groupdict().items()
            values = {k: json.loads(v) if _NUMBER.fullmatch(v) else v for k, v in bounds}
        else:
            column = "sep=\t\n" + _as_table([line] for line in (name, *lines))
            _, read, noted = parse_options(column.encode(), "the grid.tsv")
            name = next(iter(read[0]))
            values = [option[name] for option in read]
            notes.units |= noted.units
            notes.remarks += noted.remarks
        if grid.setdefault(name, values) is not values:
            raise InputError(f"the grid has {quote(name)} twice")
    if not grid:
        raise InputError("the grid is empty; name an attribute, and give its values")
    return OptionsFile("", Options.parse({"grid": grid}), notes)


def as_typed(options: Options) -> list[Axis] | str:
    """What `parse_grid` or `parse_pasted` reads back as these same options."""
    document = options.to_document()
    with suppress(InputError):
        if isinstance(grid := document.get("grid"), dict):
            lists = {name: axis for name, axis in grid.items() if isinstance(axis, list)}
            axes = [(name, "\n".join(map(_cell, axis))) for name, axis in lists.items()]
            if same_json(parse_grid(axes).options.to_document(), document):
                return axes
        else:
            names = list(dict.fromkeys(name for option in options for name in option))
            rows = ([_cell(option.get(name)) for name in names] for option in options)
            table = _as_table([names, *rows])
            if same_json(parse_pasted(table).options.to_document(), document):
                return table
    return json.dumps(document, indent=1, ensure_ascii=False)


def _cell(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _as_table(rows: Iterable[Sequence[str]]) -> str:
    csv.writer(text := StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()
