import json
import random
from hashlib import sha256

import pytest
from msgspec.structs import astuple

from parley.protocol.garbling import RULES
from tests.garbling import scalar
from tests.garbling.runs import DIGEST, SEED, Run

VECTORS = json.loads(scalar.VECTORS.read_text())


def test_the_scalar_garbler_writes_the_stored_vectors():
    assert scalar.vectors() == VECTORS


@pytest.mark.parametrize("vector", VECTORS, ids=lambda v: f"{v['rule']}-{v['mask']}")
def test_every_owner_garbles_the_stored_bytes(vector):
    seed, digest = bytes.fromhex(vector["seed"]), bytes.fromhex(vector["digest"])
    run = Run(vector["rule"], vector["verdicts"], seed, digest, vector["mask"])
    assert len(run.tables) == vector["table_bytes"]
    assert {each.hashes.hex() for each in run.garblings} == {vector["list"]}
    assert {each.output_table.hex() for each in run.garblings} == {vector["output_table"]}
    found = [sha256(b"".join(astuple(share))).hexdigest() for share in run.shares]
    assert found == vector["sha256_of_slice_labels_commitments"]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("size", [(1, 4), (2, 1), (4, 2), (8, 6), (9, 9), (127, 2), (128, 2)])
def test_both_garblers_agree_at_other_sizes(rule, size):
    rng, (options, owners) = random.Random(1), size
    verdicts = [[rng.randint(-1, 5) for _ in range(options)] for _ in range(owners)]
    run = Run(rule, verdicts, mask=options - 1)
    found = run.hashes, run.output_table, [astuple(share) for share in run.shares]
    assert found == scalar.garble(rule, SEED, DIGEST, options - 1, verdicts)
