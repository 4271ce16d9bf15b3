"""How long the console's pages take, with large decisions and a long history."""

import asyncio
import os
import random
import re
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click
import httpx2
import psutil

from parley.cli.terminal import print_table
from parley.owner.presence import announced
from parley.owner.records import HistoryEntry, Records
from rigs.chaos.process import PARLEY
from rigs.chaos.rig import OWNERS, Rig, running_rig

_AT_ONCE = 500
_CALLS = 7


async def _fill_history(rig: Rig, records: Records, count: int) -> None:
    """Unsigned stand-ins, in the broker and the owner's records. No timed page opens one."""
    async with rig.connect("proposer") as proposer, rig.connect("coordinator") as coordinator:
        for _ in range(count // _AT_ONCE):
            ids = [os.urandom(16).hex() for _ in range(_AT_ONCE)]
            past = ("proposer", None, "Past", 3, 0, 0, "answered")
            await asyncio.gather(
                *(proposer.bus.store("proposal", id, b"-") for id in ids),
                *(coordinator.bus.store("receipt", id, b"-") for id in ids),
                *(records.add(HistoryEntry(id, *past), 0) for id in ids),
            )


async def _time_pages(data: Path, pages: list[tuple[str, str, dict | None]]) -> None:
    command = (*PARLEY, "ui", "--data", str(data), "--no-open")
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    try:
        link = (await process.stdout.readline()).decode().split()[-1]
        origin, server, rows = link.partition("/open")[0], psutil.Process(process.pid), []
        async with httpx2.AsyncClient(
            trust_env=False, headers={"Origin": origin}, timeout=60
        ) as http:
            root = origin + re.search(r'href="(.+)/"', (await http.get(link)).text)[1]
            for name, path, form in pages:
                times, before = [], sum(server.cpu_times()[:2])
                for _ in range(_CALLS):
                    started = time.perf_counter()
                    reply = await http.request("POST" if form else "GET", root + path, data=form)
                    reply.raise_for_status()
                    times.append(time.perf_counter() - started)
                    await asyncio.sleep(0.3)
                cpu = (sum(server.cpu_times()[:2]) - before) / _CALLS
                figures = (statistics.median(times), max(times), cpu)
                rows.append([name, *(f"{1000 * seconds:.0f}" for seconds in figures)])
        print_table(["Page", "Median ms", "Slowest ms", "CPU ms"], rows)
    finally:
        process.terminate()
        await process.wait()


async def _run(folder: Path, count: int, history: int) -> None:
    chance = random.Random(0)
    options = [
        {"name": f"Offer {n}", **{owner: chance.randrange(100) for owner in OWNERS}}
        for n in range(count)
    ]
    async with running_rig(folder, workers=1) as rig:
        async with rig.connect("proposer") as client:
            closed = [(await client.decide("Offers", options, 600)).id for _ in range(19)][-1]
            for daemon in rig.daemons.values():
                daemon.destroy()
            waits = await client.propose("Offers", options, 3600)
        data = rig.trial.data("Ana")
        with closing(Records.open(data)) as records:
            await _fill_history(rig, records, history)
        answer = f"/inbox/{waits}"
        pages = [
            ("Inbox", "/", None),
            ("Mark options", answer, None),
            ("Preview marks", answer, {"step": "preview", "how": "marks"}),
            ("Preview a sheet", answer, {"step": "preview", "how": "sheet"}),
            ("Open decision", f"/decisions/{waits}", None),
            ("Closed decision", f"/decisions/{closed}", None),
            ("Its receipt", f"/decisions/{closed}/receipt", None),
            ("Its report", f"/decisions/{closed}/report", None),
            ("One option", f"/decisions/{closed}/options/1", None),
            ("Sheets", "/sheets", None),
            ("Drafts", "/drafts", None),
            ("Group", "/group", None),
            ("List of 20 such decisions", f"/decisions?page={history + 1}", None),
        ]
        with announced(data):  # so that no daemon works through the stand-ins
            await _time_pages(data, pages)


@click.command(help=__doc__)
@click.option("--options", default=10_000, show_default=True)
@click.option("--history", default=100_000, show_default=True)
def main(options: int, history: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_run(Path(folder, "group"), options, history))


if __name__ == "__main__":
    main()
