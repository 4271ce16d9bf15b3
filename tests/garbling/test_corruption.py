"""Whatever is altered is caught, and gives no output label."""

from dataclasses import replace as with_fields

import pytest
from msgspec.structs import replace

from parley.protocol.choice.rules import pick_winner
from parley.protocol.garbling import RULES, decode, shares
from tests.garbling import scalar
from tests.garbling.runs import DIGEST, SEED, Run

VERDICTS = [[9, 0, 5], [-1, 7, 7], [3, 2, 1]]


@pytest.fixture(params=RULES)
def run(request):
    return Run(request.param, VERDICTS)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


def corruptions(data):
    """Flip both ends of every 16 bytes, which includes each colour, and change the length."""
    for place in {*range(0, len(data), 16), *range(15, len(data), 16), len(data) - 1}:
        yield flipped(data, place)
    yield from (b"", data[:-1], data[:-16], data[:-32], data + bytes(1), data + bytes(32))


@pytest.mark.parametrize("field", ["slice", "labels", "commitments"])
def test_a_corrupt_share_fails_its_own_check(run, field):
    assert all(run.verified())
    for position, share in enumerate(run.shares):
        for data in corruptions(getattr(share, field)):
            assert run.verify(position, replace(share, **{field: data})) is None


def test_a_share_fits_no_other_owner_or_decision(run):
    assert run.verify(1, run.shares[0]) is None
    assert shares.verify_share(run.circuit, 0, b"e" * 32, run.hashes, run.shares[0]) is None
    assert shares.verify_share(run.circuit, 0, DIGEST, run.hashes[:32], run.shares[0]) is None


def test_bytes_cannot_move_between_the_commitments_and_the_slice(run):
    share = run.shares[0]
    assert run.verify(0, replace(share, labels=b"", commitments=b"")) is None
    wires = len(share.labels) // 16
    last = scalar.hashed("input", DIGEST, scalar.raw(wires - 1, 4), share.labels[-16:])
    for pair in (last + share.commitments[-32:], share.commitments[-32:] + last):
        moved = type(share)(pair + share.slice, share.labels[:-16], share.commitments[:-32])
        assert run.verify(0, moved) is None


def test_nothing_is_evaluated_unless_all_owners_hold_one_list(run, monkeypatch):
    rival = shares.garble(run.circuit, 1, b"t" * 32, DIGEST, 0, VERDICTS[1])
    verified = run.verified()
    verified[1] = shares.verify_share(run.circuit, 1, DIGEST, rival.hashes, rival.share)
    monkeypatch.delattr(shares, "Evaluator")
    assert shares.evaluate(verified, run.output_table) is None


def test_evaluating_takes_every_share_in_order(run):
    for verified in (run.verified()[:2], run.verified()[::-1]):
        with pytest.raises(ValueError, match="one share from each owner"):
            shares.evaluate(verified, run.output_table)


@pytest.mark.parametrize("spoil", [lambda data: data[::-1], lambda data: data[:-7], lambda _: b""])
def test_bad_tables_that_every_owner_vouches_for_give_no_label(run, spoil):
    verified = [
        with_fields(each, share=replace(each.share, slice=spoil(each.share.slice)))
        for each in run.verified()
    ]
    assert shares.evaluate(verified, run.output_table) is None


def test_labels_that_miss_the_output_table_are_withheld(run):
    for start in range(0, len(run.output_table), 64):
        table = flipped(flipped(run.output_table, start), start + 32)
        assert shares.evaluate(run.verified(), table) is None


def test_an_altered_output_label_does_not_decode(run):
    labels = run.labels()
    assert run.decode(labels) == (True, pick_winner(run.circuit.rule, VERDICTS))
    for altered in (*corruptions(labels), labels[:16] + labels[32:] + labels[16:32]):
        assert run.decode(altered) is None
    assert decode(run.circuit, b"e" * 32, run.output_table, labels) is None
    assert decode(run.circuit, DIGEST, run.output_table[:-64], labels[:-16]) is None


@pytest.mark.parametrize(
    ("position", "mask", "verdicts"), [(3, 0, [0] * 3), (0, 4, [0] * 3), (0, 0, [0] * 2)]
)
def test_garbling_refuses_what_does_not_fit_the_circuit(run, position, mask, verdicts):
    with pytest.raises(ValueError, match=r"does not fit|expected 3 verdicts"):
        shares.garble(run.circuit, position, SEED, DIGEST, mask, verdicts)
