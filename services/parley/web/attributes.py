"""What a real proposal's options hold, as starting points for the rows of a sheet."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from parley.protocol.choice.options import Options
from parley.protocol.choice.values import Json
from parley.web.sheet_form import Row, write_name, write_value

_MOST_ATTRIBUTES = 40
_MOST_VALUES = 12
_OPTIONS_READ = 1_000


class Attribute(NamedTuple):
    """As the form spells them."""

    name: str
    values: list[str]  # some of them; of numbers, the least and the greatest
    is_number: bool
    is_list: bool

    def red_line(self) -> Row:
        op = "<=" if self.is_number else "has" if self.is_list else "=="
        return Row("compare", {"attr": self.name, "op": op})

    def term(self) -> Row:
        if not self.is_number:
            return Row("term", {"attr": self.name, "how": "prefer"})
        ends = {"lo": self.values[0], "hi": self.values[-1]}
        return Row("term", {"attr": self.name, "how": "lower", **ends})


def attributes_of(options: Options) -> list[Attribute]:
    some = [*options[:: -(-len(options) // _OPTIONS_READ)], options[-1]]
    names = islice(dict.fromkeys(name for option in some for name in option), _MOST_ATTRIBUTES)
    return [_attribute(name, [option.get(name) for option in some]) for name in names]


def _attribute(name: str, cells: Sequence[Json]) -> Attribute:
    items = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
    items = [item for item in items if item not in (None, "")]
    is_list = any(isinstance(cell, list) for cell in cells)
    numbers = [n for n in items if isinstance(n, int | float) and not isinstance(n, bool)]
    if is_number := bool(numbers) and len(numbers) == len(items) and not is_list:
        items = [min(numbers), max(numbers)]
    distinct = islice({repr(item): item for item in items}.values(), _MOST_VALUES)
    values = [text for text in map(write_value, distinct) if len(text) <= 200]
    return Attribute(write_name(name), values, is_number, is_list)
