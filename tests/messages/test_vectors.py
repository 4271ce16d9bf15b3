"""The committed vectors are what the code makes, and the code judges them as they say."""

import json

import pytest
from click.testing import CliRunner

from parley.cli.verify import command as verify
from parley.files.membership import Membership
from parley.protocol.decision.trust import REFUTATIONS
from parley.protocol.errors import CheckFailed
from tests.decision.scenes import OBSERVER, judge
from tests.messages import vectors
from tests.messages.vectors import FOLDER, identity, read_messages

VALID = vectors.load("valid.json")["decisions"]
INVALID = vectors.load("invalid.json")["decisions"]


@pytest.mark.parametrize("make", [vectors.valid, vectors.invalid])
def test_the_vectors_are_up_to_date(make):
    is_current = make() == vectors.load(f"{make.__name__}.json")
    assert is_current, "the wire format has changed; see Versions in docs/protocol.md"


@pytest.mark.parametrize("decision", VALID, ids=lambda decision: decision["status"])
def test_an_honest_decision_is_confirmed(decision):
    sent, status = list(read_messages(decision)), decision["status"]
    for name in ("proposer", "coordinator", "auditor", *decision["verdicts"]):
        finding = judge(identity(name), decision["id"], sent)
        assert (finding.status, finding.winner) == (status, decision["winner"])
        assert finding.transcript_sha256 == decision["transcript_sha256"]
        assert finding.confirmed
    assert judge(identity(OBSERVER), decision["id"], sent) is True


@pytest.mark.parametrize("decision", INVALID, ids=lambda decision: decision["name"])
def test_a_misdeed_is_caught(decision):
    for name in decision["caught_by"]:
        with pytest.raises(CheckFailed) as caught:
            judge(identity(name), decision["id"], list(read_messages(decision)))
        assert (caught.value.code, caught.value.culprit) == (decision["code"], decision["culprit"])


def test_the_page_lists_every_code():
    page = (FOLDER.parent / "protocol.md").read_text()
    codes = {*REFUTATIONS, *(decision["code"] for decision in INVALID)}
    assert [code for code in codes if f"`{code}`" not in page] == []


# Users keep these three files for years. Never rewrite them to make a test pass.


def test_a_stored_key_and_group_file_still_open(tmp_path):
    key = tmp_path / "ana.key"
    key.touch(0o600)
    key.write_bytes((FOLDER / "key.json").read_bytes())
    assert Membership(FOLDER / "group.toml", key).identity().name == "Ana"


def test_a_stored_receipt_still_verifies():
    kept = "4bdfd246b041b78bc3dc8a46cf271e07181af140c5cfb4a67c503596cbdfcf06"
    arguments = [FOLDER / "receipt.json", "--group", FOLDER / "group.toml", "--sha256", kept]
    ran = CliRunner().invoke(verify, [*map(str, arguments), "--json"])
    result = json.loads(ran.stdout)
    assert (ran.exit_code, result["decision"]) == (0, {"venue": "garden", "cost": 600})
    assert {check["state"] for check in result["checks"]} == {"passed"}
