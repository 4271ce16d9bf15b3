"""The circuits give `pick_winner`'s winner, whatever bits go in."""

import random
from itertools import product

import pytest

from parley.protocol.choice.rules import SCALE, pick_winner
from parley.protocol.garbling import RULES, Circuit, logic, rules
from tests.garbling.runs import Run, circuit_for, in_plain


@pytest.fixture(params=RULES)
def rule(request):
    return request.param


def expected(rule, verdicts, mask=0):
    winner = pick_winner(rule, verdicts)
    return winner is not None, (winner or 0) ^ mask


def table(rng, options, owners):
    """Few different scores, so that ties are common, and sometimes a deadlock."""
    scores = [rng.choice([0, 1, 2, SCALE - 1, SCALE, rng.randint(0, SCALE)]) for _ in range(4)]
    red = rng.choice([0, 0.3, 1.5]) / owners
    return [
        [-1 if rng.random() < red else rng.choice(scores) for _ in range(options)]
        for _ in range(owners)
    ]


def meaning(circuit, bits):
    """The legal ballot that any input bits stand for."""
    options = circuit.options
    if circuit.rule == "egalitarian":
        losses = [sum(bits[b * options + o] << b for b in range(30)) for o in range(options)]
        return [max(SCALE - loss, -1) for loss in losses]
    rest, order = iter(bits[options:]), list(range(options))
    for layer in logic.network(options):
        for low, high in zip(*layer, strict=True):
            if next(rest):
                order[low], order[high] = order[high], order[low]
    scores, score = {}, 0
    for option, tied in zip(order, [1, *rest], strict=True):
        scores[option] = score = score + 1 - tied
    return [scores[option] if bits[option] else -1 for option in range(options)]


def test_plain_bits_give_the_rules_winner(rule):
    rng = random.Random(1)
    sizes = [*product(range(1, 19), range(1, 10)), (130, 2), (64, 4), (300, 3), (5, 70)] * 2
    for size in sizes:
        verdicts, circuit = table(rng, *size), Circuit(rule, *size)
        bits = [rules.encode(circuit, row) for row in verdicts]
        assert in_plain(circuit, bits) == expected(rule, verdicts), verdicts


def test_garbled_bits_give_the_rules_winner_under_the_mask(rule):
    rng = random.Random(2)
    for size in [*product([1, 2, 3, 4, 7, 8, 9], range(1, 5)), (20, 5), (130, 2)]:
        verdicts, mask = table(rng, *size), rng.getrandbits((size[0] - 1).bit_length())
        run = Run(rule, verdicts, rng.randbytes(32), rng.randbytes(32), mask)
        assert run.decode(run.labels()) == expected(rule, verdicts, mask), verdicts


def test_every_pattern_of_bits_is_a_legal_ballot(rule):
    rng = random.Random(3)
    for _ in range(200):
        circuit = Circuit(rule, rng.randint(1, 12), rng.randint(1, 4))
        wires, ones = len(rules.encode(circuit, [0] * circuit.options)), rng.random()
        bits = [[int(rng.random() < ones) for _ in range(wires)] for _ in range(circuit.owners)]
        verdicts = [meaning(circuit, row) for row in bits]
        assert in_plain(circuit, bits) == expected(rule, verdicts), bits


@pytest.mark.parametrize("score", [0, SCALE, SCALE + 1, 2**30 - 1, 2**30 + 5, -1])
def test_a_score_past_the_scale_is_a_red_line(rule, score):
    run = Run(rule, [[-1, score], [SCALE, SCALE]])
    assert run.decode(run.labels()) == ((True, 1) if 0 <= score <= SCALE else (False, 0))


@pytest.mark.parametrize("loss", [SCALE, SCALE + 1, 2**30 - 1])
def test_a_made_up_loss_past_the_scale_is_a_red_line(loss):
    bits = logic.bits_of([2**30 - 1, loss], 30).ravel()
    outcome = in_plain(Circuit("egalitarian", 2, 1), [bits])
    assert outcome == ((True, 1) if loss == SCALE else (False, 0))


def test_the_greatest_sum_does_not_overflow(rule):
    for owners in (2, 3, 4, 5, 8, 9, 200):
        verdicts = [[0, 0]] + [[0, SCALE]] * (owners - 1)
        circuit = circuit_for(rule, verdicts)
        assert in_plain(circuit, [rules.encode(circuit, row) for row in verdicts]) == (True, 1)


def test_a_deadlocks_index_is_the_mask_alone(rule):
    # Option 2 would win if the red lines did not count.
    run = Run(rule, [[-1, -1, SCALE], [-1, -1, SCALE], [0, 0, -1]], mask=1)
    assert run.decode(run.labels()) == (False, 1)
