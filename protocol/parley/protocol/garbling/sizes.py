"""How large a circuit's shares are, found by counting its gates."""

from functools import lru_cache

import numpy as np

from parley.protocol.garbling import rules
from parley.protocol.garbling.circuit import HASH_BYTES, LABEL_BYTES, Circuit
from parley.protocol.garbling.logic import Plain, Wires

_TABLE_BYTES = 2 * LABEL_BYTES


class Counting(Plain):
    """The back end that only counts."""

    gates = steps = 0

    def and_(self, a: Wires, b: Wires) -> Wires:
        self.gates += b.size
        self.steps += 1
        return b


def count_gates(circuit: Circuit) -> Counting:
    count = Counting()
    rules.decide(count, circuit, np.zeros((circuit.owners, _wires(circuit), 1), np.uint64))
    return count


@lru_cache
def share_bytes(circuit: Circuit) -> int:
    """The size of the largest owner's share."""
    tables = _TABLE_BYTES * count_gates(circuit).gates
    return -(-tables // circuit.owners) + (LABEL_BYTES + HASH_BYTES) * _wires(circuit)


def _wires(circuit: Circuit) -> int:
    return len(rules.encode(circuit, [0] * circuit.options))
