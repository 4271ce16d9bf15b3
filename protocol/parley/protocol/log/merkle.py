"""The Merkle tree of RFC 9162, section 2.1, with SHA-256.

A tree is read only through the hashes of its perfect subtrees. Those never change once complete,
so a store that keeps them gives any root or proof, at any earlier size, in O(log n) reads.
"""

from collections.abc import Callable, Sequence
from hashlib import sha256

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()

# (end, height) -> the hash of the 2**height leaves that come just before index `end`
Subtrees = Callable[[int, int], bytes]


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


class Frontier:
    """The right edge of a tree: all that is needed to append to it."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peaks)

    def append(self, leaf: bytes) -> list[bytes]:
        """Add a leaf, and give the hashes of the subtrees that it completes, by height."""
        completed = [leaf_hash(leaf)]
        self.size += 1
        while self.size % (1 << len(completed)) == 0:
            completed.append(node_hash(self._peaks.pop(), completed[-1]))
        self._peaks.append(completed[-1])
        return completed


class Tree:
    """The first `size` leaves of a store."""

    def __init__(self, size: int, subtrees: Subtrees) -> None:
        self.size = size
        self._subtrees = subtrees

    def root(self) -> bytes:
        return self._hash(0, self.size) if self.size else EMPTY_ROOT

    def frontier(self) -> Frontier:
        return Frontier(self.size, self._peaks(0, self.size))

    def inclusion_proof(self, index: int) -> list[bytes]:
        if not 0 <= index < self.size:
            raise IndexError(index)
        return [self._hash(*sibling) for sibling in _siblings(index, index + 1, self.size)]

    def consistency_proof(self, old_size: int) -> list[bytes]:
        if not 0 <= old_size <= self.size:
            raise IndexError(old_size)
        if old_size in (0, self.size):
            return []
        start = _last_peak(old_size)
        # A verifier holds the old root already, so a peak that is the whole old tree is left out.
        peak = [self._hash(start, old_size)] if start else []
        return peak + [self._hash(*sibling) for sibling in _siblings(start, old_size, self.size)]

    def _hash(self, start: int, end: int) -> bytes:
        *peaks, result = self._peaks(start, end)
        for peak in reversed(peaks):
            result = node_hash(peak, result)
        return result

    def _peaks(self, start: int, end: int) -> list[bytes]:
        peaks = []
        while start < end:
            height = (end - start).bit_length() - 1
            start += 1 << height
            peaks.append(self._subtrees(start, height))
        return peaks


def proves_inclusion(
    proof: Sequence[bytes], leaf: bytes, index: int, size: int, root: bytes
) -> bool:
    if not 0 <= index < size:
        return False
    climbed = _climb(leaf_hash(leaf), index, index + 1, size, proof)
    return climbed is not None and climbed[1] == root


def proves_consistency(
    proof: Sequence[bytes], old_size: int, old_root: bytes, size: int, root: bytes
) -> bool:
    if not 0 <= old_size <= size or (old_size == 0 and old_root != EMPTY_ROOT):
        return False
    if old_size == size:
        return not proof and old_root == root
    if old_size == 0:
        return not proof
    start = _last_peak(old_size)
    hashes = list(proof) if start else [old_root, *proof]
    return bool(hashes) and _climb(hashes[0], start, old_size, size, hashes[1:]) == (old_root, root)


def _last_peak(size: int) -> int:
    """Where the last and smallest perfect subtree of a tree starts."""
    return size & (size - 1)


def _siblings(start: int, end: int, size: int) -> list[tuple[int, int]]:
    """The leaf ranges beside the path from the subtree [start, end) up to the root."""
    siblings, low, high = [], 0, size
    while (low, high) != (start, end):
        middle = low + (1 << ((high - low - 1).bit_length() - 1))
        if start < middle:
            siblings.append((middle, high))
            high = middle
        else:
            siblings.append((low, middle))
            low = middle
    return siblings[::-1]


def _climb(
    subtree: bytes, start: int, end: int, size: int, path: Sequence[bytes]
) -> tuple[bytes, bytes] | None:
    """The roots that `path` gives for the first `end` leaves and for all, if it has the shape."""
    siblings = _siblings(start, end, size)
    if len(path) != len(siblings) or any(len(node) != HASH_BYTES for node in (subtree, *path)):
        return None
    prefix = whole = subtree
    for (sibling_start, _), sibling in zip(siblings, path, strict=True):
        if sibling_start < start:
            prefix, whole = node_hash(sibling, prefix), node_hash(sibling, whole)
        else:
            whole = node_hash(whole, sibling)
    return prefix, whole
