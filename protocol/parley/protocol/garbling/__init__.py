"""Picks the winner from verdicts that nobody sees. docs/blind-circuit.md fixes every byte.

Every owner garbles the same circuit from a shared seed, and hands in a share of it. An evaluator
that lacks the seed checks the shares and evaluates them. Read in this order:

    circuit     which sizes are allowed
    logic       adders, comparators and sorting, out of XOR and AND
    rules       the circuits of `egalitarian` and `ranked`
    half_gates  garbling and evaluating an AND
    shares      what an owner hands in, and what the evaluator does with it
    outputs     what anyone can read from the output labels

The names below need no NumPy. Import `shares`, which does, only in a blind group.
"""

from parley.protocol.garbling.circuit import MAX_SHARE_BYTES, RULES, VERSION, Circuit, Share
from parley.protocol.garbling.outputs import decode

__all__ = ["MAX_SHARE_BYTES", "RULES", "VERSION", "Circuit", "Share", "decode"]
