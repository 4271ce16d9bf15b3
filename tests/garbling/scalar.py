"""A second garbler, which follows docs/blind-circuit.md one gate at a time.

It imports neither Parley nor NumPy. A label is an int, a bit is a list of labels with one for each
copy, and a number is a list of bits. `python -m tests.garbling.scalar` writes the vectors.
"""

import json
from hashlib import sha256
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

VECTORS = Path(__file__).parents[2] / "docs" / "vectors" / "garbling.json"
SCALE = 720_720_000


def hashed(purpose, *parts):
    return sha256(f"parley/1/blind/{purpose}\n".encode() + b"".join(parts)).digest()


def raw(number, size=16):
    return number.to_bytes(size, "little")


def xor(a, b):
    return [[x ^ y for x, y in zip(p, q, strict=True)] for p, q in zip(a, b, strict=True)]


def zeros(bits, like):
    return [[0] * len(like[0])] * bits


def widen(number, bits):
    return number + zeros(bits - len(number), number)


def join(numbers):
    """Several numbers as the copies of one."""
    return [[label for bit in bits for label in bit] for bits in zip(*numbers, strict=True)]


def part(number, count):
    size = len(number[0]) // count
    return [[bit[k * size : (k + 1) * size] for bit in number] for k in range(count)]


def at_once(block, *lists):
    count = min(map(len, lists))
    return part(block(*(join(each[:count]) for each in lists)), count) if count else []


def knockout(items, block):
    while len(items) > 1:
        items = at_once(block, items[0::2], items[1::2]) + items[len(items) // 2 * 2 :]
    return items[0]


def scan(items, block):
    items = list(items)
    if len(items) > 1:
        items[1::2] = scan(at_once(block, items[0::2], items[1::2]), block)
        items[2::2] = at_once(block, items[1::2], items[2::2])
    return items


def network(k):
    powers = [2**e for e in range(k, -1, -1) if 2**e < k]
    for p in powers:
        yield [(i, i + p) for i in range(k - p) if i & p == 0]
        for q in powers:
            if q > p:
                yield [(i, i + q - p) for i in range(k - q + p) if i & p == p]


def through(items, layers, block):
    items = list(items)
    for layer, *more in layers:
        lows, highs = block(*more, *(join([items[pair[s]] for pair in layer]) for s in (0, 1)))
        results = zip(layer, part(lows, len(layer)), part(highs, len(layer)), strict=True)
        for (i, j), low, high in results:
            items[i], items[j] = low, high
    return items


def input_bits(rule, verdicts):
    verdicts = [v if 0 <= v <= SCALE else -1 for v in verdicts]
    if rule == "egalitarian":
        return [(SCALE - v) >> b & 1 for b in range(30) for v in verdicts]
    bits = [v >= 0 for v in verdicts]
    for layer in network(len(verdicts)):
        for i, j in layer:
            bits.append(verdicts[i] > verdicts[j])
            verdicts[i], verdicts[j] = sorted([verdicts[i], verdicts[j]])
    return bits + [verdicts[i] == verdicts[i + 1] for i in range(len(verdicts) - 1)]


class Garbler:
    def __init__(self, seed, digest):
        self.stream = Cipher(algorithms.AES(hashed("labels", seed, digest)), modes.ECB())
        self.aes = Cipher(algorithms.AES(hashed("gates", digest)[:16]), modes.ECB()).encryptor()
        self.delta = self.drawn(0) | 1
        self.rows = []

    def drawn(self, counter):
        return int.from_bytes(self.stream.encryptor().update(counter.to_bytes(16, "big")), "little")

    def pi(self, x):
        return int.from_bytes(self.aes.update(raw(x)), "little")

    def h(self, x, tweak):
        return self.pi(self.pi(x) ^ tweak) ^ self.pi(x)

    def and_(self, left, right):
        left = left * len(right) if len(left) == 1 else left
        count, h, delta, t = sum(map(len, right)), self.h, self.delta, self.rows
        i, result = len(t), []
        t += [None] * 2 * count
        for left_bit, right_bit in zip(left, right, strict=True):
            result.append([])
            for a, b in zip(left_bit, right_bit, strict=True):
                j = i + count
                t[i] = h(a, i) ^ h(a ^ delta, i) ^ (b & 1) * delta
                t[j] = h(b, j) ^ h(b ^ delta, j) ^ a
                result[-1].append(h(a, i) ^ (a & 1) * t[i] ^ h(b, j) ^ (b & 1) * (t[j] ^ a))
                i += 1
        return result

    def not_(self, number):
        return [[label ^ self.delta for label in bit] for bit in number]

    def constant(self, value, bits):
        return [[(value >> b & 1) * self.delta] for b in range(bits)]

    def inherit(self, x, y):
        return xor(y, self.and_(y[:1], xor(x, y)))

    def majority(self, a, b, c):
        return xor(c, self.and_(xor(a, c), xor(b, c)))

    def swap(self, s, a, b):
        d = self.and_(s, xor(a, b))
        return xor(a, d), xor(b, d)

    def add(self, a, b):
        c = zeros(1, a)
        for i in range(len(a) - 1):
            c += self.majority([a[i]], [b[i]], [c[i]])
        return xor(xor(a, b), c)

    def total(self, items):
        def carries(a, b, c):
            return zeros(1, a) + self.majority(a[:-1], b[:-1], c[:-1])

        while len(items) >= 3:
            k = len(items) // 3
            thirds = items[:k], items[k : 2 * k], items[2 * k : 3 * k]
            sums = at_once(lambda a, b, c: xor(xor(a, b), c), *thirds)
            items = sums + at_once(carries, *thirds) + items[3 * k :]
        return knockout(items, self.add)

    def greater(self, a, b):
        if len(a[0]) < 128:
            places = [[same, bit] for same, bit in zip(self.not_(xor(a, b)), a, strict=True)]
            return knockout([zeros(2, a), *places], self.inherit)[1:]
        c = zeros(1, a)
        for i in range(len(a)):
            c = self.majority([a[i]], self.not_([b[i]]), c)
        return c

    def order(self, a, b):
        return self.swap(self.greater(a, b), a, b)

    def tournament(self, keys, m):
        bits = (m - 1).bit_length()
        entries = [self.constant(o, bits) + key for o, key in enumerate(part(keys, m))]
        winner = knockout(entries, lambda a, b: self.order(a, b)[0])
        return winner[:bits], winner[bits:]

    def egalitarian(self, inputs, m, n):
        losses = [[wires[b * m : (b + 1) * m] for b in range(30)] for wires in inputs]
        worst = knockout(losses, lambda a, b: self.order(a, b)[1])
        total = self.total([widen(loss, 30 + (n - 1).bit_length()) for loss in losses])
        index, key = self.tournament(total + worst, m)
        return self.not_(self.greater(key[-30:], self.constant(SCALE, 30))), index

    def spread(self, counts, ties):
        flags = [zeros(1, counts[0]), *ties]
        items = [flag + count for flag, count in zip(flags, counts, strict=True)]
        return [item[1:] for item in scan(items, self.inherit)]

    def ranked(self, inputs, m, n):
        rest = iter([[[wires[w] for wires in inputs]] for w in range(m, len(inputs[0]))])
        layers = [(layer, join([next(rest) for _ in layer])) for layer in network(m)]
        ties = list(rest)
        competes = knockout([[[label] for label in wires[:m]] for wires in inputs], self.and_)
        ordered = through([[bit * n] for bit in competes], layers, self.swap)
        up_to = scan([widen(item, m.bit_length()) for item in ordered], self.add)
        below = self.spread([zeros(m.bit_length(), up_to[0]), *up_to[:-1]], ties)
        up_to = self.spread(up_to[::-1], ties[::-1])[::-1]
        wide = [[widen(x, (2 * m - 1).bit_length()) for x in each] for each in (below, up_to)]
        ranks = through(at_once(self.add, *wide), layers[::-1], self.swap)
        by_owner = [join([part(rank, n)[k] for rank in ranks]) for k in range(n)]
        ranks = through(by_owner, [(layer,) for layer in network(n)], self.order)
        merit = [bit for rank in ranks[::-1] for bit in rank] + [[bit[0] for bit in competes]]
        index, key = self.tournament(self.not_(merit), m)
        return self.not_(key[-1:]), index


def garble(rule, seed, digest, mask, verdicts):
    """The list, the output table, and each owner's slice, labels and commitments."""
    m, n, garbler = len(verdicts[0]), len(verdicts), Garbler(seed, digest)
    bits, delta = [input_bits(rule, row) for row in verdicts], garbler.delta
    wires = len(bits[0])
    inputs = [[garbler.drawn(1 + k * wires + w) for w in range(wires)] for k in range(n)]
    agreed, index = getattr(garbler, rule)(inputs, m, n)
    index = xor(garbler.and_(agreed, index), garbler.constant(mask, len(index)))
    output_table = b""
    for number, [label] in enumerate(agreed + index):
        for value in (0, 1):
            output_table += hashed("output", digest, raw(number, 4), raw(label ^ value * delta))

    tables, hashes, shares = b"".join(map(raw, garbler.rows)), b"", []
    for k in range(n):
        piece = tables[len(tables) * k // n : len(tables) * (k + 1) // n]
        pairs, labels, others = [], [], []
        for w, zero in enumerate(inputs[k]):
            number, held = raw(k * wires + w, 4), zero ^ bits[k][w] * delta
            both = {x & 1: hashed("input", digest, number, raw(x)) for x in (zero, zero ^ delta)}
            pairs += both[0], both[1]
            labels.append(raw(held))
            others.append(both[1 - (held & 1)])
        hashes += hashed("share", digest, *pairs, piece)
        shares.append((piece, b"".join(labels), b"".join(others)))
    return hashes, output_table, shares


def vector(rule, mask, verdicts):
    seed, digest = bytes(range(32)), bytes(range(32, 64))
    hashes, output_table, shares = garble(rule, seed, digest, mask, verdicts)
    return {
        "rule": rule,
        "seed": seed.hex(),
        "digest": digest.hex(),
        "mask": mask,
        "verdicts": verdicts,
        "table_bytes": sum(len(share[0]) for share in shares),
        "list": hashes.hex(),
        "output_table": output_table.hex(),
        "sha256_of_slice_labels_commitments": [sha256(b"".join(s)).hexdigest() for s in shares],
    }


def vectors():
    small = [[SCALE, 0, 5], [-1, 7, 7], [3, 2, 1]]
    # Enough comparisons side by side for both forms of `greater`, under both rules.
    large = [[(o * o + 3 * k * o) % 11 - 1 for o in range(43)] for k in range(7)]
    cases = [(0, [[1]]), (2, small), (37, large)]
    return [vector(rule, *case) for rule in ("egalitarian", "ranked") for case in cases]


if __name__ == "__main__":
    VECTORS.write_text("[\n" + ",\n".join(map(json.dumps, vectors())) + "\n]\n")
