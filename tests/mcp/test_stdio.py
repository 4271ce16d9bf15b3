"""The server on bare pipes: stdout carries replies only, whatever comes in."""

import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from parley.mcp import limits, messages, stdio
from parley.protocol.choice.spec import parse_spec
from parley.protocol.errors import LimitError
from tests.mcp.hosts import STATELESS, VENUE, VENUE_SHA256, Pipes, call, pipe_through, request

PARSE_ERROR, INVALID_REQUEST, NO_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602
LINE_LIMIT = 8 * 1024 * 1024


@pytest.fixture(scope="module")
def host():
    with Pipes() as pipes:
        yield pipes
    assert pipes.returncode == 0


def test_a_bare_initialize_is_answered_by_the_installed_command():
    line = b'{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}\n'
    (reply,) = pipe_through([line], [Path(sys.executable).with_name("parley-mcp")])
    assert reply["id"] == 0
    assert reply["result"]["protocolVersion"] == "2025-06-18"
    assert reply["result"]["serverInfo"]["name"] == "parley"


def test_every_piped_line_is_answered_in_order_with_or_without_a_handshake():
    stateless = request(
        "tools/call", "new", name="parley_decide", arguments={"spec": VENUE}, _meta=STATELESS
    )
    decisions = [call("parley_decide", id, spec=VENUE) for id in range(200)]
    replies = pipe_through([*decisions, b"{", stateless, request("initialize", "last")])
    assert [reply["id"] for reply in replies] == [*range(200), None, "new", "last"]
    for reply in [*replies[:200], replies[201]]:
        assert reply["result"]["structuredContent"]["transcript_sha256"] == VENUE_SHA256
    assert replies[201]["result"]["resultType"] == "complete"


@pytest.mark.parametrize(
    ("line", "id", "code"),
    [
        (b"{not json", None, PARSE_ERROR),
        (b"\xff\xfe\x00", None, PARSE_ERROR),
        (b'{"jsonrpc":"2.0","id":NaN,"method":"ping"}', None, PARSE_ERROR),
        (b"[" * 100_000, None, PARSE_ERROR),
        (b"9" * 100_000, None, PARSE_ERROR),
        (b"[" + request("ping") + b"]", None, INVALID_REQUEST),
        (b"null", None, INVALID_REQUEST),
        (b"{}", None, INVALID_REQUEST),
        (request("ping", None), None, INVALID_REQUEST),
        (request("ping", True), None, INVALID_REQUEST),
        (request("ping", 1.5), None, INVALID_REQUEST),
        (request("ping", "\ud800"), None, INVALID_REQUEST),
        (b'{"id":7,"method":"ping"}', 7, INVALID_REQUEST),
        (b'{"jsonrpc":"2.0","id":7}', 7, INVALID_REQUEST),
        (b'{"jsonrpc":"2.0","id":7,"method":"ping","params":[]}', 7, INVALID_REQUEST),
        (b'{"jsonrpc":"2.0","id":7,"method":"ping","method":"ping"}', 7, INVALID_REQUEST),
        (request("resources/list", 10**30), 10**30, NO_METHOD),
        (request("tools/call", name=["parley_decide"]), 1, INVALID_PARAMS),
        (request("tools/call", name="parley_decide", arguments=[]), 1, INVALID_PARAMS),
        (request("tools/list", _meta=dict.fromkeys(STATELESS, 1)), 1, INVALID_PARAMS),
    ],
    ids=lambda value: ascii(value)[:60],
)
def test_a_bad_line_gets_one_error_and_the_server_goes_on(host, line, id, code):
    (reply,) = host.replies(line)
    assert (reply["id"], reply["error"]["code"]) == (id, code)


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b" \r",
        b'{"jsonrpc":"2.0","method":"notifications/initialized"}',
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":99}}',
        b'{"jsonrpc":"1.0","method":"anything","params":3}',
        b'{"jsonrpc":"2.0","id":5,"result":{}}',
    ],
)
def test_what_is_no_request_gets_no_reply(host, line):
    assert host.replies(line) == []


def test_a_byte_order_mark_and_a_carriage_return_are_harmless(host):
    assert host.result(b"\xef\xbb\xbf" + request("ping") + b"\r") == {}


def test_a_lone_surrogate_in_any_string_gets_one_readable_reply(host):
    transcript = host.result(call("parley_decide", spec=VENUE))["structuredContent"]["transcript"]
    lines = [
        request("initialize", protocolVersion="x", clientInfo={"name": "x", "version": "1"}),
        request("tools/list", _meta=STATELESS),
        call("parley_decide", spec=VENUE, rule="nash"),
        call("parley_check_party", party=VENUE["parties"][1], decision=VENUE["options"][0]),
        call("parley_verify_receipt", transcript=transcript, sha256="0", expected_owners=["Ana"]),
    ]
    for line in lines:
        parts = line.split(b'"')
        for index in {part: index for index, part in enumerate(parts) if index % 2}.values():
            if parts[index] != b"id":  # without one it is a notification
                marred = [*parts[:index], parts[index] + rb"\ud83d", *parts[index + 1 :]]
                (reply,) = host.replies(b'"'.join(marred))
                assert reply.get("error", {}).get("code") != -32603, parts[index]
    result = host.result(call("parley_decide", spec=VENUE | {"options": [{"venue": "\ud83d"}]}))
    assert result["isError"]
    assert "options[0].venue" in result["content"][0]["text"]


@pytest.mark.parametrize("meta", [{}, STATELESS], ids=["classic", "stateless"])
def test_a_repeated_key_cannot_erase_a_red_line(host, meta):
    line = request("tools/call", name="parley_decide", arguments={"spec": VENUE}, _meta=meta)
    result = host.result(line.replace(b"700}],", b'700}], "hard": [],'))
    assert result["isError"]
    assert "hard" in result["content"][0]["text"]
    assert "repeated" in result["content"][0]["text"]


@pytest.mark.parametrize("value", [b"1e999", b"9" * 30, b"[" * 600 + b"]" * 600])
def test_a_value_that_no_option_can_hold_is_a_tool_error(host, value):
    result = host.result(call("parley_decide", spec=VENUE).replace(b"900", value))
    assert result["isError"]
    assert "options[0].cost" in result["content"][0]["text"]


def test_a_line_may_be_8_mib_and_no_more(host):
    assert host.result(request("ping").ljust(LINE_LIMIT)) == {}
    for length in (LINE_LIMIT + 1, 3 * LINE_LIMIT):
        (reply,) = host.replies(request("ping").rjust(length))
        assert reply["error"]["code"] == PARSE_ERROR
        assert "8,388,608" in reply["error"]["message"]


def test_an_overlong_line_is_not_held_in_memory(tmp_path):
    with (tmp_path / "input").open("w+b") as source:
        source.seek(20 * LINE_LIMIT)
        source.write(b"\nnext\n")
        source.seek(0)
        tracemalloc.start()
        try:
            with pytest.raises(messages.Refusal):
                messages.decode(stdio._read_line(source))
            assert tracemalloc.get_traced_memory()[1] < 3 * LINE_LIMIT
        finally:
            tracemalloc.stop()
        assert stdio._read_line(source) == b"next\n"


def test_the_largest_receipt_can_be_passed_back(host):
    # The longest verdict: a red line, with a score of 17 digits and a three-digit exponent.
    sheet = {
        "hard": [{"attr": "n", "op": "==", "value": 0}],
        "utility": [{"attr": "kind", "scores": {"a": 1.2345678901234567e-100}}],
    }
    parties = [{"owner": f"{n:02}" + "é" * 60} | sheet for n in range(20)]

    owners = [party["owner"] for party in parties]

    def padded(length):
        grid = {"n": list(range(500)), "kind": ["a"], "note": ["\U0001f600" * length]}
        return {"grid": grid, "parties": parties}

    low, high = 0, 2000
    while high - low > 1:
        middle = (low + high) // 2
        try:
            limits.require_returnable(parse_spec(padded(middle)).options, owners)
            low = middle
        except LimitError:
            high = middle
    assert host.result(call("parley_decide", spec=padded(high)))["isError"]

    decided = host.result(call("parley_decide", spec=padded(low)))["structuredContent"]
    line = call(
        "parley_verify_receipt",
        transcript=decided["transcript"],
        sha256=decided["transcript_sha256"],
        expected_owners=owners,
    )
    assert len(line) > 0.9 * LINE_LIMIT
    verified = host.result(line)["structuredContent"]
    assert verified["match"]
    assert verified["max_min_verified"]


def test_a_transcript_verifies_after_javascript_has_written_it(host):
    text = host.result(call("parley_decide", spec=VENUE))["content"][0]["text"]
    transcript = json.loads(text.replace(".0,", ","))["transcript"]
    assert type(transcript["entries"][0]["verdicts"][0]["score"]) is int
    result = host.result(call("parley_verify_receipt", transcript=transcript, sha256=VENUE_SHA256))
    assert result["structuredContent"]["match"]


def test_a_stray_print_goes_to_stderr():
    program = (
        "from parley.mcp import local_tools, main\n"
        "local_tools.limits.require_small_spec = print\n"
        "main()"
    )
    (reply,) = pipe_through([call("parley_decide", spec=VENUE)], [sys.executable, "-c", program])
    assert not reply["result"]["isError"]


def test_the_server_leaves_quietly_when_the_host_stops_reading():
    with Pipes(stderr=subprocess.PIPE) as pipes:
        pipes.stdout.close()
        pipes.send(request("ping"))
        assert pipes.wait(timeout=60) == 0
        assert b"Traceback" not in pipes.stderr.read()
