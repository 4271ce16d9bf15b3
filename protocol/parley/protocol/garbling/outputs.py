"""The output table, by which anyone reads the output labels and nobody can forge one."""

from hashlib import sha256

from parley.protocol.garbling.circuit import HASH_BYTES, LABEL_BYTES, Circuit
from parley.protocol.group.keys import context


def output_hash(digest: bytes, output: int, label: bytes) -> bytes:
    return sha256(context("blind/output") + digest + output.to_bytes(4, "little") + label).digest()


def decode(
    circuit: Circuit, digest: bytes, output_table: bytes, labels: bytes
) -> tuple[bool, int] | None:
    """Whether an option was agreed, and its index XOR the mask. None for a wrong label."""
    outputs = 1 + circuit.index_bits
    if len(labels) != outputs * LABEL_BYTES or len(output_table) != 2 * outputs * HASH_BYTES:
        return None
    hashes = _split(output_table, HASH_BYTES)
    bits = 0
    for output, label in enumerate(_split(labels, LABEL_BYTES)):
        by_value, found = hashes[2 * output : 2 * output + 2], output_hash(digest, output, label)
        if found not in by_value:
            return None
        bits |= by_value.index(found) << output
    return bool(bits & 1), bits >> 1


def _split(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]
