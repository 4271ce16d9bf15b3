"""Blind groups beside the peer's signed HTTP mode, which hides nothing and has only one rule."""

from typing import NamedTuple

import click

from benchmarks.compare import (
    SIZES,
    Document,
    by_role,
    figure,
    options,
    our_group,
    print_setting,
    seconds_used,
    time_calls,
    time_peer,
)
from parley.cli.terminal import print_table
from parley.protocol.choice.rules import Rule
from parley.protocol.garbling import RULES
from parley.runtime.tasks import run
from parley.sandbox.processes import Processes
from rigs.specs import make_spec


class Cost(NamedTuple):
    """Of one decision."""

    median_ms: float
    owner_ms: float  # one owner's processor time
    stored_kb: float


def bytes_stored(processes: Processes) -> int:
    return sum(path.stat().st_size for path in (processes.trial.folder / "broker").rglob("*.blk"))


async def measure(document: Document, rule: Rule, seconds: float) -> Cost:
    async with our_group(document, rule, "blind") as (decide, processes):
        owners = by_role(processes)["owner"]
        before = seconds_used(owners)
        timing = await time_calls(decide, seconds)
        used, count = (seconds_used(owners) - before) / len(owners), len(timing.samples)
        return Cost(timing.median_ms, 1000 * used / count, bytes_stored(processes) / 1000 / count)


@click.command(help=__doc__)
@options
def main(seconds: float, seed: int) -> None:
    rows = []
    for size in SIZES:
        document = make_spec(*size, seed)
        peer = time_peer(document, "network", seconds).median_ms
        for rule in RULES:
            ours, work = run(measure(document, rule, seconds)), "{}x{}, {}".format(*size, rule)
            click.echo(f"{work}: {(ratio := f'{peer / ours.median_ms:.2f}x')}", err=True)
            times = [figure(peer, "ms"), figure(ours.median_ms, "ms")]
            costs = [figure(ours.owner_ms, "ms"), figure(ours.stored_kb, "kB")]
            rows.append([work, *times, ratio, *costs])
    print_setting(seed)
    print_table(["Median blind decision", "Peer", "Parley", "Ratio", "One owner", "Stored"], rows)


if __name__ == "__main__":
    main()
