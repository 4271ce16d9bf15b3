"""The local transcript: its bytes, its checks, and its exchange with parley-consensus."""

import hashlib
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from parley.files import load_spec
from parley.protocol import (
    Agent,
    InputError,
    PreferenceSheet,
    decide_spec,
    parse_sheet,
    parse_spec,
    run_consensus,
)
from parley.protocol.choice.rules import RULES
from parley.protocol.local.record import (
    local_record,
    record_chunks,
    verify_record,
    verify_transcript,
)
from tests.choice.specs import VENUE_SHA256, random_spec

ROOT = Path(__file__).parents[2]
VENUE = load_spec(ROOT / "examples/venue.json")
BOB = VENUE.sheets[1]

PEER = """
import json, sys
from parley.mcp import tool_decide, tool_verify_receipt
jobs = json.load(sys.stdin)
json.dump([[tool_decide(job), tool_verify_receipt(job)] for job in jobs], sys.stdout)
"""


def by_definition(transcript):
    text = json.dumps(transcript, sort_keys=True, ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def through_javascript(document):
    def number(literal):
        return int(float(literal)) if float(literal).is_integer() else float(literal)

    return json.loads(json.dumps(document), parse_float=number)


def states(*arguments):
    return {check.name: check.state for check in verify_record(*arguments)}


@pytest.fixture
def record():
    return local_record(decide_spec(VENUE))


@pytest.mark.parametrize("rule", RULES)
def test_our_records_have_the_defined_hash_and_verify(rule):
    for seed in range(60):
        spec = parse_spec(random_spec(seed))
        result = decide_spec(spec, rule)
        record = local_record(result)
        assert json.loads(b"".join(record_chunks(result))) == record
        assert record["transcript_sha256"] == by_definition(record["transcript"])
        assert record["transcript"]["result"].get("rule") == (rule if rule != RULES[0] else None)
        for copy in (record, through_javascript(record)):
            found = states(copy, result.transcript.hash(), spec.sheets[0])
            assert found.pop("signatures") == "skipped"
            assert set(found.values()) == {"passed"}


@pytest.mark.parametrize("exponent", [0, -1, -3, -4, -5, -6, -7, -17, -320])
def test_scores_of_every_size_are_hashed_as_python_writes_them(exponent):
    rng, least = random.Random(exponent), 10.0**exponent
    scores = [least, *(min(1.0, least * rng.uniform(1, 10)) for _ in range(200))]
    agent = Agent("Ana", PreferenceSheet("Ana", utility=lambda o: scores[o["i"]]))
    transcript = run_consensus([agent], {"grid": {"i": list(range(201))}}).transcript
    assert transcript.hash() == by_definition(transcript.to_dict())


def test_a_transcript_of_several_chunks_has_the_defined_hash():
    spec = random_spec(1) | {"options": None, "grid": {"price": list(range(250))}}
    spec["parties"] = [spec["parties"][0] | {"owner": str(index)} for index in range(90)]
    transcript = decide_spec(parse_spec(spec)).transcript
    assert len(list(transcript.chunks())) > 3
    assert transcript.hash() == by_definition(transcript.to_dict())


@pytest.mark.parametrize("version", ["0.2.0", "0.2.1"])
def test_receipts_verify_in_both_directions_with_the_peer(version):
    if not (peer := ROOT / ".peers" / version).is_dir():
        pytest.skip("parley-consensus is not installed; `make test` installs it")
    specs = [random_spec(seed) for seed in range(200)]
    ours = [local_record(decide_spec(parse_spec(spec))) for spec in specs]
    jobs = [
        {"spec": spec, "transcript": record["transcript"], "sha256": record["transcript_sha256"]}
        for spec, record in zip(specs, ours, strict=True)
    ]
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", PEER],
        input=json.dumps(jobs).encode(),
        env=os.environ | {"PYTHONPATH": str(peer)},
    )
    noisy_ties = 0
    for spec, record, (theirs, verified) in zip(specs, ours, json.loads(output), strict=True):
        assert verified["match"]
        owners = [party["owner"] for party in spec["parties"]]
        for copy in (theirs, through_javascript(theirs)):
            found = verify_transcript(copy["transcript"], copy["transcript_sha256"], owners)
            assert found.match and found.max_min_verified
            assert "failed" not in states(copy, None, parse_sheet(spec["parties"][0])).values()
        if theirs["decision"] == record["decision"]:
            assert verified["max_min_verified"]
            assert version != "0.2.0" or theirs["transcript"] == record["transcript"]
        else:  # The peer lets float noise break a tie, and knows only its own winner.
            noisy_ties += 1
            floors = [
                min(v["score"] for v in record["transcript"]["entries"][decision["id"]]["verdicts"])
                for decision in (theirs["decision"], record["decision"])
            ]
            assert floors[0] == pytest.approx(floors[1], abs=2e-9)
    assert noisy_ties < len(specs) / 10


def test_a_tie_may_go_to_the_exact_winner_or_the_raw_floats_and_to_no_other():
    rows = [(0.2, 0.1), (1 - 0.9, 0.9), (0.1, 0.1)]
    agents = [Agent(name, PreferenceSheet(name, utility=lambda o, n=name: o[n])) for name in "ab"]
    options = [{"a": a, "b": b} for a, b in rows]
    result = run_consensus(agents, options)
    transcript, accepted = result.transcript.to_dict(), []
    for option in options:
        transcript["result"]["decision"] = option
        accepted.append(verify_transcript(transcript, "").max_min_verified)
    assert (result.winner, accepted) == (1, [True, True, False])


def verdict(transcript, option=0, owner=1):
    return transcript["entries"][option]["verdicts"][owner]


@pytest.mark.parametrize(
    "edit",
    [
        lambda t: t["result"].update(decision=t["entries"][0]["option"]),
        lambda t: t["result"].update(decision=t["entries"][2]["option"]),
        lambda t: t["result"].update(status="deadlock", decision=None),
        lambda t: t["result"].update(status="timeout"),
        lambda t: t.update(result=None),
        lambda t: t["entries"].pop(1),
        lambda t: t["entries"].clear(),
        lambda t: t["entries"][0]["verdicts"].pop(1),
        lambda t: t["entries"][2]["verdicts"].append(verdict(t, 2)),
        lambda t: verdict(t, 2).update(owner="Ana"),
        lambda t: verdict(t).update(acceptable=True),
        lambda t: verdict(t, 1).update(score=1.5),
        lambda t: verdict(t, 1).update(score=float("nan")),
    ],
)
def test_an_edited_transcript_fails_both_checks(record, edit):
    edit(record["transcript"])
    found = verify_transcript(record["transcript"], VENUE_SHA256)
    assert (found.match, found.max_min_verified) == (False, False)
    found = states(record, VENUE_SHA256, BOB)
    assert found["hash"] == found["record"] == found.get("rule", found.get("verdicts")) == "failed"


@pytest.mark.parametrize(
    "edit",
    [
        lambda t: verdict(t).update(acceptable="false"),
        lambda t: verdict(t).update(acceptable=1),
        lambda t: verdict(t).update(score="0.1"),
        lambda t: verdict(t).update(score=True),
        lambda t: verdict(t).update(score=10**400),
        lambda t: verdict(t).update(owner="\ud800"),
        lambda t: verdict(t).update({"\ud800": 1}),
        lambda t: verdict(t).update({"\x1b[2J": 1}),
        lambda t: verdict(t).pop("sig"),
        lambda t: t["result"].update(rule="vote"),
        lambda t: t["result"].update(rule="\ud800"),
        lambda t: t.update(entries={}),
        lambda t: t.pop("result"),
    ],
)
def test_a_malformed_transcript_is_an_error_and_not_a_mismatch(record, edit):
    edit(record["transcript"])
    with pytest.raises(InputError, match="not a local transcript") as caught:
        verify_transcript(record["transcript"], VENUE_SHA256)
    assert str(caught.value).isprintable()


def test_a_dropped_owner_is_caught_by_the_expected_owners_or_its_own_sheet(record):
    transcript = record["transcript"]
    for entry in transcript["entries"]:
        del entry["verdicts"][1]
    transcript["result"]["decision"] = transcript["entries"][0]["option"]
    assert verify_transcript(transcript, "").max_min_verified
    assert not verify_transcript(transcript, "", ["Ana", "Bob", "Cara"]).max_min_verified
    found = states(transcript, None, BOB)
    assert found["own verdicts"] == found["red lines"] == "failed"


def test_an_owner_catches_a_score_that_its_sheet_did_not_give(record):
    verdict(record["transcript"], 2)["score"] = 0.6
    assert states(record["transcript"], None, BOB)["own verdicts"] == "failed"


def test_checks_that_cannot_be_made_are_skipped(record):
    assert verify_transcript(record["transcript"], VENUE_SHA256.upper()).match
    found = states(record)
    assert found["hash"] == found["red lines"] == "skipped"


def test_the_readable_decision_must_be_the_transcripts(record):
    record["decision"]["cost"] = 1
    assert states(record, VENUE_SHA256)["record"] == "failed"


def test_a_later_format_is_refused(record):
    with pytest.raises(InputError, match="unknown format"):
        verify_record(record | {"format": "parley-local-record/2"})
