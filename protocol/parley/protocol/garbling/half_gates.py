"""Free XOR and half gates: figure 2 of Zahur, Rosulek and Evans, Eurocrypt 2015.

A label is 16 bytes, held as two little-endian words. Its colour is its low bit. The garbler holds
each wire's label for 0, and the label for 1 is that XOR the secret offset, delta. The evaluator
holds one of the two, and cannot tell which.

A step of N gates adds 2N rows to the tables: the N generator halves, then the N evaluator halves.
A half gate's tweak is the number of its row, so no tweak is used twice.
"""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from parley.protocol.garbling.circuit import LABEL_BYTES
from parley.protocol.garbling.logic import Wires

WORD = np.dtype("<u8")

_NONE_OR_ALL = np.array([[0, 0], [2**64 - 1, 2**64 - 1]], WORD)


def as_labels(data: bytes) -> Wires:
    return np.frombuffer(data, WORD).reshape(-1, 2)


def as_bytes(labels: Wires) -> bytes:
    return labels.astype(WORD, copy=False).tobytes()


def colours(labels: Wires) -> Wires:
    """Each label's colour in all 128 bits, so that `&` multiplies by it."""
    return _NONE_OR_ALL.take((labels[..., 0] & 1).view(np.int64), axis=0)


def draw_labels(key: bytes, count: int) -> tuple[Wires, Wires]:
    """Delta and `count` labels, from AES-CTR. Delta's colour is 1: a wire has both colours."""
    stream = Cipher(algorithms.AES(key), modes.CTR(bytes(16))).encryptor()
    blocks = as_labels(stream.update(bytes(LABEL_BYTES * (1 + count))))
    return blocks[0] | np.array([1, 0], WORD), blocks[1:]


class GateHash:
    """H(x, tweak) = P(P(x) ^ tweak) ^ P(x), where P is AES under a public key.

    It is TMMO, from section 7.4 of Guo, Katz, Wang and Yu, ePrint 2019/074.
    """

    def __init__(self, key: bytes) -> None:
        self._aes = Cipher(algorithms.AES(key), modes.ECB()).encryptor()

    def __call__(self, labels: Wires, first_row: int) -> Wires:
        """Hash labels, [..., row], for the rows from `first_row` on."""
        once = self._permute(labels)
        tweaked = once.copy()
        tweaked[..., 0] ^= np.arange(first_row, first_row + labels.shape[-2], dtype=WORD)
        return self._permute(tweaked) ^ once

    def _permute(self, blocks: Wires) -> Wires:
        return np.frombuffer(self._aes.update(as_bytes(blocks)), WORD).reshape(blocks.shape)


class Garbler:
    """The back end that takes labels for 0, and writes the tables."""

    def __init__(self, gate_hash: GateHash, delta: Wires) -> None:
        self.one = delta  # the evaluator's all-zero label then means 1
        self._hash = gate_hash
        self._steps: list[bytes] = []
        self._row = 0

    def and_(self, a: Wires, b: Wires) -> Wires:
        zero = _operands(a, b)
        count, colour = len(zero) // 2, colours(zero)
        delta = self.one[None].repeat(len(zero), axis=0)
        hash_0, hash_1 = self._hash(np.array([zero, zero ^ delta]), self._row)
        rows = hash_0 ^ hash_1
        rows[:count] ^= colour[count:] & delta[count:]  # TG = H(A0) ^ H(A1) ^ colour(B0) delta
        rows[count:] ^= zero[:count]  # TE = H(B0) ^ H(B1) ^ A0
        self._steps.append(as_bytes(rows))
        self._row += len(rows)
        return _output(zero, colour, hash_0, rows).reshape(b.shape)

    def tables(self) -> bytes:
        return b"".join(self._steps)


class ShortTables(Exception):
    """The tables end before the circuit does, so no honest owner garbled them."""


class Evaluator:
    """The back end that takes one label for each wire, and reads the tables."""

    one = np.zeros(2, WORD)

    def __init__(self, gate_hash: GateHash, tables: bytes) -> None:
        self._hash = gate_hash
        self._rows = as_labels(tables[: len(tables) - len(tables) % LABEL_BYTES])
        self._row = 0

    def and_(self, a: Wires, b: Wires) -> Wires:
        held = _operands(a, b)
        hashes = self._hash(held, self._row)
        rows = self._rows[self._row : self._row + len(held)]
        if len(rows) < len(held):
            raise ShortTables
        self._row += len(held)
        return _output(held, colours(held), hashes, rows).reshape(b.shape)


def _operands(a: Wires, b: Wires) -> Wires:
    """The label that each of a step's rows hashes: every A, and then every B."""
    labels = np.empty((2, *b.shape), WORD)
    labels[0], labels[1] = a, b
    return labels.reshape(-1, 2)


def _output(labels: Wires, colour: Wires, hashes: Wires, rows: Wires) -> Wires:
    """H(A) ^ colour(A) TG ^ H(B) ^ colour(B) (TE ^ A). Labels for 0 give the label for 0."""
    count = len(labels) // 2
    halves = hashes ^ (colour & rows)
    return halves[:count] ^ halves[count:] ^ (colour[count:] & labels[:count])
