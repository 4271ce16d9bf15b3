"""The options of one decision: a list of objects, or a grid of every combination.

An `Options` is validated, holds its own copy of the input, and is never empty. A grid is never
expanded to be checked or scored. Treat the objects that it hands out as read-only.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, cycle, product, repeat
from typing import TypeAlias, TypeVar, overload

from parley.protocol.choice.cells import Column, read_cells
from parley.protocol.choice.values import Json as Json
from parley.protocol.choice.values import all_plain, clean_keys, clean_object, fold, show
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MAX_OPTIONS, require_within

Option: TypeAlias = dict[str, Json]
T = TypeVar("T")


class Options(Sequence[Option]):
    """The options in order, which a sheet reads one attribute at a time. Made by `parse`."""

    def __init__(self, count: int, spellings: dict[str, set[str]]) -> None:
        self._count = count
        self._spellings = spellings
        self._columns: dict[str, Column] = {}

    @classmethod
    def parse(cls, source: object) -> "Options":
        """Read an `Options`, a list of objects, or a mapping with "options" or "grid"."""
        if isinstance(source, Options):
            return source
        if not isinstance(source, Mapping):
            return _Listed(source)
        listed, grid = source.get("options"), source.get("grid")
        if listed is not None and grid is not None:
            raise InputError('give either "options" or "grid", not both')
        if listed is None and grid is None:
            raise InputError('there are no options: give "options" (a list) or "grid"')
        return _Listed(listed) if grid is None else _Grid(grid)

    @abstractmethod
    def to_document(self) -> dict[str, Json]:
        """The form that a proposal carries, and that `parse` reads back."""

    @abstractmethod
    def _option(self, index: int) -> Option: ...

    @abstractmethod
    def _read_column(self, spellings: set[str]) -> Column: ...

    @property
    def attributes(self) -> Iterable[str]:
        """The folded name of every attribute that some option has."""
        return self._spellings.keys()

    def column(self, name: str) -> Column:
        """The cells of the attribute with this folded name."""
        if name not in self._columns:
            if name not in self._spellings:
                return Column([None], run=self._count)
            self._columns[name] = self._read_column(self._spellings[name])
        return self._columns[name]

    def combine(
        self, merge: Callable[[T, T], T], start: T, parts: Iterable[tuple[Column, Sequence[T]]]
    ) -> list[T]:
        """For each option, merge from the left what each part says about the option's cell.

        Options that no part has yet told apart share one running value.
        """
        merged, run = [start], self._count
        for column, values in parts:
            finer = min(run, column.run)
            so_far = _repeat_each(merged, run // finer)
            merged = list(map(merge, so_far, cycle(_repeat_each(values, column.run // finer))))
            run = finer
        return list(_repeat_each(merged, run))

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


class _Listed(Options):
    def __init__(self, source: object) -> None:
        if not isinstance(source, (list, tuple)):
            raise InputError(f"options: expected a list of objects, got {show(source)}")
        if not source:
            raise InputError("options: there are no options to choose from")
        require_within(len(source), MAX_OPTIONS, "options")
        self._rows: list[Option] = []
        shapes: set[tuple[str, ...]] = set()
        spellings: dict[str, set[str]] = {}
        for index, given in enumerate(source):
            if type(given) is dict and all_plain(given.values()):
                row = given.copy()
            else:
                row = clean_object(given, f"options[{index}]")
            if (shape := tuple(row)) not in shapes:
                shapes.add(shape)
                for name, key in clean_keys(shape, f"options[{index}]").items():
                    spellings.setdefault(name, set()).add(key)
            self._rows.append(row)
        super().__init__(len(source), spellings)

    def to_document(self) -> dict[str, Json]:
        return {"options": list(self._rows)}

    def __iter__(self) -> Iterator[Option]:
        return iter(self._rows)

    def _option(self, index: int) -> Option:
        return self._rows[index]

    def _read_column(self, spellings: set[str]) -> Column:
        if len(spellings) == 1:
            (key,) = spellings
            return Column(read_cells([row.get(key) for row in self._rows]))
        values = [next((row[k] for k in row if k in spellings), None) for row in self._rows]
        return Column(read_cells(values))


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

    def _read_column(self, spellings: set[str]) -> Column:
        (key,) = spellings
        return Column(read_cells(self._axes[key]), self._runs[key])
