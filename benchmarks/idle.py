"""What open decisions cost while they wait, and how soon each closes after its last ballot.

One owner stays away while the decisions are proposed, with deadlines of days. Every process is
then killed and started again, and this program casts the missing ballots.
"""

import asyncio
import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import psutil

from parley.client import Client
from parley.protocol.choice.verdicts import mask
from parley.protocol.messages.ballots import make_ballot, seal_ballot
from parley.protocol.messages.proposals import open_proposal
from parley.runtime.tasks import run_until_signalled
from rigs.chaos.rig import OWNERS, SPEC, Rig, draw_options, local_outcome, running_rig

_LATE_OWNER = OWNERS[-1]
_DAYS = 3 * 86_400
_PROPOSED_AT_ONCE = 50
_CAST_AT_ONCE = 3
_SETTLE = 5

Questions = dict[str, list[dict[str, int]]]


async def _open_decisions(rig: Rig, count: int, chance: random.Random) -> Questions:
    questions: Questions = {}
    async with rig.connect("proposer") as client:
        while left := count - len(questions):
            batch = [draw_options(chance) for _ in range(min(left, _PROPOSED_AT_ONCE))]
            ids = await asyncio.gather(*(client.propose(SPEC.title, one, _DAYS) for one in batch))
            questions |= zip(ids, batch, strict=True)
        while (await client.bus.bounds("ballot")).messages < count * (len(OWNERS) - 1):
            await asyncio.sleep(0.5)
    return questions


async def _report_idle(rig: Rig, when: str, seconds: float) -> None:
    while any(
        c["num_pending"] or c["num_ack_pending"] for c in await rig.brokers.consumers("ballot")
    ):
        await asyncio.sleep(0.5)
    await asyncio.sleep(_SETTLE)
    watched = {each.name: psutil.Process(each.pid) for each in (*rig.workers, *rig.brokers.nodes)}
    for process in watched.values():
        process.cpu_percent()
    await asyncio.sleep(seconds)
    for name, process in watched.items():
        cost = f"{process.cpu_percent():.1f}% of a core, {process.memory_info().rss / 1e6:.0f} MB"
        print(f"idle for {seconds:g} s {when}, {name}: {cost}", flush=True)


async def _restart_everything(rig: Rig) -> None:
    running = [process for process in rig.processes if process.name != _LATE_OWNER]
    await asyncio.gather(*(process.end() for process in running))
    await asyncio.gather(*(process.start() for process in running))


async def _cast_last_ballots(owner: Client, questions: Questions) -> list[float]:
    """For each decision, the seconds from sending its last ballot to hearing its audit record."""
    bus, identity, waits = owner.bus, owner.membership.identity(), []
    closed = {id: asyncio.Event() for id in questions}
    await bus.listen("audit", lambda record: closed[record.id].set())

    async def cast(ids: Iterator[str]) -> None:
        for id in ids:
            stored = await bus.read("proposal", id)
            proposal = open_proposal(identity, id, stored.data, stored.time)
            verdicts = mask(SPEC.sheets[-1].assess(proposal.options), proposal.body.terms.rule)
            ballot = seal_ballot(
                identity, make_ballot(identity, proposal, verdicts, os.urandom), os.urandom
            )
            started = time.monotonic()
            await bus.store("ballot", id, ballot, identity.name)
            await asyncio.wait_for(closed[id].wait(), 60)
            waits.append(time.monotonic() - started)

    ids = iter(questions)
    await asyncio.gather(*(cast(ids) for _ in range(_CAST_AT_ONCE)))
    return waits


async def _measure(folder: Path, decisions: int, servers: int, workers: int, idle: float) -> None:
    async with running_rig(folder, servers=servers, workers=workers) as rig:
        print(f"{servers} x nats-server {rig.brokers.version}, {decisions:,} open decisions")
        await rig.daemons[_LATE_OWNER].end()
        questions = await _open_decisions(rig, decisions, random.Random(1))
        await _report_idle(rig, "once proposed", idle)
        await _restart_everything(rig)
        await _report_idle(rig, "after a restart", idle)
        async with rig.connect(_LATE_OWNER) as owner:
            waits = sorted(1000 * wait for wait in await _cast_last_ballots(owner, questions))
        print(
            f"closed after the last ballot: median {statistics.median(waits):.0f} ms,"
            f" 99% within {waits[len(waits) * 99 // 100]:.0f} ms, slowest {waits[-1]:.0f} ms"
        )
        async with rig.connect("proposer") as client:
            for id, options in questions.items():
                finding = (await client.wait(id)).finding
                assert (finding.status, finding.winner) == local_outcome(options), id
        print(f"all {decisions:,} are confirmed, with the local rule's winner")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--decisions", type=click.IntRange(min=1), default=10_000)
@click.option("--servers", type=click.Choice([1, 3]), default=1)
@click.option("--workers", type=click.IntRange(min=1), default=1)
@click.option("--idle", default=30.0, help="Seconds to watch, before and after the restart.")
def main(**settings) -> None:
    with tempfile.TemporaryDirectory(prefix="parley-idle-") as folder:
        run_until_signalled(_measure(Path(folder), **settings))


if __name__ == "__main__":
    main()
