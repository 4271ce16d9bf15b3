"""Each process's memory over many decisions, which should be flat."""

import asyncio

import click

from benchmarks.compare import by_role, our_group
from parley.cli.terminal import print_table
from parley.runtime.tasks import run
from rigs.specs import make_spec

_IN_FLIGHT = 50
_READINGS = 5


async def soak(decisions: int) -> None:
    async with our_group(make_spec(3, 3, 0)) as (decide, processes):
        watched = {role: members[0] for role, members in by_role(processes).items()}

        async def share() -> None:
            for _ in range(decisions // _READINGS // _IN_FLIGHT):
                await decide()

        rows = []
        for reading in range(1, _READINGS + 1):
            await asyncio.gather(*(share() for _ in range(_IN_FLIGHT)))
            sizes = [f"{process.memory_info().rss / 2**20:.1f} MB" for process in watched.values()]
            rows.append([f"{reading * decisions // _READINGS:,}", *sizes])
    print_table(["Decisions", *watched], rows)


@click.command()
@click.option("--decisions", default=100_000, show_default=True)
def main(decisions: int) -> None:
    run(soak(decisions))


if __name__ == "__main__":
    main()
