"""What a curious member, or the broker's operator, can find in everything that is stored."""

import json
from base64 import b64encode
from contextlib import suppress

import msgspec
import pytest

from parley.bus.names import KINDS
from parley.protocol.choice.verdicts import pack
from parley.protocol.decision.saved import save
from parley.protocol.errors import CheckFailed
from parley.protocol.messages.sealing import unseal
from parley.protocol.messages.shapes import ReceiptParcel, Sealed
from tests.decision.scenes import OBSERVER

OWNERS = ("Ana", "Bob", "Cara")
SPEC = {
    "title": "Marmalade procurement",
    "options": [{"supplier": f"Quince & Sons {n}", "tonnage": 101 + 7 * n} for n in range(4)],
    "parties": [
        {"owner": name, "utility": [{"attr": "tonnage", "direction": "lower", "lo": 0, "hi": hi}]}
        for name, hi in zip(OWNERS, (311, 523, 787), strict=True)
    ],
}


async def decided(stage, **settings):
    staged = await stage(SPEC, **settings)
    await staged.net.start()
    id = (await staged.net.decide(topic="preserves")).id
    return staged, (await (await staged.client("auditor")).wait(id)).finding


def traces(finding, owner):
    """The salt, and each score as it would be written."""
    scores = finding.verdicts[owner]
    forms = [pack([score]) for score in scores] + [str(score).encode() for score in scores]
    opening = finding.receipt.openings[owner]
    return [*forms, opening.salt, b64encode(opening.salt), b64encode(opening.verdicts)]


@pytest.mark.parametrize("ballots", ["sealed", "open"])
async def test_whose_verdicts_each_key_can_decrypt(stage, ballots):
    staged, finding = await decided(stage, ballots=ballots)
    slots = [("proposal", None), ("receipt", None), ("audit", None), ("confirm", "auditor")]
    slots += [("ballot", owner) for owner in OWNERS]
    stored = {slot: (await staged.read(slot[0], finding.id, slot[1])).data for slot in slots}
    assert {kind for kind, _ in stored} == set(KINDS)
    parcel = msgspec.msgpack.decode(stored["receipt", None], type=ReceiptParcel)
    boxes = [parcel.receipt, parcel.openings] + [
        msgspec.msgpack.decode(data, type=Sealed)
        for (kind, _), data in stored.items()
        if kind in ("proposal", "ballot")
    ]

    async def seen_by(name):
        """As if the broker handed over every message, whatever this member may ask for."""
        known = list(stored.values())
        for box in boxes:
            with suppress(CheckFailed):
                known.append(unseal(staged.identity(name), box, "it"))
        standing = await (await staged.client(name)).wait(finding.id)
        known.append(json.dumps(standing.summary()).encode())
        known.append(msgspec.json.encode(standing.finding and save(standing.finding)))
        everything = b"".join(known)
        return {o for o in OWNERS if any(trace in everything for trace in traces(finding, o))}

    expected = {name: set(OWNERS) for name in ("proposer", *OWNERS, "coordinator", "auditor")}
    if ballots == "sealed":
        expected |= {"proposer": set(), **{owner: {owner} for owner in OWNERS}}
    expected[OBSERVER] = set()
    assert {name: await seen_by(name) for name in expected} == expected


async def test_the_brokers_files_and_the_logs_hold_no_title_option_or_score(stage, capfd):
    staged, finding = await decided(stage)
    await staged.read("audit", finding.id)
    await staged.net.close()
    files = [path for path in (staged.net.trial.folder / "broker").rglob("*") if path.is_file()]
    on_disk = b"".join(path.read_bytes() for path in files)
    logs = capfd.readouterr().err.encode()
    assert finding.transcript_sha256.encode() in on_disk
    assert finding.id.encode() in logs
    secrets = [b"Marmalade", b"Quince", b"supplier", b"tonnage", b"preserves"]
    secrets += [trace for owner in OWNERS for trace in traces(finding, owner)]
    assert [secret for secret in secrets if secret in on_disk + logs] == []
