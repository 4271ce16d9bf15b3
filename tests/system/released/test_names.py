"""Every name that the first release documented still exists. These lists only grow."""

import inspect
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import click
import pytest

from parley.cli import exits, main

COMMANDS = Path(__file__).with_name("commands.txt").read_text().splitlines()

# A module or class, and the names in it.
NAMES = {
    "protocol": "Agent CheckFailed ConsensusResult HardConstraint InputError LimitError ParleyError"
    " PreferenceSheet SheetError Transcript decide_spec parse_sheet parse_spec run_consensus",
    "protocol:ConsensusResult": "status decision winner warnings transcript",
    "protocol:Transcript": "hash to_dict chunks verify_non_betrayal",
    "protocol.choice.rules": "pick_winner",
    "protocol.local.record": "verify_record verify_transcript",
    "files": "load_options load_spec",
    "client": "connect Client Endpoint Finding Standing BusError Refuted Unconfirmed",
    "client:Client": "decide propose wait look_up recent watch",
    "client.events": "CONFIRMED REFUTED Event",
    "owner": "run_owner Policy TopicPolicy",
    "coordinator": "run_coordinator",
    "audit.auditor": "run_auditor",
}

# A function or class, and its parameters. Those before `*` may be given by position.
CALLS = {
    "protocol:run_consensus": "agents options rule *",
    "protocol:decide_spec": "spec rule *",
    "protocol:PreferenceSheet": "owner hard utility *",
    "client:connect": "server * group key",
    "client:Endpoint": "servers * tls_ca tls_cert tls_key creds",
    "client:Client.decide": "self title options timeout * id topic after patience on_progress",
    "client:Client.propose": "self title options timeout * id topic after",
    "client:Client.wait": "self id * patience on_progress",
    "client:Client.look_up": "self id *",
    "client:Client.recent": "self count *",
    "client:Client.watch": "self data * since follow",
    "owner:run_owner": "* group key data ready",
    "coordinator:run_coordinator": "* group key ready",
    "audit.auditor:run_auditor": "* group key data ready",
}


@pytest.mark.parametrize("place", NAMES)
def test_python_names(place):
    found = resolve_name(f"parley.{place}")
    assert [name for name in NAMES[place].split() if not hasattr(found, name)] == []


@pytest.mark.parametrize("call", CALLS)
def test_parameters(call):
    by_position, by_name = map(str.split, CALLS[call].split("*"))
    signature = inspect.signature(resolve_name(f"parley.{call}"))
    bound = signature.bind_partial(*by_position, **{name: name for name in by_name})
    assert bound.arguments == {name: name for name in (*by_position, *by_name)}


def test_errors_keep_their_parents():
    for child, parent in [
        ("protocol:InputError", "protocol:ParleyError"),
        ("protocol:SheetError", "protocol:InputError"),
        ("protocol:LimitError", "protocol:InputError"),
        ("protocol:CheckFailed", "protocol:ParleyError"),
        ("client:Refuted", "protocol:CheckFailed"),
        ("client:Unconfirmed", "protocol:ParleyError"),
        ("client:BusError", "protocol:ParleyError"),
    ]:
        assert issubclass(resolve_name(f"parley.{child}"), resolve_name(f"parley.{parent}"))
    assert issubclass(resolve_name("parley.protocol:InputError"), ValueError)


async def test_the_fields_of_a_standing_and_a_finding(released):
    client, id = await released.client("auditor"), released.ids["agreed"]
    standing = await client.look_up(id)
    finding = standing.finding
    for found in (standing, finding):
        assert (found.id, found.status, found.confirmed) == (id, "agreed", True)
        assert found.transcript_sha256 == standing.summary()["transcript_sha256"]
    assert finding.decision == released.spec.options[finding.winner]
    assert (list(finding.missing), sorted(finding.verdicts)) == ([], ["Ana", "Bob", "Cara"])
    assert {check.state for check in finding.checks} - {"skipped"} == {"passed"}


def test_the_mcp_server_runs_as_a_module():
    assert find_spec("parley.mcp.__main__")


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: line.partition(":")[0])
def test_commands_and_options(line):
    words, options = map(str.split, line.split(":"))
    command = main
    for word in words[1:]:
        command = command.get_command(click.Context(command), word)
    known = {name for param in command.params for name in (*param.opts, *param.secondary_opts)}
    assert set(options) - known == set()


def test_exit_codes():
    codes = {"agreed": 0, "rejected": 1, "refuted": 1, "deadlock": 3, "timeout": 4, "declined": 4}
    assert {status: exits.for_status(status) for status in codes} == codes
    assert (exits.FAILED, exits.BAD_INPUT, exits.UNCONFIRMED) == (1, 2, 5)
