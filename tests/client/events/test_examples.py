import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from parley.protocol.messages.attestations import make_audit_record, make_confirmation
from tests.client.events.stage import running

EXAMPLES = Path(__file__).parents[3] / "examples"


async def test_the_integration_acts_on_outcomes_and_decides_once_for_an_event(network):
    net = await network()
    await net.start()
    venues = list(net.spec.options)
    events = [{"id": "a", "venues": venues}, {"id": "b", "venues": venues[:1]}]
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, EXAMPLES / "integration.py"],
        input="".join(f"{json.dumps(event)}\n" for event in [*events, events[0]]),
        env={**os.environ, **net.env("proposer")},
        capture_output=True,
        text=True,
    )
    first, _ = await (await net.client()).recent(10)
    booked = f"a: book the garden, reference {first}"
    assert ran.stdout.splitlines() == [booked, "b: deadlock, so ask a person", booked]


@pytest.fixture
def subscriber(tmp_path):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("Node.js and npm are not installed")
    folder = tmp_path / "subscriber"
    shutil.copytree(EXAMPLES / "subscriber", folder, ignore=shutil.ignore_patterns("node_modules"))
    flags = "--engine-strict --prefer-offline --no-audit --fetch-retries=0 --fetch-timeout=20000"
    ran = subprocess.run(["npm", "ci", *flags.split()], cwd=folder, capture_output=True, text=True)
    if ran.returncode:
        pytest.skip(f"npm cannot install the NATS client: {ran.stderr[:200]}")
    return folder / "subscriber.js"


async def test_the_javascript_subscriber_checks_signatures(subscriber, stage):
    stage = await stage()
    receipt, net = await stage.close(), stage.net
    words = ("node", subscriber, net.group_path, net.trial.key("observer"), net.url)
    async with running(*words, stderr=asyncio.subprocess.PIPE) as node:
        record = json.loads(await node.stdout.readline())
        assert (record["kind"], record["signer"]) == ("audit", "coordinator")
        assert record["transcript_sha256"] == receipt.transcript_sha256

        honest = make_audit_record(stage.identity("coordinator"), receipt)
        forgeries = {
            "bad signature": replace(honest, body=honest.body.replace(b"agreed", b"timeout")),
            "signed for another decision": honest,
            "not the key of a coordinator": make_confirmation(stage.identity("Ana"), receipt, None),
        }
        for cause, forgery in forgeries.items():
            await stage.store("coordinator", "audit", os.urandom(16).hex(), forgery)
            assert json.loads(await node.stderr.readline())["cause"] == cause

        id = await stage.confirm(receipt)
        line = json.loads(await node.stdout.readline())
        assert (line["id"], line["signer"], line["result"]) == (id, "auditor", "confirmed")
