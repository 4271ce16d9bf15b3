"""How long a small decision waits beside large, hung or many others, or behind a backlog."""

import asyncio
import random
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import click
import psutil
import structlog

from parley.client import Client
from parley.owner import run_owner
from parley.owner.policy import Policy
from parley.owner.sheet_store import SheetSource
from parley.protocol import PreferenceSheet
from parley.runtime.tasks import run_until_signalled
from rigs.chaos.rig import OWNERS, SPEC, Rig, draw_options, running_rig

_DAY = 86_400
_OWNER = OWNERS[-1]
_SMALL = draw_options(random.Random(0))


async def _small(client: Client) -> float:
    """Seconds from proposing to the confirmed outcome."""
    began = time.monotonic()
    finding = await client.decide(SPEC.title, _SMALL, 120)
    assert finding.status == "agreed", finding.status
    return time.monotonic() - began


async def _slowest(client: Client, seconds: float) -> str:
    waits, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        waits.append(await _small(client))
        await asyncio.sleep(0.2)
    return f"slowest of {len(waits)} small decisions {max(waits):.2f} s"


async def _propose(client: Client, count: int, options: object, topic: str | None = None) -> None:
    for start in range(0, count, 50):
        batch = range(min(50, count - start))
        await asyncio.gather(*(client.propose("Other", options, _DAY, topic=topic) for _ in batch))


async def _beside_owner(rig: Rig, sheet: SheetSource, measure: Awaitable[str]) -> str:
    """With one owner in this process."""
    await rig.daemons[_OWNER].end()
    trial = rig.trial
    files = {"group": trial.group_path, "key": trial.key(_OWNER), "data": trial.data(_OWNER)}
    owner = asyncio.create_task(
        run_owner(sheet, rig.brokers.url, policy=Policy(per_hour=10**8), **files)
    )
    try:
        return await measure
    finally:
        owner.cancel()
        with suppress(asyncio.CancelledError):
            await owner


async def _grids(rig: Rig, client: Client, count: int) -> str:
    grid = {"Ana": list(range(100)), "Bob": list(range(50)), "Cara": list(range(50))}
    worker, peak, waits = psutil.Process(rig.workers[0].pid), 0, []
    began = time.monotonic()
    await _propose(client, count, {"grid": grid})
    while (await client.bus.bounds("confirm")).messages < count + len(waits):
        waits.append(await _small(client))
        peak = max(peak, worker.memory_info().rss)
        await asyncio.sleep(0.5)
    return (
        f"slowest of {len(waits)} small decisions {max(waits):.2f} s;"
        f" coordinator {peak / 1e6:.0f} MB; all confirmed in {time.monotonic() - began:.0f} s"
    )


async def _hung(rig: Rig, client: Client, count: int) -> str:
    async def hangs(_: object) -> None:
        await asyncio.Event().wait()

    await _propose(client, count, _SMALL, "hung")
    for _ in range(3):
        await _propose(client, 1, [{"brochure": "x" * 3_500_000}], "hung")
    sheets = {"hung": PreferenceSheet(_OWNER, utility=hangs), "default": PreferenceSheet(_OWNER)}
    return await _beside_owner(rig, sheets, _slowest(client, 3))


async def _waiting(rig: Rig, client: Client, count: int) -> str:
    folder, text = rig.trial.folder / "topics", rig.trial.sheet(_OWNER).read_text()
    folder.mkdir()
    (folder / "default.json").write_text(text)

    async def measure() -> str:
        await _propose(client, count, _SMALL, "no sheet")
        while (await client.bus.bounds("ballot")).messages < count * (len(OWNERS) - 1):
            await asyncio.sleep(0.5)
        (folder / "default.json").write_text(f"{text}\n")
        return await _slowest(client, 3)

    return await _beside_owner(rig, folder, measure())


async def _backlog(rig: Rig, client: Client, count: int) -> str:
    await asyncio.gather(*(daemon.end() for daemon in rig.daemons.values()))
    await _propose(client, count, _SMALL)
    await asyncio.gather(*(daemon.start() for daemon in rig.daemons.values()))
    return await _slowest(client, 5)


_CASES: dict[str, tuple[Callable[[Rig, Client, int], Awaitable[str]], int]] = {
    "grids": (_grids, 100),
    "hung": (_hung, 200),
    "waiting": (_waiting, 10_000),
    "backlog": (_backlog, 20_000),
}


async def _measure(folder: Path, case: str, count: int | None) -> None:
    run, usual = _CASES[case]
    async with running_rig(folder, workers=1) as rig, rig.connect("proposer") as client:
        print(f"{case}, {count or usual:,}: {await run(rig, client, count or usual)}", flush=True)


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(_CASES)))
@click.option("--count", type=click.IntRange(min=1), help="How many other decisions.")
def main(cases: tuple[str, ...], count: int | None) -> None:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    for case in cases or _CASES:
        with tempfile.TemporaryDirectory(prefix="parley-fairness-") as folder:
            run_until_signalled(_measure(Path(folder), case, count))


if __name__ == "__main__":
    main()
