"""Where a decision's processor time goes, by role, with one decision in flight."""

import click

from benchmarks.compare import SIZES, by_role, our_group, seconds_used, time_calls
from parley.cli.terminal import print_table
from parley.runtime.tasks import run
from rigs.specs import make_spec


async def profile(size: tuple[int, int], seconds: float) -> dict[str, float]:
    async with our_group(make_spec(*size, 0)) as (decide, processes):
        roles = by_role(processes)
        before = {role: seconds_used(members) for role, members in roles.items()}
        timing = await time_calls(decide, seconds)
        used = {role: seconds_used(members) - before[role] for role, members in roles.items()}
    spent = used | {"all": sum(used.values()), "elapsed": timing.elapsed}
    return {name: 1000 * total / len(timing.samples) for name, total in spent.items()}


@click.command(help=__doc__)
@click.option("--seconds", default=10.0, show_default=True, help="For each size.")
def main(seconds: float) -> None:
    found = {size: run(profile(size, seconds)) for size in SIZES}
    names = list(next(iter(found.values())))
    rows = [
        ["{}x{}".format(*size), *(f"{spent[name]:.1f}" for name in names)]
        for size, spent in found.items()
    ]
    print_table(["Mean ms", *names], rows)


if __name__ == "__main__":
    main()
