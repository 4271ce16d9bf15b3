"""The median time of each call of the Python client, at a usual size and at ten times that."""

import statistics
import time
from collections.abc import Awaitable, Callable

from benchmarks.commands import print_columns
from benchmarks.compare import our_group
from parley.client import connect
from parley.runtime.tasks import run
from rigs.specs import make_spec

SIZES = [(20, 5), (200, 50)]
_CALLS = 21


async def median(call: Callable[[], Awaitable[object]]) -> str:
    times = []
    for _ in range(_CALLS):
        started = time.perf_counter()
        await call()
        times.append(time.perf_counter() - started)
    return f"{1000 * statistics.median(times):.1f} ms"


async def time_size(spec: dict) -> dict[str, str]:
    async with our_group(spec) as (_, processes):
        trial, question = processes.trial, (spec["title"], spec["options"])
        key = trial.key("proposer")
        async with connect(processes.url, group=trial.group_path, key=key) as client:
            id = (await client.decide(*question, 120)).id

            async def watch() -> None:
                async for _ in client.watch(follow=False):
                    pass

            calls = {
                "decide": lambda: client.decide(*question, 120),
                f"watch, {_CALLS + 1} events": watch,
                "look_up": lambda: client.look_up(id),
                "wait": lambda: client.wait(id),
                "summary": lambda: client.summary(id),
                "summaries(20)": lambda: client.summaries(20),
                "recent(20)": lambda: client.recent(20),
                "propose": lambda: client.propose(*question),
            }
            return {name: await median(call) for name, call in calls.items()}


def main() -> None:
    sizes = {"{}x{}".format(*size): run(time_size(make_spec(*size, 0))) for size in SIZES}
    print_columns("Options x owners", sizes)


if __name__ == "__main__":
    main()
