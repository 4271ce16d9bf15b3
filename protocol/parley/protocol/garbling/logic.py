"""Arithmetic on wires, written once for every back end.

Wires are NumPy arrays whose last axis belongs to the back end and holds one wire. `^` is XOR, and
zeros are the constant 0. A *number* has its bits along axis 0, lowest first. A *list* has its items
along axis 1. Any further axes are copies that go through the same gates side by side.

Each call of `and_` is one step. Small circuits take time for each step and large ones for each
gate, so the functions here spend few of both.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Wires = NDArray[np.uint64]
Merge = Callable[[Wires, Wires], Wires]
Layer = tuple[NDArray[np.intp], NDArray[np.intp]]

# From this many comparisons side by side, saving gates pays more than saving steps.
MANY = 128


class Gates(Protocol):
    """A back end."""

    one: Wires  # the constant 1, so XOR with it is NOT

    def and_(self, a: Wires, b: Wires) -> Wires:
        """One gate for each wire of `b`, in row-major order. `a` is broadcast to its shape."""


class Plain:
    """The back end that computes on the bits themselves."""

    one = np.ones(1, np.uint64)

    def and_(self, a: Wires, b: Wires) -> Wires:
        return a & b


def bits_of(values: ArrayLike, width: int) -> Wires:
    """The low bits of whole numbers, along a new axis 0. Negative ones are in two's complement."""
    return (np.right_shift.outer(values, np.arange(width)).T & 1).astype(np.uint64)


def constants(gates: Gates, values: ArrayLike, width: int) -> Wires:
    return bits_of(values, width)[..., None] * gates.one


def widen(number: Wires, width: int) -> Wires:
    wide = np.zeros((width, *number.shape[1:]), np.uint64)
    wide[: len(number)] = number
    return wide


def knockout(items: Wires, merge: Merge) -> Wires:
    """Merge neighbours until one item is left. An odd last item waits for the next round."""
    while (count := items.shape[1]) > 1:
        merged = merge(items[:, 0:-1:2], items[:, 1::2])
        items = np.concatenate([merged, items[:, -1:]], axis=1) if count % 2 else merged
    return items[:, 0]


def scan(items: Wires, merge: Merge) -> Wires:
    """Merge each item with all those before it (Brent and Kung)."""
    count, result = items.shape[1], items.copy()
    if count > 1:
        result[:, 1::2] = scan(merge(items[:, 0:-1:2], items[:, 1::2]), merge)
        result[:, 2::2] = merge(result[:, 1:-1:2], items[:, 2::2])
    return result


def inherit(gates: Gates, earlier: Wires, later: Wires) -> Wires:
    """`earlier` if bit 0 of `later` is set, or else `later`."""
    return later ^ gates.and_(later[0], earlier ^ later)


def majority(gates: Gates, a: Wires, b: Wires, c: Wires) -> Wires:
    return c ^ gates.and_(a ^ c, b ^ c)


def add(gates: Gates, a: Wires, b: Wires) -> Wires:
    """The sum, which must fit the same width."""
    carries = np.zeros(a.shape, np.uint64)
    for bit in range(len(a) - 1):
        carries[bit + 1] = majority(gates, a[bit], b[bit], carries[bit])
    return a ^ b ^ carries


def total(gates: Gates, numbers: Wires) -> Wires:
    """The sum of a list, which must fit the same width. One step turns three numbers into two."""
    while third := numbers.shape[1] // 3:
        a, b, c, rest = np.split(numbers, [third, 2 * third, 3 * third], axis=1)
        carries = np.zeros(a.shape, np.uint64)
        carries[1:] = majority(gates, a[:-1], b[:-1], c[:-1])
        numbers = np.concatenate([a ^ b ^ c, carries, rest], axis=1)
    return knockout(numbers, partial(add, gates))


def greater(gates: Gates, a: Wires, b: Wires) -> Wires:
    """Whether a > b."""
    if a[0, ..., 0].size >= MANY:
        # The carry out of a + NOT b: one gate and one step for each bit.
        carry = np.zeros(a.shape[1:], np.uint64)
        for a_bit, not_b_bit in zip(a, b ^ gates.one, strict=True):
            carry = majority(gates, a_bit, not_b_bit, carry)
        return carry
    # The bit of `a` at the highest place where they differ: twice the gates, in log(bits) steps.
    # Equal numbers inherit the 0 from an extra place at the bottom.
    places = np.zeros((2, 1 + len(a), *a.shape[1:]), np.uint64)
    places[0, 1:] = a ^ b ^ gates.one
    places[1, 1:] = a
    result: Wires = knockout(places, partial(inherit, gates))[1]
    return result


def swap(gates: Gates, wanted: Wires, a: Wires, b: Wires) -> tuple[Wires, Wires]:
    change = gates.and_(wanted, a ^ b)
    return a ^ change, b ^ change


def in_order(gates: Gates, a: Wires, b: Wires) -> tuple[Wires, Wires]:
    return swap(gates, greater(gates, a, b), a, b)


def least(gates: Gates, numbers: Wires) -> Wires:
    return knockout(numbers, lambda a, b: in_order(gates, a, b)[0])


def greatest(gates: Gates, numbers: Wires) -> Wires:
    return knockout(numbers, lambda a, b: in_order(gates, a, b)[1])


def network(count: int) -> list[Layer]:
    """Batcher's sorting network (Knuth's algorithm 5.2.2M): each layer's low and high places."""
    layers = []
    powers = [1 << bit for bit in reversed(range((count - 1).bit_length()))]
    for p in powers:
        for distance, r in [(p, 0)] + [(q - p, p) for q in powers if q > p]:
            low = np.flatnonzero(np.arange(count - distance) & p == r)
            layers.append((low, low + distance))
    return layers


def sort(gates: Gates, numbers: Wires) -> Wires:
    """The list in rising order."""
    numbers = numbers.copy()
    for low, high in network(numbers.shape[1]):
        numbers[:, low], numbers[:, high] = in_order(gates, numbers[:, low], numbers[:, high])
    return numbers


def permute(gates: Gates, items: Wires, swaps: list[tuple[Layer, Wires]]) -> Wires:
    """Pass a list through layers of a network, whose swaps are given."""
    items = items.copy()
    for (low, high), wanted in swaps:
        items[:, low], items[:, high] = swap(gates, wanted, items[:, low], items[:, high])
    return items
