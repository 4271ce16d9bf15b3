"""What must hold once the faults are over. Each check is made from what the broker stores."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from parley.bus.bus import Bus
from parley.bus.names import JETSTREAM_API, Names
from parley.bus.stored import Stored
from parley.client import Client
from parley.protocol.checks import Check
from parley.protocol.messages.attestations import verify_audit_record, verify_confirmation
from parley.protocol.messages.receipts import open_receipt
from parley.protocol.messages.shapes import Kind
from rigs.chaos.process import parley
from rigs.chaos.rig import Rig, local_outcome

_ALARMS = ("refuted", "audit_log_fault", "bad_receipt", "invalid_ballot", "message_dropped")
_SETTLE_TIMEOUT = 30


class Decision(NamedTuple):
    """As its proposer saw it confirmed."""

    id: str
    options: list[dict[str, int]]
    is_hurried: bool  # with a deadline so near that a fault may make it pass
    transcript_sha256: str
    winner: int | None = None  # a blind group's receipt does not name it


def check(name: str, wrong: Iterable[object], passed: str) -> Check:
    if wrong := list(wrong):
        return Check(name, "failed", f"{len(wrong):,}, such as {wrong[0]}")
    return Check(name, "passed", passed)


async def read_all(bus: Bus, kind: Kind) -> list[Stored]:
    return await bus.read_from(kind, 1, (await bus.bounds(kind)).last)


async def check_streams(auditor: Client, decisions: list[Decision]) -> list[Check]:
    bus, identity = auditor.bus, auditor.membership.identity()
    # A proposer does not wait for the audit record.
    with suppress(TimeoutError):
        async with asyncio.timeout(_SETTLE_TIMEOUT):
            while (await bus.bounds("audit")).messages < len(decisions):
                await asyncio.sleep(0.1)
    kinds: tuple[Kind, ...] = ("proposal", "receipt", "audit", "confirm")
    stored = {kind: await read_all(bus, kind) for kind in kinds}
    # A write that is repeated across an election can land again after a short `--keep` has emptied
    # its slot. Members drop that copy. Another proposal under the same id would still count.
    if await bus.archived.retention() is not None:
        stored["proposal"] = list({(m.id, m.data): m for m in stored["proposal"]}.values())

    checks, asked = [], {decision.id: decision for decision in decisions}
    for kind, messages in stored.items():
        counts = Counter(message.id for message in messages)
        wrong = (
            f"{id} has {counts[id]}" for id in {*asked, *counts} if counts[id] != (id in asked)
        )
        checks.append(check(f"one {kind} each", wrong, f"{len(messages):,} stored"))

    receipts = [open_receipt(identity, m.id, m.data, m.time)[0] for m in stored["receipt"]]
    records = [verify_audit_record(identity.group, m.id, m.signed, m.time) for m in stored["audit"]]
    judged = [
        verify_confirmation(identity.group, m.id, m.signed, m.time) for m in stored["confirm"]
    ]
    hashes = [(receipt.body.id, receipt.transcript_sha256) for receipt in receipts]
    hashes += [(signed.body.id, signed.body.transcript_sha256) for signed in (*records, *judged)]
    changed = (id for id, digest in hashes if id in asked and asked[id].transcript_sha256 != digest)
    checks.append(check("one outcome each", changed, "the hashes are those the proposer saw"))

    # An owner declines a blind proposal that has expired by its own clock.
    too_late = ("timeout", "rejected", *(["declined"] if identity.group.is_ever_blind else []))
    outcomes = {receipt.body.id: receipt.body.outcome for receipt in receipts}
    wrong = (
        f"{id} is {outcome}"
        for id, outcome in outcomes.items()
        if id in asked
        and (outcome.status, asked[id].winner) != local_outcome(asked[id].options)
        and not (asked[id].is_hurried and outcome.status in too_late)
    )
    statuses = Counter(outcome.status for outcome in outcomes.values()).most_common()
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses)
    checks.append(check("the local rule's winner", wrong, tally))

    refuted = (f"{c.body.id}: {c.body.code}" for c in judged if c.body.result != "confirmed")
    return [*checks, check("no refutation", refuted, f"{len(judged):,} confirmed")]


async def check_archived(rig: Rig) -> Check:
    """So the checks that follow read everything from the archive."""
    names, left = Names(rig.trial.group.id, JETSTREAM_API), {}
    with suppress(TimeoutError):
        async with asyncio.timeout(2 * _SETTLE_TIMEOUT):
            for kind in ("proposal", "ballot", "receipt", "confirm"):
                while left.get(kind, 2) > 1:  # a stream's newest message stays
                    await asyncio.sleep(0.25)
                    info = await rig.brokers.ask(names.api("STREAM.INFO", kind))
                    left[kind] = info.get("state", {}).get("messages", 2)
    wrong = (f"{count:,} in the {kind} stream" for kind, count in left.items() if count > 1)
    return check("all archived", wrong, "but for each stream's newest message")


def check_daemons(rig: Rig, *, restored: bool = False) -> list[Check]:
    """After a restore, the auditor is right to say that the log has diverged from its copy."""
    alarms = (
        f"{process.name}: {event}"
        for process in rig.processes
        for event in process.events()
        if event["event"] in (*_ALARMS, "traceback")
        and not (restored and event.get("check") == "diverged")
        and event.get("check") != "archived_id"  # a repeated write; see `check_streams`
    )
    dead = (process.name for process in rig.processes if process.exit_code is not None)
    return [
        check("no other alarm" if restored else "no alarm", alarms, "none in any log"),
        check("no crash", dead, f"all {len(rig.processes)} processes are running"),
    ]


async def check_copy(rig: Rig) -> Check:
    trial = rig.trial
    member = ("--group", trial.group_path, "--key", trial.key("auditor"))
    place = ("--data", trial.data("auditor"), "--server", rig.brokers.url)
    ran = await parley("audit", "verify", *member, *place)
    said = [" ".join((ran.stdout + ran.stderr).split())[:500]] if ran.returncode else []
    return check("the auditor's copy", said, "`parley audit verify` finds no difference")
