"""Writes stored.tar.gz: all that release be1e4e1 stored in one run, on nats-server 2.9.10.

Run it in a checkout of that release, with that checkout's Python:

    PARLEY_NATS_SERVER=nats-server-2.9.10 PYTHONPATH=. .venv/bin/python PATH/TO/make.py

The keys in the archive were made for it and guard nothing. `ids.json` names its decisions:

    agreed, deadlock, timeout   closed and confirmed, each with receipts/NAME.json
    overdue                     open, with two ballots of three; its deadline has passed since
    open                        open, with Ana's and Cara's ballots; Bob waits for his person

A deadline goes by the broker's clock, which a test cannot set, and is at most 30 days away. So
`open` was proposed with that one limit raised to a century. A test must raise it too.
"""

import asyncio
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

from parley.broker.binary import find_binary
from parley.protocol.messages import proposals
from tests.network import Network, eventually

CENTURY = 100 * 365 * 24 * 3600


async def run(net):
    async def cli(name, *words):
        ran = await net.cli(name, *words)
        assert ran.code == 0, ran
        return ran.out

    title, options, notices = net.spec.title, net.spec.options, []

    async def hear(notice):
        notices.append(notice)

    async def leave_open(timeout, **question):
        id = await client.propose(title, options, timeout, **question)

        async def answered():
            return await client.bus.answered(id, tuple(net.owners)) == ["Ana", "Cara"]

        await eventually(answered)
        await eventually(lambda: any(notice.get("id") == id for notice in notices))
        return id

    await net.start_broker()
    await net.start()
    client = await net.client()
    ids = {"agreed": (await net.decide(id="order-1")).id}
    await cli("proposer", "watch", "--once", "--data", "watcher")
    dear = [{**option, "cost": 10**6} for option in options]
    ids["deadlock"] = (await client.decide(title, dear, 20)).id
    await net.stop("Bob")
    ids["timeout"] = (await net.decide(timeout=2)).id

    (net.trial.folder / "receipts").mkdir()
    for name, id in ids.items():
        assert (await client.look_up(id)).finding.status == name
        await net.cli("proposer", "receipt", id, "--out", f"receipts/{name}.json")
    for member in ("Ana", "auditor"):
        await cli(member, "receipt", ids["agreed"], "--out", f"receipts/agreed-{member}.json")
    log = ("--data", net.trial.data("auditor"))
    await cli("auditor", "audit", "prove", ids["agreed"], *log, "--out", "agreed.tlog-proof")
    (net.trial.folder / "checkpoint").write_text(await cli("auditor", "audit", "checkpoint", *log))

    await net.start("Bob", ask=True, notify=hear)
    proposals.MAX_DEADLINE_SECONDS = CENTURY
    ids["open"] = await leave_open(CENTURY, id="order-2")
    ids["overdue"] = await leave_open(15)
    (net.trial.folder / "ids.json").write_text(json.dumps(ids, indent=2))


async def make(folder):
    net = Network(folder)
    try:
        await run(net)
    finally:
        await net.close()


if __name__ == "__main__":
    assert subprocess.check_output(["git", "rev-parse", "HEAD"]).startswith(b"be1e4e1")
    assert find_binary().version == (2, 9, 10)
    with tempfile.TemporaryDirectory(prefix="parley-") as folder:
        asyncio.run(make(Path(folder)))
        with tarfile.open(Path(__file__).with_name("stored.tar.gz"), "w:gz") as archive:
            for path in sorted(Path(folder).iterdir()):
                archive.add(path, path.name)
