"""How long decisions wait when a worker, or the cluster's leader, is lost under steady load.

A trial's figure is the longest that any decision took to be confirmed and to have its audit
record, counted from the fault or, if it was proposed later, from then.
"""

import asyncio
import random
import signal
import statistics
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path
from typing import NamedTuple

import click

from parley.broker.binary import find_binary
from parley.bus.streams import dotted
from parley.client import Client
from parley.runtime.tasks import run_until_signalled
from rigs.chaos.process import Process
from rigs.chaos.rig import SPEC, draw_options, local_outcome, running_rig


class Case(NamedTuple):
    servers: int
    frozen_for: float
    dead_for: float
    target: float


CASES = {
    # The only worker, frozen first and then replaced, so that it dies with whole decisions in hand.
    "killed-worker": Case(servers=1, frozen_for=0.2, dead_for=0, target=3),
    "killed-leader": Case(servers=3, frozen_for=0, dead_for=15, target=10),
    # As after a power cut, when no connection is reset.
    "frozen-leader": Case(servers=3, frozen_for=15, dead_for=0, target=10),
}

_DAY = 86_400
_A_SECOND = 25
_LOAD_AFTER_FAULT = 3
_REJOIN = 5


async def _decide(client: Client, chance: random.Random) -> tuple[float, float]:
    options, started = draw_options(chance), time.monotonic()
    finding = await asyncio.wait_for(client.decide(SPEC.title, options, _DAY, patience=60), 60)
    while not await client.bus.read("audit", finding.id):
        await asyncio.sleep(0.02)
    assert (finding.status, finding.winner) == local_outcome(options)
    return started, time.monotonic()


async def _trial(client: Client, victim: Process, case: Case, chance: random.Random) -> float:
    decisions = []

    async def load(seconds: float) -> None:
        for _ in range(round(seconds * _A_SECOND)):
            await asyncio.sleep(1 / _A_SECOND)
            decisions.append(asyncio.create_task(_decide(client, chance)))

    async def strike() -> None:
        victim.send(signal.SIGSTOP)
        await asyncio.sleep(case.frozen_for)
        await victim.end()
        await asyncio.sleep(case.dead_for)
        await victim.start()

    await load(1 + chance.random())
    await asyncio.sleep(chance.random() / 200)  # into the middle of the last decision
    struck = time.monotonic()
    await asyncio.gather(strike(), load(_LOAD_AFTER_FAULT))
    return max(ended - max(started, struck) for started, ended in await asyncio.gather(*decisions))


async def _measure(folder: Path, case: Case, trials: int, chance: random.Random) -> list[float]:
    waits, group = [], running_rig(folder, servers=case.servers, workers=1)
    async with group as rig, rig.connect("proposer") as client:
        for _ in range(trials):
            await asyncio.sleep(_REJOIN if case.servers > 1 else 0)
            victim = await rig.brokers.leader() if case.servers > 1 else rig.workers[0]
            waits.append(await _trial(client, victim, case, chance))
    return waits


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--case", "cases", type=click.Choice(CASES), multiple=True, default=list(CASES))
@click.option("--trials", type=click.IntRange(min=1), default=10)
@click.option("--seed", default=1)
def main(cases: tuple[str, ...], trials: int, seed: int) -> None:
    print(f"nats-server {dotted(find_binary().version)}, {_A_SECOND} decisions a second")
    for name in cases:
        case = CASES[name]
        with (
            tempfile.TemporaryDirectory(prefix="parley-failover-") as folder,
            Path(folder, "proposer.log").open("w") as log,
            redirect_stderr(log),
        ):
            waits = run_until_signalled(_measure(Path(folder), case, trials, random.Random(seed)))
        if waits is None:
            raise click.Abort
        figures = f"median {statistics.median(waits):.1f} s, worst {max(waits):.1f} s"
        print(f"{name}: {figures} in {trials} trials (target {case.target} s)", flush=True)


if __name__ == "__main__":
    main()
