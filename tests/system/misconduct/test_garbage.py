"""Whatever a member stores in its own slots, every daemon goes on and is done with it."""

import asyncio
import json
import random
from base64 import b64encode, urlsafe_b64encode
from contextlib import suppress
from functools import partial

import nats
from msgspec import Raw
from msgspec.structs import replace
from nacl.signing import SigningKey

from parley.broker.server import admin_keys
from parley.bus.names import CONSUMES, KINDS, Names
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.messages.sealing import seal
from parley.protocol.messages.shapes import ReceiptParcel, encode
from parley.protocol.messages.signing import sign
from parley.runtime import counters
from tests.decision.scenes import OBSERVER
from tests.network import eventually

SENDERS = dict(
    zip(KINDS, ("proposer", "Bob", "coordinator", "coordinator", "auditor"), strict=True)
)
ODD_IDS = [
    b"*",
    b">",
    b"A" * 32,
    b"0" * 31,
    b"\xff\xfe",
    b"\x1b[2J\x00",
    "é\x85".encode(),
    b"x" * 900,
]
ODD_HEADS = [
    b"NATS/1.0 404 No Messages\r\n\r\n",
    b"NATS/1.0 408 Request Timeout\r\n\r\n",
    b"NATS/1.0 503\r\n\r\n",
    b"NATS/1.0 100 Idle Heartbeat\r\n\r\n",
    b"NATS/1.0\r\n\xff\xfe: \xc3\x28\r\n\r\n",
    b"NATS/1.0\r\nno colon\r\n: no name\r\n\r\n",
    b"NATS/1.0\r\nParley-Key: !\r\nParley-Signature: \xff\r\n\r\n",
    b"NATS/1.0\r\nNats-Sequence: x\r\nNats-Time-Stamp: never\r\nNats-Subject: a\r\n\r\n",
    b"NATS/1.0\r\nA: b\r\n\r\nNats-Sequence: x\r\n\r\n",
    b"NATS/1.0\r\nUnfinished: header",
    b"MSG a 1 0\r\n\r\n-ERR 'Stale Connection'\r\n",
    b"\x00\x00\x00",
]
ODD_PAYLOADS = [
    b"",
    b"{}",
    b"\x91" * 3000,  # nested lists
    b"\xdd\xff\xff\xff\xff",  # a list that claims four billion values
    b"\x81\x80\x00",  # a map as a key
    b"\r\nPING\r\nMSG a 1 0\r\n\r\n",
]


async def publish_raw(staged, name, messages):
    """As a client that tidies nothing would. Each message is a subject, a head and a payload."""
    identity = staged.identity(name)
    reader, writer = await asyncio.open_connection("127.0.0.1", staged.net.port)
    nonce = json.loads((await reader.readline())[5:])["nonce"].encode()
    signature = SigningKey(identity.keys.derive("login")).sign(nonce).signature
    login = {"nkey": identity.keys.public.login, "sig": urlsafe_b64encode(signature).decode()[:-2]}
    login |= {"headers": True, "verbose": False, "pedantic": False}
    writer.write(f"CONNECT {json.dumps(login)}\r\n".encode())
    for subject, head, data in messages:
        sizes = b"%d %d" % (len(head), len(head + data)) if head else b"%d" % len(data)
        writer.write(b"%sPUB %s %s\r\n%s\r\n" % (b"H" * bool(head), subject, sizes, head + data))
    writer.write(b"PING\r\n")
    while (line := await reader.readline()) != b"PONG\r\n":
        assert line.startswith((b"INFO", b"PING")), line
    writer.close()
    await writer.wait_closed()


def garbage(staged, kind, rng):
    """For one kind of slot: (id, head, payload). None stands for a well-formed id."""
    identity, everyone = staged.identity(SENDERS[kind]), list(staged.identity("Ana").roster.members)
    yield from ((id, b"", rng.randbytes(40)) for id in ODD_IDS)
    yield from ((None, head, data) for head in ODD_HEADS for data in (b"", rng.randbytes(40)))
    for body in (*ODD_PAYLOADS, rng.randbytes(300)):
        yield None, b"", body
        signed = sign(identity.keys, kind, body)
        if kind in ("audit", "confirm"):
            fields = (b64encode(signed.key), b64encode(signed.signature))
            yield None, b"NATS/1.0\r\nParley-Key: %s\r\nParley-Signature: %s\r\n\r\n" % fields, body
            continue
        inner = {"ballot": signed, "opening": None} if kind == "ballot" else signed
        sealed = seal(identity, encode(inner), everyone, rng.randbytes)
        for shape in (
            sealed,
            seal(identity, body, everyone, rng.randbytes),
            replace(sealed, body=body),
            replace(sealed, keys=dict.fromkeys(sealed.keys, body)),
        ):
            yield None, b"", encode(ReceiptParcel(shape, None) if kind == "receipt" else shape)


async def nothing_is_left_to_deliver(staged):
    names, roster = Names(staged.identity("Ana").group.id), staged.identity("Ana").roster
    login = admin_keys(staged.net.trial.folder / "broker" / "admin.key").login_seed
    consumers = [
        names.consumer(kind, role, member)
        for role, kinds in CONSUMES.items()
        for kind in kinds
        for member in roster.names(role)
    ]
    async with await nats.connect(staged.net.url, nkeys_seed_str=login) as admin:
        for consumer in consumers:

            async def is_done(subject=f"$JS.API.CONSUMER.INFO.{consumer.stream}.{consumer.name}"):
                state = json.loads((await admin.request(subject, timeout=10)).data)
                return state["num_pending"] == state["num_ack_pending"] == 0

            await eventually(is_done)


async def holds_more_than(bus, kind, count):
    return (await bus.bounds(kind)).messages > count


def retries():
    return sum(count for (name, _), count in counters.totals.items() if name == "retries")


async def test_garbage_on_every_subject(stage):
    staged, rng, retried = await stage(), random.Random(1), retries()
    await staged.net.start()
    assert (await staged.net.decide()).confirmed  # so that a client is listening too
    bus = (await staged.client("coordinator")).bus

    # Slots of one id are filled together, so that garbage also meets garbage.
    ids = [rng.randbytes(16).hex().encode() for _ in range(100)]
    for kind, sender in SENDERS.items():
        pattern = bus.names.slots(kind, sender).encode()
        messages = [
            (pattern.replace(b"*", id or fresh), head, data)
            for fresh, (id, head, data) in zip(ids, garbage(staged, kind, rng), strict=False)
        ]
        await publish_raw(staged, sender, messages)
        await eventually(partial(holds_more_than, bus, kind, len(messages)))

    assert (await staged.net.decide()).decision == {"venue": "garden", "cost": 600}
    await nothing_is_left_to_deliver(staged)
    assert retries() == retried
    assert not [name for name, task in staged.net.tasks.items() if task.done()]

    for name in ("Ana", OBSERVER):
        client, confirmed = await staged.client(name), 0
        for id in await client.recent(200):
            with suppress(CheckFailed, InputError):
                confirmed += (await client.look_up(id)).confirmed
        assert confirmed == 2
    for kind in ("receipt", "audit", "confirm"):
        last = (await bus.bounds(kind)).last
        assert [stored.seq for stored in await bus.read_from(kind, 1, last)] == [
            *range(1, last + 1)
        ]


async def test_garbage_in_a_ballot_slot_declines_in_its_owners_name(stage):
    staged, rng = await stage(), random.Random(2)
    await staged.net.start("coordinator", "auditor")
    client = await staged.client("proposer")
    cases = [(head, data) for id, head, data in garbage(staged, "ballot", rng) if id is None]
    ids = [await client.propose("Pick", [{"n": 1}]) for _ in cases]
    slots = [client.bus.names.slot("ballot", id, "Bob").encode() for id in ids]
    await publish_raw(staged, "Bob", [(s, *case) for s, case in zip(slots, cases, strict=True)])
    for id in ids:
        for member in (client, await staged.client("Bob")):
            finding = (await member.wait(id)).finding
            assert (finding.status, finding.missing) == ("declined", ["Bob"])


async def test_a_signed_proposal_with_nonsense_in_it_is_rejected(stage):
    staged, retried = await stage(), retries()
    await staged.net.start()
    client = await staged.client("proposer")
    options = b"\x81\xa7options\x91\x81\xa1a"
    choices = [options + value for value in (b"\x81\x80\x00", b"\x91" * 200 + b"\x00")]
    choices += map(encode, [None, {}, {"options": []}, {"options": [1]}, {"options": [{1: 2}]}])
    choices += [encode({"options": [{"a": value}]}) for value in (b"x", float("nan"), 2**63)]
    choices += [encode({"grid": {str(axis): [0, 1] for axis in range(64)}})]
    changes = [{"choices": Raw(data)} for data in choices]
    changes += [{"title": "x" * 1001}, {"title": 7}, {"topic": ""}, {"after": "*"}]
    changes += [{"deadline": 0}, {"deadline": 2**63}, {"created": 2**63}, {"created": -(2**63)}]
    scenes = [staged.scene().reword(**change).propose() for change in changes]
    for scene in scenes:
        await staged.play(scene)
    for scene in scenes:
        assert (await client.wait(scene.id)).status == "rejected"
    await nothing_is_left_to_deliver(staged)
    assert retries() == retried
    assert (await staged.net.decide()).status == "agreed"


async def test_no_header_or_wildcard_reopens_a_slot(stage):
    staged = await stage()
    await staged.play(scene := staged.scene().propose().vote().close())
    bus = (await staged.client("coordinator")).bus
    first, slot = await bus.read("receipt", scene.id), bus.names.slot("receipt", scene.id).encode()
    headers = [b"Nats-Rollup: sub", b"Nats-Rollup: all", b"Nats-TTL: 1s", b"Nats-Msg-Id: 1"]
    headers += [b"Nats-Expected-Last-Subject-Sequence: 1", b"KV-Operation: PURGE"]
    subjects = [slot, *(slot.replace(scene.id.encode(), wildcard) for wildcard in (b"*", b">"))]
    messages = [(s, b"NATS/1.0\r\n%s\r\n\r\n" % h, b"second") for s in subjects for h in headers]
    await publish_raw(staged, "coordinator", messages)
    await bus.store("receipt", "0" * 32, b"last")
    await staged.net.stop("broker")
    await staged.net.start_broker()
    assert await bus.store("receipt", scene.id, b"third") == first
