"""`make bench`, second table: every member is a 150 ms round trip from the broker.

A command's round trips are the time from connecting to hanging up, over 150 ms.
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
from rigs.delay import Relay, open_relay
from rigs.specs import make_spec

ROUND_TRIP = 0.15
_RUNS = 5
_IN_FLIGHT = 50


@asynccontextmanager
async def far_group(trial: Trial) -> AsyncIterator[Relay]:
    processes = Processes(trial)
    async with AsyncExitStack() as relays:
        try:
            await processes.start_broker()
            port = int(processes.url.rpartition(":")[2])
            relay = await relays.enter_async_context(open_relay(port, ROUND_TRIP))
            processes.url = relay.url
            await processes.start_members(["--per-hour", "1000000000"])
            yield relay
        finally:
            await processes.stop()


async def time_command(trial: Trial, relay: Relay, *words: str) -> str:
    command = (PARLEY, *words, "--key", trial.key("proposer"), "--server", relay.url)
    relay.spans.clear()
    runs = [await asyncio.to_thread(measure, *command, cwd=trial.folder) for _ in range(_RUNS)]
    trips = statistics.median(relay.spans) / ROUND_TRIP
    seconds = statistics.median(each.seconds for each in runs)
    return f"{trips:.1f} round trips; {seconds:.2f} s from start to exit"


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
    key = trial.key("proposer")
    async with (
        far_group(trial) as relay,
        connect(relay.url, group=trial.group_path, key=key) as client,
    ):
        rate = await decide_for(client, spec, seconds, _IN_FLIGHT)
        events, replayed = await replay_rate(client)
        return [
            ["parley status, 20 rows", await time_command(trial, relay, "status")],
            ["parley propose", await time_command(trial, relay, "propose", "options.json")],
            [f"watch, replaying {events:,} events", f"{replayed:.0f} a second"],
            [f"Decisions, {_IN_FLIGHT} in flight", f"{rate:.1f} a second"],
        ]


@click.command(help=__doc__)
@click.option("--seconds", default=30.0, show_default=True, help="How long it makes decisions.")
@click.option("--seed", default=0, show_default=True)
def main(seconds: float, seed: int) -> None:
    compile_sources()
    spec = parse_spec(make_spec(20, 5, seed))
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=ROOT) as folder:
        table = run(rows(write_trial(Path(folder), spec), spec, seconds))
    print_table(["At 150 ms, 20x5", "Parley"], table)


if __name__ == "__main__":
    main()
