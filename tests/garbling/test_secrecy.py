"""A garbling bug usually still gives the right winner, so these tests look at the structure."""

from collections import Counter
from hashlib import sha256

import pytest

from parley.protocol.choice.rules import SCALE
from parley.protocol.garbling import RULES, shares
from parley.protocol.garbling.half_gates import GateHash
from tests.garbling import scalar
from tests.garbling.runs import DIGEST, SEED, Run, blocks

pytestmark = pytest.mark.parametrize("rule", RULES)

VERDICTS = [[SCALE, 0, 5, 5, 9], [-1, 7, 7, 1, 0], [3, 2, 1, 8, 8]]
OTHERS = [[-1] * 5, [0] * 5, [SCALE] * 5]


def received(run):
    """Every 16 bytes that the evaluator gets or publishes."""
    parts = [run.tables, run.hashes, run.output_table, run.labels()]
    return blocks(b"".join(parts + [share.labels + share.commitments for share in run.shares]))


def test_each_tweak_belongs_to_one_half_gate(rule, monkeypatch):
    run, calls, permute = Run(rule, VERDICTS), [], GateHash._permute

    def watched(self, inputs):
        calls.append((inputs.copy(), permute(self, inputs)))
        return calls[-1][1]

    monkeypatch.setattr(GateHash, "_permute", watched)
    shares.garble(run.circuit, 0, SEED, DIGEST, 0, VERDICTS[0])

    # A tweak is what was added between the two uses of AES.
    labels_by_tweak = {}
    for (labels, once), (tweaked, _) in zip(calls[0::2], calls[1::2], strict=True):
        tweaks = blocks((once ^ tweaked).tobytes())
        for tweak, label in zip(tweaks, blocks(labels.tobytes()), strict=True):
            labels_by_tweak.setdefault(tweak, []).append(label)
    assert len(labels_by_tweak) == len(run.tables) // 16
    assert {len(labels) for labels in labels_by_tweak.values()} == {2}
    assert {zero ^ one for zero, one in labels_by_tweak.values()} == {run.delta()}


def test_nothing_received_is_delta_or_differs_by_it(rule):
    for seed in range(8):
        run = Run(rule, VERDICTS, bytes([seed]) * 32, mask=seed)
        seen, delta = {0, *received(run)}, run.delta()
        assert delta & 1
        assert not seen & {block ^ delta for block in seen}


def test_colours_and_commitment_places_are_balanced_across_seeds(rule):
    verdicts, seeds, ones = [[SCALE, 0, -1], [4, 4, 9]], 96, Counter()
    for number in range(seeds):
        run = Run(rule, verdicts, sha256(bytes([number])).digest())
        share = run.shares[0]
        for place, label in enumerate(blocks(share.labels + run.labels())):
            ones[place] += label & 1
        # The list commits to each held label in the place of its colour, and so not of its value.
        pairs = []
        for wire, label in enumerate(blocks(share.labels)):
            own = scalar.hashed("input", DIGEST, scalar.raw(wire, 4), scalar.raw(label))
            other = share.commitments[32 * wire : 32 * wire + 32]
            pairs += [other, own] if label & 1 else [own, other]
        assert scalar.hashed("share", DIGEST, *pairs, share.slice) == run.hashes[:32]
    assert all(seeds / 4 < count < seeds * 3 / 4 for count in ones.values()), ones


def test_the_masked_index_takes_every_value_once_over_the_masks(rule):
    runs = [Run(rule, VERDICTS, mask=mask) for mask in range(8)]
    assert sorted(run.decode(run.labels()) for run in runs) == [(True, i) for i in range(8)]
    assert len({(run.hashes, run.labels()) for run in runs}) == 1


def test_verdicts_change_no_table_and_no_size(rule):
    def shape(run):
        sizes = [(len(s.slice), len(s.labels), len(s.commitments)) for s in run.shares]
        return run.tables, run.hashes, run.output_table, sizes, len(run.labels())

    assert shape(Run(rule, VERDICTS)) == shape(Run(rule, OTHERS))


@pytest.mark.parametrize("change", [{"digest": b"e" * 32}, {"seed": b"t" * 32}])
def test_a_new_digest_or_seed_changes_every_label(rule, change):
    assert not set(received(Run(rule, VERDICTS))) & set(received(Run(rule, VERDICTS, **change)))


def test_no_two_input_wires_share_a_label(rule):
    labels = blocks(b"".join(share.labels for share in Run(rule, [[1] * 5] * 3).shares))
    assert len(set(labels)) == len(labels)


def test_printing_shows_no_label(rule):
    run = Run(rule, VERDICTS)
    assert "labels" not in repr([run.garblings, run.shares, run.verified()])
