"""The blind vectors are what the code makes, and what the protocol page says."""

import json
import struct

import pytest
from msgspec.msgpack import decode

from parley.protocol.choice.rules import pick_winner
from tests.blind import vectors
from tests.decision.scenes import OPTIONS, judge
from tests.garbling import scalar
from tests.messages.test_independent_reading import (
    Decision,
    Failed,
    decrypt,
    sha256,
    signer,
    unseal,
)
from tests.messages.vectors import read_messages

STORED = json.loads(vectors.PATH.read_bytes())
each_decision = pytest.mark.parametrize("vector", STORED["decisions"], ids=lambda v: v["status"])


def test_the_vectors_are_up_to_date():
    is_current = vectors.blind() == STORED
    assert is_current, "the wire format has changed; see Versions in docs/protocol.md"


@each_decision
def test_every_member_confirms_it_and_only_participants_read_the_winner(vector):
    for name in ("proposer", *vector["verdicts"], "coordinator", "auditor"):
        finding = judge(vectors.identity(name), vector["id"], list(read_messages(vector)))
        winner = None if name in ("coordinator", "auditor") else vector["winner"]
        assert (finding.status, finding.winner) == (vector["status"], winner)
        assert finding.confirmed and finding.transcript_sha256 == vector["transcript_sha256"]


@each_decision
def test_a_reading_from_the_page_alone_agrees(vector):
    """With the second client and the scalar garbler, neither of which imports Parley."""
    stored, verdicts = Decision(vector), vector["verdicts"]
    signed = unseal("Ana", stored.payload("proposal"))
    digest = sha256("digest", signed["key"], signed["signature"], signed["body"])
    body, hidden = decode(signed["body"]), decrypt("Ana", signed["content"])
    content = decode(hidden)
    assert (signer("proposal", signed), digest.hex()) == ("proposer", vector["digest"])
    assert (body["title"], body["terms"]["circuit"]) == ("", "half-gates/1")
    assert body["choices"] == {"count": 3, "content": sha256("content", hidden)}
    assert content["choices"] == {"options": OPTIONS}
    with pytest.raises(Failed, match="not_a_recipient"):
        decrypt("coordinator", signed["content"])
    mask = int.from_bytes(sha256("mask", digest, content["salt"]), "little") % 4

    drawn = unseal("Ana", stored.payload("seed", "Bob"))
    assert (signer("seed", drawn), decode(drawn["body"])["proposal"]) == ("Bob", digest)
    seed, rows = decode(drawn["body"])["seed"], list(verdicts.values())
    hashes, table, shares = scalar.garble("ranked", seed, digest, mask, rows)

    receipt = decode(unseal("Ana", stored.payload("receipt")["receipt"])["body"])
    for owner, share, counted in zip(verdicts, shares, receipt["ballots"], strict=True):
        sealed = stored.payload("ballot", owner)
        sent, own = unseal("auditor", sealed), unseal(owner, sealed["own"])
        assert sent["ballot"] == own["ballot"] == counted and signer("ballot", counted) == owner
        ballot, parcel, opening = decode(counted["body"]), decode(sent["parcel"]), own["verdicts"]
        assert opening["verdicts"] == struct.pack("<3i", *verdicts[owner])
        assert ballot["commitment"] == sha256("verdicts", digest, *opening.values())
        garbled = {
            "hashes": sha256("list", digest, hashes),
            "output_table": table,
            "parcel": sha256("parcel", digest, sent["parcel"]),
        }
        is_honest = (vector["status"], owner) != ("declined", "Cara")
        assert (ballot["garbled"] == garbled) == is_honest
        assert ((parcel["hashes"], *parcel["share"].values()) == (hashes, *share)) == is_honest

    outcome = receipt["outcome"]
    assert (outcome["status"], outcome["winner"], outcome["missing"]) == (
        vector["status"],
        None,
        [],
    )
    if vector["status"] == "declined":
        assert "labels" not in receipt
        return
    bits = []
    for output in range(3):
        label, pair = receipt["labels"][16 * output :][:16], table[64 * output :][:64]
        found = sha256("blind/output", digest, struct.pack("<I", output), label)
        bits.append([pair[:32], pair[32:]].index(found))
    assert vector["winner"] == pick_winner("ranked", rows)
    assert bits[0] == (vector["status"] == "agreed")
    assert (bits[1] + 2 * bits[2]) ^ mask == (vector["winner"] or 0)
