"""A proposer finds its decision again, however its command ended."""

import asyncio
import json
import os
import signal
import sys

import pytest
from mcp import Client

from parley.client import Member
from parley.mcp.group_tools import group_tools
from parley.mcp.server import build_server
from parley.protocol.errors import InputError
from tests.mcp.hosts import answer
from tests.network import eventually


async def start(net, *arguments, **streams):
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "parley.cli", *arguments),
        cwd=net.trial.folder,
        env=os.environ | net.env("proposer"),
        **streams,
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_an_interrupted_propose_prints_the_id(network, number):
    net = await network()
    client = await net.client()
    process = await start(net, "propose", "options.json", stderr=asyncio.subprocess.PIPE)
    (id,) = await eventually(lambda: client.recent(1))
    process.send_signal(number)
    assert f"parley status {id} --wait" in (await process.communicate())[1].decode()
    assert process.returncode == 130


@pytest.mark.parametrize(
    "command, code",
    [
        ("propose options.json --out saved", 0),
        ("propose options.json --json --out saved", 1),
        ("group adopt group.toml --group saved --fingerprint", 0),
    ],
)
async def test_a_reader_that_has_left_loses_no_file(network, command, code):
    net = await network()
    await net.start()
    words = command.split()
    if words[-1] == "--fingerprint":
        shown = await net.cli("proposer", "group", "show", "--json")
        words.append(json.loads(shown.out)["fingerprint"])
    reading, writing = os.pipe()
    os.close(reading)
    process = await start(net, *words, stdout=writing)
    os.close(writing)
    assert await process.wait() == code
    assert (net.trial.folder / "saved").stat().st_size


@pytest.mark.parametrize("key", ["order-1187", "0123456789abcdef" * 2])
async def test_a_retry_key_names_its_decision_for_its_proposer(network, key):
    net = await network()
    await net.start()
    client = await net.client()
    id = await client.propose(net.spec.title, net.spec.options, id=key)
    assert (await client.wait(key)).id == (await client.look_up(key)).id == id
    member = Member(net.url, group=net.group_path, key=net.trial.key("proposer"))
    async with member, Client(build_server(group_tools(member))) as host:
        assert (await answer(host, "parley_status", id=key))["id"] == id
    with pytest.raises(InputError, match="holds no decision"):
        await (await net.client("Ana")).look_up(key)
    with pytest.raises(InputError, match=f"by its id, {id}"):
        await client.propose("Again", net.spec.options, after=key)


async def test_status_shows_the_options_of_an_open_decision(network):
    net = await network()
    options = [{"name": "boathouse"}, {"name": "cellar"}]
    id = await (await net.client()).propose("Where?", options, id="order")
    text, document, receipt = await asyncio.gather(
        net.cli("Ana", "status", id),
        net.cli("proposer", "status", "order", "--json"),
        net.cli("proposer", "receipt", "order"),
    )
    assert "boathouse" in text.out and "cellar" in text.out
    assert json.loads(document.out)["options"] == options
    assert receipt.code == 5 and "still open" in receipt.err
