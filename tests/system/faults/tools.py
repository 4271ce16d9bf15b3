import asyncio

from parley.client import connect
from parley.protocol.messages.attestations import verify_audit_record
from tests.network import eventually

DAY = 86_400
WAIT = 30
GARDEN = {"venue": "garden", "cost": 600}
SENDERS = {
    "proposal": "proposer",
    "ballot": "Bob",
    "receipt": "coordinator",
    "audit": "coordinator",
    "confirm": "auditor",
}


async def start_all_but(net, *absent):
    await net.start(
        *(name for name in ("coordinator", "auditor", *net.owners) if name not in absent)
    )


def connect_through(proxy, net, name="proposer"):
    return connect(proxy.url, group=net.group_path, key=net.trial.key(name))


def trap(proxy, net, kind, *, deliver):
    sprung = proxy.trap(f"parley.{net.trial.group.id}.{kind}.", deliver=deliver)
    return asyncio.wait_for(sprung, WAIT)


async def propose(net, client, timeout=DAY):
    return await client.propose(net.spec.title, net.spec.options, timeout)


async def outcome(net, client, id):
    """The confirmed finding, once the audit record is there and agrees with it."""
    finding = (await asyncio.wait_for(client.wait(id, patience=WAIT), WAIT)).finding
    stored = await eventually(lambda: client.bus.read("audit", id), WAIT)
    record = verify_audit_record(net.trial.group, id, stored.signed, stored.time).body
    assert (record.status, record.transcript_sha256) == (finding.status, finding.transcript_sha256)
    return finding


async def count(client, kind):
    return (await client.bus.bounds(kind)).messages


async def until_stored(client, kind, messages):
    async def are_stored():
        return await count(client, kind) >= messages

    await eventually(are_stored, WAIT)
