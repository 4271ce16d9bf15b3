"""The options of one decision: a list of objects, or a grid of every combination.

An `Options` is validated, holds its own copy of the input, and is never empty. A grid is never
expanded to be checked or scored. Treat the objects that it hands out as read-only.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, cycle, islice, product, repeat
from math import lcm
from operator import contains
from typing import Generic, NamedTuple, TypeAlias, TypeVar, overload

from parley.protocol.choice.cells import Column, read_cells
from parley.protocol.choice.ranges import expand_ranges
from parley.protocol.choice.values import Json as Json
from parley.protocol.choice.values import (
    all_plain,
    clean_keys,
    clean_object,
    find_key,
    fold,
    loose_name,
    show,
)
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MAX_LIST_VALUES, MAX_OPTIONS, require_within

Option: TypeAlias = dict[str, Json]
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


class Series(NamedTuple, Generic[T]):
    """A value for each option. As in a `Column`, each stands for `run` options, and repeats."""

    values: Sequence[T]
    run: int

    def at(self, index: int) -> T:
        return self.values[index // self.run % len(self.values)]


class Options(Sequence[Option]):
    """The options in order, which a sheet reads one attribute at a time. Made by `parse`."""

    def __init__(self, count: int, spellings: dict[str, set[str]]) -> None:
        self._count = count
        self._names = list(spellings)
        self._spellings: dict[str, set[str]] = {}  # by loose name
        for name, keys in spellings.items():
            self._spellings.setdefault(loose_name(name), set()).update(keys)
        self._columns: dict[str, Column] = {}

    @classmethod
    def parse(cls, source: object, *, ranges: bool = True) -> "Options":
        """Read an `Options`, a list of objects, or a mapping with "options" or "grid".

        A signed proposal lists every value of its grid, so it is read without `ranges`.
        """
        if isinstance(source, Options):
            return source
        if not isinstance(source, Mapping):
            return _Listed(source)
        listed, grid = source.get("options"), source.get("grid")
        if listed is not None and grid is not None:
            raise InputError('give either "options" or "grid", not both')
        if listed is None and grid is None:
            raise InputError('there are no options: give "options" (a list) or "grid"')
        return _Listed(listed) if grid is None else _Grid(expand_ranges(grid) if ranges else grid)

    @abstractmethod
    def to_document(self) -> dict[str, Json]:
        """The form that a proposal carries, and that `parse` reads back."""

    @abstractmethod
    def _option(self, index: int) -> Option: ...

    @abstractmethod
    def _read_column(self, name: str, spellings: set[str]) -> Column: ...

    @abstractmethod
    def holders(self, name: str) -> Iterable[bool]:
        """For each cell of the column, whether its option has the attribute, even as null."""

    @property
    def attributes(self) -> Iterable[str]:
        """The folded name of every attribute that some option has."""
        return self._names

    def has(self, name: str) -> bool:
        return loose_name(name) in self._spellings

    def column(self, name: str) -> Column:
        """The cells of the attribute with this folded name."""
        if name not in self._columns:
            if not self.has(name):
                return Column([None], run=self._count)
            self._columns[name] = self._read_column(name, self._spellings[loose_name(name)])
        return self._columns[name]

    def pair(self, merge: Callable[[T, U], V], left: Series[T], right: Series[U]) -> Series[V]:
        """Merge two values of each option. Options that neither tells apart share one call."""
        if left.run == right.run and len(left.values) == len(right.values):
            return Series(list(map(merge, left.values, right.values)), left.run)
        run = min(left.run, right.run)
        period = lcm(*(len(side.values) * side.run for side in (left, right) if side.values[1:]))
        lefts = cycle(_repeat_each(left.values, left.run // run))
        rights = cycle(_repeat_each(right.values, right.run // run))
        return Series(list(islice(map(merge, lefts, rights), max(period // run, 1))), run)

    def combine(self, merge: Callable[[T, T], T], empty: T, parts: Iterator[Series[T]]) -> list[T]:
        """For each option, merge from the left what each part says about it, or give `empty`."""
        merged = next(parts, None) or Series([empty], self._count)
        for part in parts:
            merged = self.pair(merge, merged, part)
        return self.each(merged)

    def each(self, series: Series[T]) -> list[T]:
        """The value of every option in turn."""
        once = list(_repeat_each(series.values, series.run))
        return once * (self._count // len(once))

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Option: ...
    @overload
    def __getitem__(self, index: slice) -> list[Option]: ...
    def __getitem__(self, index: int | slice) -> Option | list[Option]:
        if isinstance(index, slice):
            return [self._option(i) for i in range(self._count)[index]]
        return self._option(range(self._count)[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Options) and self.to_document() == other.to_document()

    def __repr__(self) -> str:
        return f"<{self._count:,} options>"


def _repeat_each(values: Sequence[T], times: int) -> Iterable[T]:
    if times == 1:
        return values
    if len(values) == 1:
        return repeat(values[0], times)
    return chain.from_iterable(map(repeat, values, repeat(times)))


def _is_flat(value: object) -> bool:
    """Whether this is a plain value or a list of them, which needs no cleaning."""
    if type(value) is list:
        return len(value) <= MAX_LIST_VALUES and all_plain(value)
    return all_plain((value,))


def _clean_row(given: object, index: int) -> Option:
    if type(given) is dict and all_plain(given.values()):
        return given.copy()
    if type(given) is dict and all(map(_is_flat, given.values())):
        return {key: v.copy() if type(v) is list else v for key, v in given.items()}
    return clean_object(given, f"options[{index}]")


class _Listed(Options):
    def __init__(self, source: object) -> None:
        if not isinstance(source, (list, tuple)):
            raise InputError(f"options: expected a list of objects, got {show(source)}")
        if not source:
            raise InputError("options: there are no options to choose from")
        require_within(len(source), MAX_OPTIONS, "options")
        self._rows: list[Option]
        values = chain.from_iterable(map(dict.values, source))
        if set(map(type, source)) == {dict} and all_plain(values):  # as most lists are
            self._rows = list(map(dict.copy, source))
        else:
            self._rows = [_clean_row(given, index) for index, given in enumerate(source)]
        shapes: set[tuple[str, ...]] = set()
        spellings: dict[str, set[str]] = {}
        for index, shape in enumerate(map(tuple, self._rows)):
            if shape not in shapes:
                shapes.add(shape)
                for name, key in clean_keys(shape, f"options[{index}]").items():
                    spellings.setdefault(name, set()).add(key)
        super().__init__(len(source), spellings)

    def to_document(self) -> dict[str, Json]:
        return {"options": list(self._rows)}

    def __iter__(self) -> Iterator[Option]:
        return iter(self._rows)

    def _option(self, index: int) -> Option:
        return self._rows[index]

    def holders(self, name: str) -> Iterable[bool]:
        if not self.has(name):
            return [False]
        keys = self._keys(name, self._spellings[loose_name(name)])
        return map(contains, self._rows, keys)

    def _read_column(self, name: str, spellings: set[str]) -> Column:
        if len(spellings) == 1:
            (only,) = spellings
            return Column(read_cells([row.get(only) for row in self._rows]))
        pairs = zip(self._rows, self._keys(name, spellings), strict=True)
        return Column(read_cells([None if key is None else row[key] for row, key in pairs]))

    def _keys(self, name: str, spellings: set[str]) -> Iterable[str | None]:
        if len(spellings) == 1:
            return repeat(min(spellings))
        return (find_key(name, [key for key in row if key in spellings]) for row in self._rows)


class _Grid(Options):
    """Every combination of the axes' values, the last axis varying fastest."""

    def __init__(self, source: object) -> None:
        if not isinstance(source, Mapping) or not source:
            raise InputError(f"grid: expected attributes with lists of values, got {show(source)}")
        count = 1
        for key, axis in source.items():
            if not isinstance(axis, (list, tuple)) or not axis:
                raise InputError(f"grid: {show(key)} needs a list of values, got {show(axis)}")
            count *= len(axis)
            if count > MAX_OPTIONS:
                raise LimitError(
                    f"grid: {count:,} options or more is past the limit of {MAX_OPTIONS:,}"
                )
        # At depth 0, the values on an axis stand as deep as they will in an option.
        cleaned = clean_object(source, "grid", depth=0)
        self._axes = {key: axis for key, axis in cleaned.items() if isinstance(axis, list)}
        self._runs: dict[str, int] = {}
        run = count
        for key, axis in self._axes.items():
            run = self._runs[key] = run // len(axis)
        super().__init__(count, {fold(key): {key} for key in self._axes})

    def to_document(self) -> dict[str, Json]:
        return {"grid": dict(self._axes)}

    def __iter__(self) -> Iterator[Option]:
        return map(dict, map(zip, repeat(self._axes), product(*self._axes.values())))

    def _option(self, index: int) -> Option:
        return {key: axis[index // self._runs[key] % len(axis)] for key, axis in self._axes.items()}

    def holders(self, name: str) -> Iterable[bool]:
        return [find_key(name, self._axes) is not None] * len(self.column(name).cells)

    def _read_column(self, name: str, spellings: set[str]) -> Column:
        if (key := find_key(name, spellings)) is None:
            return Column([None], run=self._count)
        return Column(read_cells(self._axes[key]), self._runs[key])
