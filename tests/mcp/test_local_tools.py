"""The three local tools, through the official client."""

import copy
import json
import random
import sys

import jsonschema
import pytest
from mcp import Client, MCPError

from parley.mcp import local_tools
from parley.mcp.server import build_server
from tests.mcp.hosts import ROOT, VENUE, VENUE_SHA256, answer, call, launch, pipe_through, refusal

GARDEN, ROOFTOP = VENUE["options"][1], VENUE["options"][0]
BOB = VENUE["parties"][1]


def connect():
    return Client(build_server(local_tools.local_tools()))


def sized(options, parties):
    return {
        "options": [{"n": n} for n in range(options)],
        "parties": [{"owner": f"p{n}"} for n in range(parties)],
    }


def listing(count):
    return {"owner": "A", "hard": [{"attr": "n", "op": "in", "value": list(range(count))}]}


@pytest.mark.parametrize("version", ["2024-11-05", "2025-06-18", "2025-11-25", "2026-07-28"])
async def test_every_tool_works_on_stdio_in_each_version(version, monkeypatch):
    stateless = version == "2026-07-28"
    if not stateless:  # the client has no setting for the version that it offers
        monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", version)
    async with Client(launch(), mode="auto" if stateless else "legacy") as client:
        assert client.protocol_version == version
        assert client.server_info.name == "parley"
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == [
            "parley_decide",
            "parley_verify_receipt",
            "parley_check_party",
        ]

        decided = await answer(client, "parley_decide", spec=VENUE)
        transcript = decided.pop("transcript")
        assert decided == {
            "status": "agreed",
            "decision": GARDEN,
            "transcript_sha256": VENUE_SHA256,
        }
        assert await answer(
            client, "parley_verify_receipt", transcript=transcript, sha256=VENUE_SHA256
        ) == {
            "match": True,
            "max_min_verified": True,
            "expected_sha256": VENUE_SHA256,
            "recomputed_sha256": VENUE_SHA256,
        }
        for decision, holds in [(GARDEN, True), (ROOFTOP, False), (None, True)]:
            checked = await answer(client, "parley_check_party", party=BOB, decision=decision)
            assert checked == {"owner": "Bob", "holds": holds}
        assert "missing argument: spec" in await refusal(client, "parley_decide")


async def test_the_listing_is_honest_and_its_schemas_hold_the_limits():
    async with connect() as client:
        tools = (await client.list_tools()).tools
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        for caveat in ("sees every sheet", "unsigned", "another party kept it"):
            assert caveat in tool.description
    schema = jsonschema.Draft202012Validator(tools[0].input_schema)
    for spec in (VENUE, sized(500, 1), sized(1, 50), VENUE | {"parties": [listing(1000)]}):
        assert schema.is_valid({"spec": spec})
    for spec in (sized(501, 1), sized(1, 51), VENUE | {"parties": [listing(1001)]}):
        assert not schema.is_valid({"spec": spec})
    assert "250,000" not in json.dumps(tools[0].input_schema)


async def test_a_deadlock_comes_with_the_warning_that_explains_it():
    typo = {"owner": "Bob", "hard": [{"attr": "cots", "op": "<=", "value": 700}]}
    async with connect() as client:
        decided = await answer(client, "parley_decide", spec=VENUE | {"parties": [typo]})
    assert (decided["status"], decided["decision"]) == ("deadlock", None)
    assert "did you mean 'cost'" in decided["warnings"][0]


@pytest.mark.parametrize(
    ("rule", "winner"), [("egalitarian", 3), ("relative", 2), ("ranked", 2), ("nash", 2)]
)
async def test_each_rule_decides_a_grid_and_verifies(rule, winner):
    def party(owner, *scores):
        table = dict(zip("123", scores, strict=True))
        return {"owner": owner, "utility": [{"attr": "n", "scores": table}]}

    spec = {
        "grid": {"n": [1, 2, 3]},
        "parties": [party("A", 1, 0.8, 0.1), party("B", 0, 0.01, 0.02)],
    }
    async with connect() as client:
        decided = await answer(client, "parley_decide", spec=spec, rule=rule)
        verified = await answer(
            client,
            "parley_verify_receipt",
            transcript=decided["transcript"],
            sha256=decided["transcript_sha256"].upper(),
        )
    assert decided["decision"] == {"n": winner}
    assert verified["match"]
    assert verified["max_min_verified"]


async def test_tampering_is_a_result_and_a_malformed_transcript_is_an_error():
    async with connect() as client:

        async def verify(transcript, **more):
            found = await answer(
                client, "parley_verify_receipt", transcript=transcript, sha256=VENUE_SHA256, **more
            )
            return found["match"], found["max_min_verified"]

        honest = (await answer(client, "parley_decide", spec=VENUE))["transcript"]
        swapped = honest | {"result": {"status": "agreed", "decision": ROOFTOP}}
        assert await verify(swapped) == (False, False)
        assert await verify(honest, expected_owners=["Cara", "Ana", "Bob"]) == (True, True)
        assert await verify(honest, expected_owners=["Ana", "Bob", "Cara", "Dan"]) == (True, False)

        mistyped = copy.deepcopy(honest)
        mistyped["entries"][0]["verdicts"][1]["acceptable"] = "false"
        for transcript in (mistyped, {}, {"entries": 1, "result": None}, "text", None):
            assert "not a local transcript" in await refusal(
                client, "parley_verify_receipt", transcript=transcript, sha256=VENUE_SHA256
            )


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("decide", {"spec": "venue.json"}, "a spec is an object"),
        ("decide", {"spec": VENUE, "rule": "majority"}, "unknown rule 'majority'"),
        ("decide", {"spec": VENUE, "rules": "nash"}, "did you mean 'rule'"),
        ("decide", {"spec": VENUE | {"parties": [{"owner": "A", "hrad": []}]}}, "'hrad'"),
        ("decide", {"spec": {"grid": {"a": 1}, "parties": [BOB]}}, "needs a list of values"),
        ("check_party", {"party": BOB}, "missing argument: decision"),
        ("check_party", {"party": BOB, "decision": "garden"}, "decision: expected an object"),
        ("check_party", {"party": listing(1001), "decision": None}, "limit of 1,000"),
        ("verify_receipt", {"transcript": {}, "sha256": 1}, "sha256: expected text"),
        (
            "verify_receipt",
            {"transcript": {}, "sha256": "", "expected_owners": "Ana"},
            "expected_owners: expected a list",
        ),
    ],
)
async def test_bad_arguments_get_a_tool_error_with_the_cause(tool, arguments, cause):
    async with connect() as client:
        assert cause in await refusal(client, f"parley_{tool}", **arguments)


async def test_group_tools_are_unknown_without_a_group():
    async with connect() as client:
        with pytest.raises(MCPError, match="unknown tool 'parley_propose'"):
            await client.call_tool("parley_propose", {})


@pytest.mark.parametrize(
    ("spec", "limit"),
    [
        (sized(501, 1), "501 options is past the limit of 500"),
        (sized(1, 51), "51 parties is past the limit of 50"),
        (sized(477, 21), "10,017 evaluations (options x parties) is past the limit of 10,000"),
        (VENUE | {"parties": [listing(1001)]}, "1,001 values in a list under parties"),
        (VENUE | {"options": [{"tags": [[0] * 1001]}]}, "1,001 values in a list under options"),
        ({"grid": {str(n): [0, 1] for n in range(99)}, "parties": [BOB]}, "limit of 500"),
        (sized(0, 21) | {"options": None, "grid": {"a": [0] * 25, "b": [0] * 20}}, "of 10,000"),
        ({"grid": {"a": ["x" * 20_000], "b": [0] * 500}, "parties": [BOB]}, "receipt would be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_limit_is_refused_before_any_sheet_is_assessed(spec, limit, monkeypatch):
    monkeypatch.delattr(local_tools, "decide_spec")
    async with connect() as client:
        assert limit in await refusal(client, "parley_decide", spec=spec)


@pytest.mark.parametrize(
    "spec", [sized(500, 20), sized(200, 50), sized(1, 0) | {"parties": [listing(1000)]}]
)
async def test_a_spec_at_the_limits_is_decided(spec):
    async with connect() as client:
        assert (await answer(client, "parley_decide", spec=spec))["decision"] == {"n": 0}


def generated_spec(rng):
    def party(owner):
        return {
            "owner": owner,
            "hard": [{"attr": "cost", "op": "<=", "value": rng.randint(300, 1000)}],
            "utility": [
                {"attr": "cost", "direction": "lower", "lo": 0, "hi": 1000, "weight": rng.random()},
                {"attr": "city", "prefer": rng.choice(cities)},
            ],
        }

    cities = ["Zürich", "東京", "Oslo"]
    options = [{"city": rng.choice(cities), "cost": cost} for cost in rng.sample(range(1000), 4)]
    return {"title": "Where?", "options": options, "parties": [party("Åsa"), party("Bo")]}


@pytest.mark.parametrize("version", ["0.2.0", "0.2.1"])
async def test_the_peers_server_gives_the_same_results(version):
    peer = ROOT / ".peers" / version
    if not peer.is_dir():
        pytest.skip("parley-consensus is not installed; `make test` installs it")
    rng, calls = random.Random(version), []
    async with connect() as client:

        async def ours(tool, **arguments):
            calls.append((call(tool, **arguments), await answer(client, tool, **arguments)))
            return calls[-1][1]

        for spec in [VENUE, *(generated_spec(rng) for _ in range(20))]:
            decided = await ours("parley_decide", spec=spec, rule="egalitarian")
            await ours(
                "parley_verify_receipt",
                transcript=decided["transcript"],
                sha256=decided["transcript_sha256"],
                expected_owners=[party["owner"] for party in spec["parties"]],
            )
            await ours("parley_check_party", party=spec["parties"][1], decision=spec["options"][0])
    command = [sys.executable, "-S", "-m", "parley.mcp"]
    replies = pipe_through([line for line, _ in calls], command, PYTHONPATH=str(peer))
    theirs = [json.loads(reply["result"]["content"][0]["text"]) for reply in replies]
    async with connect() as client:
        for found, (_, due) in zip(theirs, calls, strict=True):
            if "transcript" in found and version == "0.2.1":  # it records 0 beside a red line
                transcript, sha256 = found["transcript"], found["transcript_sha256"]
                verified = await answer(
                    client, "parley_verify_receipt", transcript=transcript, sha256=sha256
                )
                assert verified["match"]
                assert verified["max_min_verified"]
                assert (found["status"], found["decision"]) == (due["status"], due["decision"])
            else:
                assert found == due
