"""`make bench`, second table: every member is a 150 ms round trip from the broker.

A command's round trips are the time that the delay adds to it, from start to exit, over 150 ms.
"""

import asyncio
import statistics
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import click

from benchmarks.commands import PARLEY, compile_sources, measure
from benchmarks.compare import ROOT, time_calls
from parley.cli.terminal import print_table
from parley.client import Client, connect
from parley.protocol.choice.spec import Spec, parse_spec
from parley.protocol.local import decide_spec
from parley.runtime.tasks import run
from parley.sandbox.folder import Trial, write_trial
from parley.sandbox.processes import Processes
from rigs.delay import open_relay
from rigs.specs import make_spec

ROUND_TRIP = 0.15
_RUNS = 5
_IN_FLIGHT = 50


@asynccontextmanager
async def group(trial: Trial, round_trip: float) -> AsyncIterator[tuple[Client, list[object]]]:
    """The proposer's client, and its options for a command."""
    processes, key = Processes(trial), trial.key("proposer")
    async with AsyncExitStack() as stack:
        relays = await stack.enter_async_context(AsyncExitStack())
        stack.push_async_callback(processes.stop)
        await processes.start_broker()
        if round_trip:
            port = int(processes.url.rpartition(":")[2])
            processes.url = (await relays.enter_async_context(open_relay(port, round_trip))).url
        await processes.start_members(["--per-hour", "1000000000"])
        async with connect(processes.url, group=trial.group_path, key=key) as client:
            yield client, ["--key", key, "--server", processes.url]


async def time_commands(trial: Trial, member: list[object]) -> list[float]:
    """The median seconds of `status` and of `propose`."""

    def median(*words: str) -> float:
        command = (PARLEY, *words, *member)
        return statistics.median(measure(*command, cwd=trial.folder).seconds for _ in range(_RUNS))

    return await asyncio.to_thread(lambda: [median("status"), median("propose", "options.json")])


async def decide_for(client: Client, spec: Spec, seconds: float, in_flight: int) -> float:
    """Decisions a second. Every outcome is checked against the rule."""
    winner = decide_spec(spec, "egalitarian").winner

    async def decide() -> None:
        found = await client.decide(spec.title, spec.options, timeout=120)
        if not found.confirmed or found.missing or found.winner != winner:
            raise SystemExit(f"decision {found.id} is not what the rule gives")

    return (await time_calls(decide, seconds, in_flight)).per_second


async def replay_rate(client: Client) -> tuple[int, float]:
    started = time.perf_counter()
    count = sum([1 async for _ in client.watch(follow=False)])
    return count, count / (time.perf_counter() - started)


async def rows(trial: Trial, spec: Spec, seconds: float) -> list[list[str]]:
    async with group(trial, 0) as (client, member):
        await decide_for(client, spec, seconds, 64)  # a past to list and to replay
        near = await time_commands(trial, member)
    async with group(trial, ROUND_TRIP) as (client, member):
        rate = await decide_for(client, spec, seconds, _IN_FLIGHT)
        events, replayed = await replay_rate(client)
        far = await time_commands(trial, member)
    status, propose = ((slow - quick) / ROUND_TRIP for slow, quick in zip(far, near, strict=True))
    found = [
        ("`parley status`, 20 rows", f"{status:.1f} round trips, {far[0]:.2f} s", 8, status <= 8),
        ("`parley propose`", f"{propose:.1f} round trips, {far[1]:.2f} s", 6, propose <= 6),
        (f"`watch` replaying {events:,}", f"{replayed:.0f} events a second", 500, replayed >= 500),
        (f"Decisions a second, {_IN_FLIGHT} in flight", f"{rate:.1f}", 75, rate >= 75),
    ]
    return [[work, ours, str(aim), "met" if met else "missed"] for work, ours, aim, met in found]


@click.command(help=__doc__)
@click.option("--seconds", default=15.0, show_default=True, help="Of deciding, near and then far.")
def main(seconds: float) -> None:
    compile_sources()
    spec = parse_spec(make_spec(20, 5, 0))
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=ROOT) as folder:
        table = run(rows(write_trial(Path(folder), spec), spec, seconds))
    print_table(["At 150 ms, 20x5", "Parley", "Target", ""], table)


if __name__ == "__main__":
    main()
