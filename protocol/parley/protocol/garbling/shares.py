"""An owner garbles, and an evaluator checks and evaluates (Mohassel, Rosulek and Zhang, CCS 2015).

Each owner computes a hash for every owner, over that owner's input commitments and its slice of
the tables. If all sign the same list, one honest owner vouches for every share that matches it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from parley.protocol.garbling import rules
from parley.protocol.garbling.circuit import HASH_BYTES, LABEL_BYTES, Circuit, Share
from parley.protocol.garbling.half_gates import (
    Evaluator,
    Garbler,
    GateHash,
    ShortTables,
    as_bytes,
    as_labels,
    colours,
    draw_labels,
)
from parley.protocol.garbling.logic import Wires, constants
from parley.protocol.garbling.outputs import decode, output_hash
from parley.protocol.group.keys import context

_HASH = np.dtype((np.void, HASH_BYTES))
_NUMBERED_LABEL = np.dtype([("wire", "<u4"), ("label", "<u8", 2)])


@dataclass(frozen=True)
class Garbling:
    hashes: bytes  # one for each owner's share; the same for every owner
    output_table: bytes  # the same for every owner
    share: Share


@dataclass(frozen=True)
class VerifiedShare:
    """A share that matches its owner's entry in `hashes`."""

    circuit: Circuit
    position: int
    digest: bytes
    hashes: bytes
    share: Share


def garble(
    circuit: Circuit, position: int, seed: bytes, digest: bytes, mask: int, verdicts: Sequence[int]
) -> Garbling:
    """Garble the whole circuit as the owner at `position`.

    Hand out only one share for a seed and a digest: two that differ show delta, and so every input.
    """
    if not (0 <= position < circuit.owners and 0 <= mask < 1 << circuit.index_bits):
        raise ValueError("the position or the mask does not fit the circuit")
    bits = rules.encode(circuit, verdicts)
    key = sha256(context("blind/labels") + seed + digest).digest()
    delta, inputs = draw_labels(key, circuit.owners * len(bits))
    inputs = inputs.reshape(circuit.owners, len(bits), 2)

    garbler = Garbler(_gate_hash(digest), delta)
    outputs = rules.decide(garbler, circuit, inputs)
    # Where the mask has a 1, an output's two labels trade meanings. `agreed` is not masked.
    outputs ^= constants(garbler, mask << 1, len(outputs))
    output_table = b"".join(
        output_hash(digest, output, as_bytes(label))
        for output, zero in enumerate(outputs)
        for label in (zero, zero ^ delta)
    )

    slices, hashes = _slices(garbler.tables(), circuit.owners), []
    for owner, zero in enumerate(inputs):
        colour_0 = zero ^ (colours(zero) & delta)
        pairs = [_commit(digest, owner, labels) for labels in (colour_0, colour_0 ^ delta)]
        hashes.append(_share_hash(digest, np.stack(pairs, axis=1), slices[owner]))
        if owner == position:
            held = zero ^ bits[:, None] * delta
            others = np.where(held[:, 0] & 1, *pairs)
            share = Share(bytes(slices[owner]), as_bytes(held), others.tobytes())
    return Garbling(b"".join(hashes), output_table, share)


def verify_share(
    circuit: Circuit, position: int, digest: bytes, hashes: bytes, share: Share
) -> VerifiedShare | None:
    """None if the share does not match the list, which is the fault of an owner that signed it."""
    wires = len(rules.encode(circuit, [0] * circuit.options))
    sizes = len(hashes), len(share.labels), len(share.commitments)
    if sizes != (circuit.owners * HASH_BYTES, wires * LABEL_BYTES, wires * HASH_BYTES):
        return None
    held = as_labels(share.labels)
    own, others = _commit(digest, position, held), np.frombuffer(share.commitments, _HASH)
    pairs = np.where(held[:, :1] & 1, np.stack([others, own], 1), np.stack([own, others], 1))
    if _share_hash(digest, pairs, share.slice) != hashes[position * HASH_BYTES :][:HASH_BYTES]:
        return None
    return VerifiedShare(circuit, position, digest, hashes, share)


def evaluate(shares: Sequence[VerifiedShare], output_table: bytes) -> bytes | None:
    """The output labels, from every owner's share in order.

    None if the owners' lists differ, or the labels miss the output table. Such labels depend on
    the owners' inputs, so they never leave this function.
    """
    circuit, digest, hashes = shares[0].circuit, shares[0].digest, shares[0].hashes
    found = [(each.circuit, each.position, each.digest) for each in shares]
    if found != [(circuit, position, digest) for position in range(circuit.owners)]:
        raise ValueError("evaluating takes one share from each owner of one decision, in order")
    if any(each.hashes != hashes for each in shares):
        return None
    inputs = np.stack([as_labels(each.share.labels) for each in shares])
    evaluator = Evaluator(_gate_hash(digest), b"".join(each.share.slice for each in shares))
    try:
        labels = as_bytes(rules.decide(evaluator, circuit, inputs))
    except ShortTables:
        return None
    return labels if decode(circuit, digest, output_table, labels) else None


def _gate_hash(digest: bytes) -> GateHash:
    return GateHash(sha256(context("blind/gates") + digest).digest()[:16])


def _slices(tables: bytes, owners: int) -> list[memoryview]:
    bounds = [len(tables) * owner // owners for owner in range(owners + 1)]
    return [memoryview(tables)[start:end] for start, end in pairwise(bounds)]


def _commit(digest: bytes, owner: int, labels: Wires) -> NDArray[np.void]:
    """The commitment to one label of each of an owner's input wires."""
    numbered = np.empty(len(labels), _NUMBERED_LABEL)
    numbered["wire"] = owner * len(labels) + np.arange(len(labels))
    numbered["label"] = labels
    prefix, commitments = sha256(context("blind/input") + digest), []
    for suffix in numbered.view((np.void, numbered.itemsize)).tolist():
        state = prefix.copy()  # quicker than a new hash, and this loop is most of an owner's time
        state.update(suffix)
        commitments.append(state.digest())
    return np.frombuffer(b"".join(commitments), _HASH)


def _share_hash(digest: bytes, pairs: NDArray[np.void], tables: bytes | memoryview) -> bytes:
    """`pairs` is [wire, colour]. Ordered by value, the commitments would show every input."""
    state = sha256(context("blind/share") + digest + pairs.tobytes())
    state.update(tables)
    return state.digest()
