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

from benchmarks.chaos.process import Process
from benchmarks.chaos.rig import SPEC, draw_options, local_outcome, running_rig
from parley.broker.binary import dotted, find_binary
from parley.client import Client
from parley.runtime.tasks import run_until_signalled


class Case(NamedTuple):
    servers: int
    frozen_for: float  # before it is killed
    target: float


CASES = {
    "killed-worker": Case(1, 0.2, 3),  # frozen first, so that it is sure to die with work in hand
    "killed-leader": Case(3, 0, 10),
    "frozen-leader": Case(3, 60, 10),  # as after a power cut, when no connection is reset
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
    async with asyncio.TaskGroup() as tasks:
        decisions = []

        async def load(seconds: float) -> None:
            for _ in range(round(seconds * _A_SECOND)):
                await asyncio.sleep(1 / _A_SECOND)
                decisions.append(tasks.create_task(_decide(client, chance)))

        await load(1 + chance.random())
        await asyncio.sleep(chance.random() / 200)  # into the middle of the last decision
        victim.send(signal.SIGSTOP)
        kill = asyncio.get_running_loop().call_later(case.frozen_for, victim.send, signal.SIGKILL)
        struck = time.monotonic()
        await load(_LOAD_AFTER_FAULT)
    kill.cancel()
    times = (decision.result() for decision in decisions)
    return max(ended - max(started, struck) for started, ended in times)


async def _measure(folder: Path, case: Case, trials: int, chance: random.Random) -> list[float]:
    servers, waits = case.servers, []
    async with running_rig(folder, servers=servers) as rig, rig.connect("proposer") as client:
        for _ in range(trials):
            victim = await rig.brokers.leader() if servers > 1 else chance.choice(rig.workers)
            waits.append(await _trial(client, victim, case, chance))
            await victim.end()
            await victim.start()
            await asyncio.sleep(_REJOIN if servers > 1 else 0)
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
