import subprocess
import sys

import pytest

from parley.protocol.errors import InputError, LimitError
from parley.protocol.garbling import MAX_SHARE_BYTES, RULES, Circuit
from parley.protocol.garbling.circuit import MAX_GATES, MAX_OPTIONS, MAX_VERDICTS
from parley.protocol.garbling.sizes import count_gates, share_bytes
from tests.garbling.runs import Run


def size(circuit):
    """The gates, the steps, and the bytes of the largest share."""
    count = count_gates(circuit)
    return count.gates, count.steps, share_bytes(circuit)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("owners", [1, 2, 3, 10, 19, 20, 21, 33, 38, 65, 77, 129, 200])
def test_the_limits_bound_gates_and_bytes(rule, owners):
    gates, _, share = size(Circuit(rule, min(MAX_OPTIONS[rule], MAX_VERDICTS // owners), owners))
    assert gates <= MAX_GATES
    assert share <= MAX_SHARE_BYTES


@pytest.mark.parametrize("rule", RULES)
def test_a_share_has_the_counted_size_and_a_small_circuit_few_steps(rule):
    run = Run(rule, [[0] * 20] * 5)
    gates, steps, share = size(run.circuit)
    assert len(run.tables) == 32 * gates
    assert max(len(s.slice + s.labels + s.commitments) for s in run.shares) == share
    assert steps < 150


@pytest.mark.parametrize(
    "past", [("egalitarian", 1001, 2), ("ranked", 501, 2), ("egalitarian", 137, 73)]
)
def test_a_larger_decision_is_pointed_to_a_sealed_group(past):
    with pytest.raises(LimitError, match=r"past a blind group's limit.*sealed group"):
        Circuit(*past)


@pytest.mark.parametrize("rule", ["relative", "nash"])
def test_other_rules_are_refused(rule):
    with pytest.raises(InputError, match=f"{rule} needs a sealed group"):
        Circuit(rule, 3, 3)


def test_limits_and_decoding_import_no_numpy():
    code = "import sys, parley.protocol.garbling; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
