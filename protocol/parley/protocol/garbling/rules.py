"""The circuits that give `pick_winner`'s winner, and the input bits that an owner feeds them.

Every pattern of input bits means some legal ballot, so an owner gains nothing by making one up.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from parley.protocol.choice.rules import SCALE
from parley.protocol.garbling import logic
from parley.protocol.garbling.circuit import Circuit
from parley.protocol.garbling.logic import Gates, Wires

LOSS_BITS = SCALE.bit_length()


def encode(circuit: Circuit, verdicts: Sequence[int]) -> Wires:
    """One owner's input bits. Their number depends only on the circuit."""
    if len(verdicts) != circuit.options:
        raise ValueError(f"expected {circuit.options:,} verdicts, got {len(verdicts):,}")
    scores = np.array(verdicts, np.int64)
    scores[(scores < 0) | (scores > SCALE)] = -1
    if circuit.rule == "egalitarian":
        return logic.bits_of(SCALE - scores, LOSS_BITS).ravel()
    accepts, swaps = scores >= 0, []
    for low, high in logic.network(circuit.options):
        a, b = scores[low], scores[high]
        swaps.append(a > b)
        scores[low], scores[high] = np.minimum(a, b), np.maximum(a, b)
    ties = scores[:-1] == scores[1:]
    return np.concatenate([accepts, *swaps, ties]).astype(np.uint64)


def decide(gates: Gates, circuit: Circuit, inputs: Wires) -> Wires:
    """From every owner's input wires, [owner, wire], to `agreed` and the winner's index bits."""
    rule = _egalitarian if circuit.rule == "egalitarian" else _ranked
    agreed, index = rule(gates, circuit, np.ascontiguousarray(inputs.swapaxes(0, 1)))
    return np.concatenate([agreed[None], gates.and_(agreed, index)])  # a deadlock's index is 0


def _egalitarian(gates: Gates, circuit: Circuit, inputs: Wires) -> tuple[Wires, Wires]:
    """A loss is SCALE less the score, and one past SCALE is a red line.

    An option with a red line has a greater worst loss than any without, so only the winner's needs
    to be checked against SCALE.
    """
    losses = inputs.reshape(LOSS_BITS, circuit.options, circuit.owners, -1).swapaxes(1, 2).copy()
    worst = logic.greatest(gates, losses)
    total = logic.total(gates, logic.widen(losses, LOSS_BITS + (circuit.owners - 1).bit_length()))
    index, key = _tournament(gates, circuit, np.concatenate([total, worst]))
    red_line = logic.greater(gates, key[-LOSS_BITS:], logic.constants(gates, SCALE, LOSS_BITS))
    return red_line ^ gates.one, index


def _ranked(gates: Gates, circuit: Circuit, inputs: Wires) -> tuple[Wires, Wires]:
    options, layers = circuit.options, logic.network(circuit.options)

    # 1. Each owner's accept bits, the swaps that sort its scores, and the ties between neighbours.
    accepts, *wanted, ties = np.split(inputs, np.cumsum([options, *(len(a) for a, _ in layers)]))
    swaps = list(zip(layers, wanted, strict=True))

    # 2. Which options compete, in each owner's order: [bit, place, owner].
    competes = logic.knockout(accepts, gates.and_)
    ordered = logic.permute(gates, competes[None, :, None].repeat(circuit.owners, axis=2), swaps)

    # 3. Tied places share the count below the first of them, and the count up to the last. The sum
    # is `mid_ranks` + 1, which goes back into the options' order.
    up_to = logic.scan(logic.widen(ordered, options.bit_length()), partial(logic.add, gates))
    below = _spread(gates, _after_zero(up_to[:, :-1]), ties)
    up_to = _spread(gates, up_to[:, ::-1], ties[::-1])[:, ::-1]
    width = (2 * options - 1).bit_length()
    ranks = logic.add(gates, logic.widen(below, width), logic.widen(up_to, width))
    ranks = logic.permute(gates, ranks, swaps[::-1])

    # 4. From its top bit down, an option's merit is: competes, worst rank, second worst, ...
    worst_last = logic.sort(gates, ranks.swapaxes(1, 2))[:, ::-1]
    merit = np.concatenate([*worst_last.swapaxes(0, 1), competes[None]])
    index, key = _tournament(gates, circuit, merit ^ gates.one)
    return key[-1] ^ gates.one, index


def _tournament(gates: Gates, circuit: Circuit, keys: Wires) -> tuple[Wires, Wires]:
    """The least key's index, and that key. The index joins as the low bits, to break ties."""
    indices = logic.constants(gates, np.arange(circuit.options), circuit.index_bits)
    winner = logic.least(gates, np.concatenate([indices, keys]))
    return winner[: circuit.index_bits], winner[circuit.index_bits :]


def _spread(gates: Gates, counts: Wires, ties: Wires) -> Wires:
    """Give each place the count of the first place that it is tied with."""
    flagged = np.concatenate([_after_zero(ties[None]), counts])
    return logic.scan(flagged, partial(logic.inherit, gates))[1:]


def _after_zero(items: Wires) -> Wires:
    """The list with a 0 in front."""
    return np.pad(items, [(0, 0), (1, 0), (0, 0), (0, 0)])
