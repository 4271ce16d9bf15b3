"""`define`: named arithmetic over attributes.

A formula is parsed into a tree and never run as code. A number counts as the decimal that it was
written as, and nothing is rounded: a result that has no decimal form, such as 1 / 3, is a fraction.
"""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import ROUND_CEILING, Context, Decimal, DecimalException, Inexact
from fractions import Fraction
from math import isfinite
from typing import TypeAlias

from msgspec import Struct

from parley.protocol.choice.fields import read_name, read_number
from parley.protocol.choice.values import clean_text, fold, loose_name, show
from parley.protocol.errors import SheetError
from parley.protocol.limits import MAX_DEFINITIONS, MAX_FORMULA_PARTS, require_within

Amount: TypeAlias = Decimal | Fraction
Operation: TypeAlias = Callable[[Amount | None, Amount | None], Amount | None]


class Step(Struct, frozen=True):
    operation: Operation
    left: "Formula"
    right: "Formula"


Formula: TypeAlias = Step | Decimal | str  # text is an attribute's name

_EXACT = Context(prec=60, traps=[Inexact])
_UPWARDS = Context(prec=60, rounding=ROUND_CEILING)
_MAX_LENGTH = 1_000
_GRAMMAR = "use numbers, attributes, + - * /, min, max, abs and brackets"


def exact(number: float) -> Decimal:
    return Decimal(repr(number) if isinstance(number, float) else number)


def as_decimal(amount: Amount) -> Decimal:
    """A fraction is rounded up, at its 60th digit."""
    if isinstance(amount, Decimal):
        return amount
    return _UPWARDS.divide(amount.numerator, amount.denominator)


def as_float(amount: Amount | None) -> float | None:
    if amount is None:
        return None
    number = float(as_decimal(amount))
    return number if isfinite(number) else None


def _operation(
    on_decimals: Callable[[Decimal, Decimal], Decimal],
    on_fractions: Callable[[Fraction, Fraction], Fraction],
) -> Operation:
    def operation(left: Amount | None, right: Amount | None) -> Amount | None:
        if left is None or right is None:
            return None
        if type(left) is Decimal and type(right) is Decimal:  # ten times as fast as fractions
            try:
                return on_decimals(left, right)
            except DecimalException:
                pass
        return on_fractions(Fraction(left), Fraction(right))

    return operation


_subtract = _operation(_EXACT.subtract, operator.sub)
_quotient = _operation(_EXACT.divide, operator.truediv)
_OPERATORS: dict[type, Operation] = {
    ast.Add: _operation(_EXACT.add, operator.add),
    ast.Sub: _subtract,
    ast.Mult: _operation(_EXACT.multiply, operator.mul),
    ast.Div: lambda left, right: _quotient(left, right) if right else None,
}
_FUNCTIONS = {"min": _operation(min, min), "max": _operation(max, max)}


def _distance(left: Amount | None, right: Amount | None) -> Amount | None:
    if left is None or right is None:
        return None
    return _subtract(max(left, right), min(left, right))


def attributes_of(formula: Formula) -> Iterator[str]:
    if isinstance(formula, Step):
        yield from attributes_of(formula.left)
        yield from attributes_of(formula.right)
    elif isinstance(formula, str):
        yield formula


def parse_definitions(document: object, place: str) -> dict[str, Formula]:
    """Each formula by its loose name, with the definitions that it uses written into it."""
    if not isinstance(document, Mapping):
        raise SheetError(f"{place}: expected names with their formulas, got {show(document)}")
    require_within(len(document), MAX_DEFINITIONS, f"definitions at {place}")
    trees: dict[str, ast.expr] = {}
    places: dict[str, str] = {}
    for key, written in document.items():
        name = loose_name(fold(read_name(key, f"{place}, a name")))
        if name in trees:
            raise SheetError(f"{place}: the name {show(key)} is repeated")
        places[name] = f"{place}[{show(key)}]"
        trees[name] = _parse(written, places[name])
    return {name: _Builder(trees, places).named(name) for name in trees}


def _parse(written: object, place: str) -> ast.expr:
    if isinstance(written, int | float):
        return ast.Constant(read_number(written, place))
    text = " ".join(clean_text(written, place).split())
    require_within(len(text), _MAX_LENGTH, f"characters in the formula at {place}")
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        tree = ast.parse(text, mode="eval").body
        if b"#" not in text.encode()[tree.end_col_offset :]:  # it would drop the rest unseen
            return tree
    raise SheetError(
        f"{place}: cannot read the formula {show(text)}; {_GRAMMAR}. Write _ for a space in a"
        " name, or put the name in quotes. In YAML's braces, quote a formula that has a comma"
    )


class _Builder:
    """Builds one formula. It counts the parts, since definitions can multiply one another."""

    def __init__(self, trees: Mapping[str, ast.expr], places: Mapping[str, str]) -> None:
        self._trees, self._places = trees, places
        self._open: list[str] = []
        self._parts = 0

    def named(self, attr: str) -> Formula:
        name = loose_name(fold(attr))
        if name not in self._trees:
            return attr
        if name in self._open:
            raise SheetError(
                f"{self._places[name]}: it is defined by itself; give it a name of its own"
            )
        self._open.append(name)
        formula = self._build(self._trees[name])
        self._open.pop()
        return formula

    def _build(self, node: ast.expr) -> Formula:
        self._parts += 1
        outer, place = self._places[self._open[0]], self._places[self._open[-1]]
        require_within(self._parts, MAX_FORMULA_PARTS, f"parts in the formula at {outer}")
        match node:
            case ast.Name(id=attr) | ast.Constant(value=str(attr)):
                return self.named(read_name(attr, place))
            case ast.Constant(value=int(number) | float(number)):
                return exact(read_number(number, place))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return Step(_OPERATORS[type(op)], self._build(left), self._build(right))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._build(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return Step(_subtract, Decimal(0), self._build(operand))
            case ast.Call(ast.Name(id=function), [operand], []) if fold(function) == "abs":
                return Step(_distance, self._build(operand), Decimal(0))
            case ast.Call(ast.Name(id=function), [first, *rest], []) if (
                fold(function) in _FUNCTIONS and rest
            ):
                formula = self._build(first)
                for operand in rest:
                    formula = Step(_FUNCTIONS[fold(function)], formula, self._build(operand))
                return formula
        raise SheetError(f"{place}: this is not plain arithmetic; {_GRAMMAR}")
