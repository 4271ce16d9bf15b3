"""What a sheet's names stand for: its definitions first, and then the options' attributes.

A definition hides an attribute of the same name, so a proposer cannot supply an owner's `total`.
"""

from collections.abc import Callable, Mapping
from datetime import tzinfo
from decimal import Decimal
from typing import Protocol, cast

from msgspec import Struct

from parley.protocol.choice.amounts import Amount, Formula, as_float, attributes_of, exact
from parley.protocol.choice.cells import NUMBER, Cell, Column
from parley.protocol.choice.options import Options, Series
from parley.protocol.choice.values import Json, find_key, fold, loose_name


class Calendar(Protocol):
    """An owner's calendar, which the caller reads and hands in."""

    def busy(self, year: int, zone: tzinfo | None) -> list[tuple[int, int]]:
        """The start and end of each busy time that touches this UTC year, in microseconds.

        Raises `InputError` if the calendar cannot be read now.
        """


Calendars = Callable[[str], Calendar]  # finds one by its name in a sheet, or raises `InputError`


class Scope(Struct, frozen=True):
    """What every condition and term of one sheet shares."""

    zone: tzinfo | None = None
    formulas: Mapping[str, Formula] = {}
    calendars: Calendars | None = None

    def formula(self, attr: str) -> Formula | None:
        return self.formulas.get(loose_name(fold(attr))) if self.formulas else None

    def sources(self, attr: str) -> list[str]:
        """The options' attributes from which `attr` is read or computed."""
        formula = self.formula(attr)
        return [attr] if formula is None else list(attributes_of(formula))


class Reading:
    """The options as one sheet reads them. Each formula is computed once."""

    def __init__(self, scope: Scope, options: Options) -> None:
        self.scope, self.options = scope, options
        self._amounts: dict[str, Series[Amount | None]] = {}
        self._computed: dict[str, Column] = {}
        self.faults: list[str] = []  # why a calendar could not be read

    def column(self, attr: str) -> Column:
        """The cells of an attribute. A defined name's are rounded to floats."""
        if self.scope.formula(attr) is None:
            return self.options.column(fold(attr))
        if attr not in self._computed:
            amounts = self.amounts(attr)
            cells = cast("list[Cell]", list(map(as_float, amounts.values)))
            self._computed[attr] = Column(cells, amounts.run)
        return self._computed[attr]

    def cell(self, attr: str, index: int) -> Cell:
        column = self.column(attr)
        return Series(column.cells, column.run).at(index)

    def amounts(self, attr: str) -> Series[Amount | None]:
        if attr not in self._amounts:
            if (formula := self.scope.formula(attr)) is not None:
                self._amounts[attr] = self._compute(formula)
            else:
                column = self.column(attr)
                numbers = column.positions(NUMBER)
                amounts = {n: None if n is None else exact(n) for n in set(numbers)}
                self._amounts[attr] = Series([amounts[n] for n in numbers], column.run)
        return self._amounts[attr]

    def value(self, attr: str, index: int) -> Json:
        """One option's value as it was written, or as it was computed."""
        if self.scope.formula(attr) is None:
            option = self.options[index]
            return None if (key := find_key(fold(attr), option)) is None else option[key]
        number = as_float(self.amounts(attr).at(index))
        return (
            int(number) if number is not None and number % 1 == 0 and abs(number) < 1e15 else number
        )

    def absent(self, attr: str) -> list[str]:
        """The attributes that `attr` needs and no option has."""
        return [name for name in self.scope.sources(attr) if not self.options.has(fold(name))]

    def _compute(self, formula: Formula) -> Series[Amount | None]:
        if isinstance(formula, str):
            return self.amounts(formula)
        if isinstance(formula, Decimal):
            return Series([formula], len(self.options))
        left, right = self._compute(formula.left), self._compute(formula.right)
        return self.options.pair(formula.operation, left, right)
