"""One blind decision's garbling, with every secret in view."""

from hashlib import sha256

import numpy as np

from parley.protocol.garbling import Circuit, decode, logic, rules, shares
from parley.protocol.garbling.half_gates import as_bytes, draw_labels
from parley.protocol.group.keys import context

SEED, DIGEST = b"s" * 32, b"d" * 32


def circuit_for(rule, verdicts):
    return Circuit(rule, len(verdicts[0]), len(verdicts))


def blocks(data, size=16):
    return [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]


def in_plain(circuit, bits, gates=None):
    """(agreed, index) from each owner's input bits."""
    outputs = rules.decide(gates or logic.Plain(), circuit, np.array(bits, np.uint64)[..., None])
    agreed, *index = outputs.ravel().tolist()
    return bool(agreed), sum(bit << place for place, bit in enumerate(index))


class Run:
    def __init__(self, rule, verdicts, seed=SEED, digest=DIGEST, mask=0):
        self.circuit, self.seed, self.digest = circuit_for(rule, verdicts), seed, digest
        self.garblings = [
            shares.garble(self.circuit, position, seed, digest, mask, row)
            for position, row in enumerate(verdicts)
        ]
        self.hashes, self.output_table = self.garblings[0].hashes, self.garblings[0].output_table
        self.shares = [garbling.share for garbling in self.garblings]
        self.tables = b"".join(share.slice for share in self.shares)

    def verify(self, position, share):
        return shares.verify_share(self.circuit, position, self.digest, self.hashes, share)

    def verified(self):
        return [self.verify(position, share) for position, share in enumerate(self.shares)]

    def labels(self):
        return shares.evaluate(self.verified(), self.output_table)

    def decode(self, labels):
        return decode(self.circuit, self.digest, self.output_table, labels)

    def delta(self):
        key = sha256(context("blind/labels") + self.seed + self.digest).digest()
        return blocks(as_bytes(draw_labels(key, 0)[0]))[0]
