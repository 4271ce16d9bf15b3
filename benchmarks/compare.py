"""Parley beside parley-consensus, in one run, on a fresh seed.

Ours runs with its defaults: sealed, encrypted, on disk, confirmed by an auditor, each member in its
own process. Only the owners' hourly budget is raised. Every outcome is checked against the rule.
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from parley.broker.binary import find_binary
from parley.cli.terminal import print_table
from parley.client import connect
from parley.protocol import Agent, run_consensus
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.spec import parse_spec
from parley.protocol.group.modes import ModeName
from parley.protocol.local import decide_spec
from parley.runtime.tasks import run
from parley.sandbox.folder import write_trial
from parley.sandbox.processes import Processes, running
from rigs.specs import make_spec

ROOT = Path(__file__).parent.parent
SIZES = [(3, 3), (20, 5), (100, 10), (200, 50)]  # options and owners
LOCAL_SIZES = [(20, 5), (200, 50)]

Document = dict[str, object]
Decide = Callable[[], Awaitable[None]]


class Timing(NamedTuple):
    samples: list[float]
    elapsed: float

    @property
    def median_ms(self) -> float:
        return statistics.median(self.samples) * 1000

    @property
    def per_second(self) -> float:
        return len(self.samples) / self.elapsed


def time_peer(document: Document, mode: str, seconds: float, in_flight: int = 1) -> Timing:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(document, file)
        file.flush()
        arguments = [ROOT / "benchmarks/peer.py", file.name, mode, str(seconds), str(in_flight)]
        environment = {**os.environ, "PYTHONPATH": str(ROOT / ".peers/0.2.1")}
        return Timing(
            *json.loads(subprocess.check_output([sys.executable, *arguments], env=environment))
        )


@asynccontextmanager
async def our_group(
    document: Document, rule: Rule = "egalitarian", ballots: ModeName = "sealed"
) -> AsyncIterator[tuple[Decide, Processes]]:
    spec = parse_spec(document)
    winner = decide_spec(spec, rule).winner
    # Beside the checkout, since /tmp is often in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=ROOT) as folder:
        trial = write_trial(Path(folder), spec, rule=rule, ballots=ballots)
        async with (
            running(trial, ["--per-hour", "1000000000"]) as processes,
            connect(processes.url, group=trial.group_path, key=trial.key("proposer")) as client,
        ):

            async def decide() -> None:
                found = await client.decide(spec.title, document["options"], timeout=120)
                if not found.confirmed or found.missing or found.winner != winner:
                    raise SystemExit(f"decision {found.id} is not what the rule gives")

            yield decide, processes


def by_role(processes: Processes) -> dict[str, list[psutil.Process]]:
    """The broker is nats-server itself, which `parley broker` supervises. This program proposes."""
    roles = {"proposer": [psutil.Process()]}
    for child in processes.children:
        process = psutil.Process(child.pid)
        roles.setdefault(process.cmdline()[4], []).append(process)
    return roles | {"broker": roles["broker"][0].children(), "supervisor": roles["broker"]}


def seconds_used(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def time_calls(call: Decide, seconds: float, in_flight: int = 1) -> Timing:
    samples: list[float] = []

    async def call_until_the_end() -> None:
        while (started := time.perf_counter()) < begun + seconds:
            await call()
            samples.append(time.perf_counter() - started)

    begun = time.perf_counter()
    await asyncio.gather(*(call_until_the_end() for _ in range(in_flight)))
    return Timing(samples, time.perf_counter() - begun)


async def time_ours(document: Document, seconds: float, *in_flight: int) -> list[Timing]:
    async with our_group(document) as (decide, _):
        return [await time_calls(decide, seconds, count) for count in in_flight]


def time_ours_locally(document: Document, seconds: float) -> Timing:
    agents = [Agent(sheet.owner, sheet) for sheet in parse_spec(document).sheets]

    async def decide() -> None:
        run_consensus(agents, document["options"]).transcript.hash()

    return run(time_calls(decide, seconds))


def figure(value: float, unit: str) -> str:
    return f"{value:,.{2 if value < 10 else 1}f} {unit}"


def row(work: str, peer: float, ours: float, unit: str) -> list[str]:
    ratio = f"{peer / ours if unit == 'ms' else ours / peer:.1f}x"
    click.echo(f"{work}: {ratio}", err=True)
    return [work, figure(peer, unit), figure(ours, unit), ratio]


def options(command: Callable[..., None]) -> Callable[..., None]:
    seconds = click.option(
        "--seconds", default=4.0, show_default=True, help="For each side of each row."
    )
    seed = click.option(
        "--seed", type=int, default=lambda: random.randrange(10**6), help="[default: fresh]"
    )
    return seconds(seed(command))


def print_setting(seed: int) -> None:
    server = ".".join(map(str, find_binary().version))
    click.echo(f"Seed {seed}, {os.cpu_count()} cores, nats-server {server}, parley-consensus 0.2.1")


@click.command(help=__doc__)
@options
def main(seconds: float, seed: int) -> None:
    rows = []
    for size in SIZES:
        document = make_spec(*size, seed)
        peer = time_peer(document, "network", seconds)
        (ours,) = run(time_ours(document, seconds, 1))
        work = "Median decision, {}x{}".format(*size)
        rows.append(row(work, peer.median_ms, ours.median_ms, "ms"))

    document = make_spec(20, 5, seed)
    peer_rate = max(time_peer(document, "network", seconds, n).per_second for n in (1, 2, 4, 8))
    our_rate = max(timing.per_second for timing in run(time_ours(document, seconds, 16, 64, 256)))
    rows.append(row("Decisions a second, 20x5", peer_rate, our_rate, "/s"))

    for size in LOCAL_SIZES:
        document = make_spec(*size, seed)
        peer, ours = time_peer(document, "local", seconds), time_ours_locally(document, seconds)
        work = "In one process with the hash, {}x{}".format(*size)
        rows.append(row(work, peer.median_ms, ours.median_ms, "ms"))

    print_setting(seed)
    print_table(["Work (options x owners)", "Peer", "Parley", "Ratio"], rows)


if __name__ == "__main__":
    main()
