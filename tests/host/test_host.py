"""Three organisations, each with a folder of its own, pass each other nothing but codes."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import aclosing

import pytest

from parley.bus.endpoint import Endpoint
from parley.bus.errors import Refused
from parley.bus.invitations import as_newcomer
from parley.client import Joining, OwnerSession, connect
from parley.files.host import HostFolder
from parley.host.certificate import make_certificate
from parley.owner import run_owner
from parley.protocol import parse_sheet
from parley.runtime.children import stop_child
from parley.runtime.programs import split_command
from parley.runtime.tasks import cancel_all
from tests.hosted import hosted
from tests.network import eventually, parley

SHEET = {"hard": [{"attr": "price", "op": "<=", "value": 340}]}
TERMS = {"title": "Oats", "options": [{"price": 360}, {"price": 320}]}


@pytest.fixture
async def start(tmp_path):
    """Runs a daemon, and gives a function that finds events in its log."""
    processes = []

    async def start(*words):
        path = tmp_path / f"{len(processes)}.log"
        with path.open("wb") as log:
            command = (sys.executable, "-m", "parley.cli", *map(str, words))
            processes.append(await asyncio.create_subprocess_exec(*command, stderr=log))

        def events(**wanted):
            lines = map(json.loads, path.read_text().split("\n")[:-1])
            return [event for event in lines if wanted.items() <= event.items()]

        return processes[-1], events

    yield start
    for process in reversed(processes):
        await stop_child(process)


async def test_from_nothing_to_a_confirmed_decision_and_through_crashes(tmp_path, start):
    cedar, alder, birch = (tmp_path / name for name in ("cedar", "alder's folder", "birch"))
    host, events = await start("host", "Oat supply", "--data", cedar, "--port", 0)
    await eventually(lambda: events(event="ready", role="host"))

    async def code(name, *roles):
        ran = await parley("invite", name, *(f"--role={role}" for role in roles), "--data", cedar)
        (line,) = ran.out.splitlines()
        return line

    codes = await asyncio.gather(code("Alder", "owner", "proposer"), code("Birch", "owner"))
    declined = await parley("join", codes[0], "--data", alder, stdin=b"n\n")
    assert (declined.code, (alder / "group.toml").exists()) == (1, False)
    assert "It sees every option, verdict and outcome" in declined.out
    assert "A host that is also an owner" in declined.out
    first = await parley("join", "-", "--data", alder, stdin=f"{codes[0]}\ny\n".encode())
    assert f'parley group adopt --data "{alder}"' in first.out
    (alder / "sheets/default.json").write_text(json.dumps({"owner": "Alder", **SHEET}))
    await start("owner", "--data", alder)  # before the group is complete

    second = await parley("join", codes[1], "--data", birch, "--yes")
    assert "Still to accept: Alder." in second.out, second
    (birch / "sheets/default.json").write_text(json.dumps({"owner": "Birch", **SHEET}))
    await start("owner", "--data", birch)
    digits = re.search(r"Group fingerprint +([\d ]+)", second.out)[1]
    adopted = await parley("group", "adopt", "--data", alder, "--fingerprint", digits)
    assert (adopted.code, adopted.err) == (0, ""), adopted

    async def decide():
        arguments = ("propose", "-", "--json", "--data", alder)
        ran = await parley(*arguments, stdin=json.dumps(TERMS).encode())
        assert ran.code == 0, ran
        outcome = json.loads(ran.out)
        assert (outcome["decision"], outcome["confirmed"]) == ({"price": 320}, True)

    await decide()
    assert 'server = "tls://' in (birch / "settings.toml").read_text()

    for event in [*events(event="started"), *events(event="ready", role="broker")]:
        os.kill(event["pid"], signal.SIGKILL)
    await eventually(lambda: len(events(event="ready", role="broker")) == 2)
    await decide()
    restarted = {event["part"] for event in events(event="restarting")}
    assert restarted == {"broker", "coordinator", "auditor"}

    host.terminate()
    assert await host.wait() == 0
    for event in [*events(event="started")[-2:], events(event="ready", role="broker")[-1]]:
        with pytest.raises(ProcessLookupError):
            os.kill(event["pid"], 0)
    assert not any(code in log.read_text() for code in codes for log in tmp_path.glob("*.log"))


async def test_a_host_keeps_its_address_certificate_and_invitations(tmp_path):
    async with hosted(tmp_path, address="localhost") as host:
        code = host.invite("Alder")
    async with hosted(tmp_path):
        assert code.address == str(HostFolder.open(tmp_path / "host").place())
        welcome = await Joining(code.encode(), tmp_path / "alder").look()
    assert welcome.address.startswith("localhost:")


async def test_a_blind_proposal_that_comes_before_the_daemons_first_start_is_answered(tmp_path):
    async with hosted(tmp_path, ballots="blind") as host:
        folders = [await host.join("Alder", "owner", "proposer"), await host.join("Birch")]
        await host.accept(*folders)
        async with connect(data=folders[0].path) as client:
            id = await client.propose(TERMS["title"], TERMS["options"])
            async with aclosing(OwnerSession(folders[0].path)) as session:
                assert [entry.id for entry in (await session.inbox()).waiting] == [id]
            sheets = [parse_sheet({"owner": folder.path.name, **SHEET}) for folder in folders]
            owners = [run_owner(s, data=f.path) for s, f in zip(sheets, folders, strict=True)]
            tasks = list(map(asyncio.create_task, owners))
            try:
                assert (await client.wait(id)).finding.decision == {"price": 320}
            finally:
                await cancel_all(tasks)


def test_a_members_commands_load_without_fcntl():
    program = """
import sys
sys.modules["fcntl"] = None
from parley.cli import main
for name in main.list_commands(None):
    if name not in ("host", "broker", "demo"):
        main.get_command(None, name)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_windows_command_keeps_its_backslashes_and_apostrophes():
    command = r'"C:\Program Files\tell.exe" C:\Users\O' "'" r"Neil\a#b"
    assert split_command(command, windows=True) == [
        r"C:\Program Files\tell.exe",
        r"C:\Users\O'Neil\a#b",
    ]
    assert split_command(r"tell 'a b' c\ d #e", windows=False) == ["tell", "a b", "c d", "#e"]


async def test_a_member_refuses_a_server_with_another_certificate(tmp_path):
    async with hosted(tmp_path) as host:
        alder = await host.join("Alder")
        alder.pin.write_bytes(make_certificate()[1])
        with pytest.raises(Refused, match="certificate that is not trusted"):
            async with as_newcomer(Endpoint.of_folder(alder), host.invite("B").keys.login_seed, 0):
                pass
