"""How the broker's memory and disk grow with each decision, with `--keep` and without.

Memory is nats-server's and the broker command's together. Disk is the streams' folder; the archive
is shown beside it. Growth is the slope through the readings, which begin after a fifth of the run.
Each reading waits until the newest decisions have been archived.
"""

import asyncio
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from benchmarks.compare import ROOT
from parley.bus.names import JETSTREAM_API, Names
from parley.cli.terminal import print_table
from parley.runtime.tasks import run
from rigs.chaos.process import parley
from rigs.chaos.rig import SPEC, Rig, draw_options, running_rig

_IN_FLIGHT = 50
_READINGS = 20
_SHARE = 1 / 5


class Reading(NamedTuple):
    decisions: int
    memory: int
    streams: int
    archive: int


def read(rig: Rig, decisions: int) -> Reading:
    server, data = psutil.Process(rig.brokers.nodes[0].pid), rig.trial.folder / "broker"
    memory = sum(process.memory_info().rss for process in (server, server.parent()))
    return Reading(decisions, memory, size_of(data / "jetstream"), size_of(data / "archive"))


def size_of(folder: Path) -> int:
    while True:
        try:
            return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        except FileNotFoundError:
            pass  # the server removed a block meanwhile


async def until_archived(rig: Rig) -> None:
    """Confirmations move last, and the newest stays."""
    subject = Names(rig.trial.group.id, JETSTREAM_API).api("STREAM.INFO", "confirm")
    while (await rig.brokers.ask(subject))["state"]["messages"] > 1:
        await asyncio.sleep(0.25)


async def prove(rig: Rig, id: str) -> None:
    trial, receipt, proof = rig.trial, rig.trial.folder / "receipt", rig.trial.folder / "proof"
    group, server = ("--group", trial.group_path), ("--server", rig.brokers.url)
    auditor = ("--key", trial.key("auditor"), "--data", trial.data("auditor"))
    for words in (
        ("receipt", id, "--key", trial.key("Ana"), *server, "--out", receipt),
        ("audit", "prove", id, *auditor, "--out", proof),
        ("verify", receipt, "--proof", proof),
    ):
        if (ran := await parley(*words, *group)).returncode:
            raise SystemExit(f"parley {words[0]} failed: {ran.stdout}{ran.stderr}")


async def soak(decisions: int, keep: str | None) -> list[float]:
    """Bytes of memory, streams and archive for each decision."""
    chance, readings, early = random.Random(0), [], []
    # Beside the checkout, since /tmp is often in memory.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=ROOT) as folder:
        async with (
            running_rig(Path(folder), workers=1, keep=keep) as rig,
            rig.connect("proposer") as client,
        ):

            async def decide(numbers) -> None:
                for number in numbers:
                    found = await client.decide(SPEC.title, draw_options(chance)[:3], 120)
                    if number < 1000:
                        early.append(found.id)

            if keep:
                await decide([0])
                await rig.brokers.nodes[0].until_logged('"archived"')  # members have had notice
            started = time.monotonic()
            for step in range(_READINGS):
                first, end = (n * decisions // _READINGS for n in (step, step + 1))
                numbers = iter(range(first, end))
                await asyncio.gather(*(decide(numbers) for _ in range(_IN_FLIGHT)))
                if keep:
                    await until_archived(rig)
                readings.append(read(rig, end))
            print(f"--keep {keep or 'unset'}: {decisions / (time.monotonic() - started):,.0f}/s")
            rows = [
                [f"{count:,}", *(f"{n / 1e6:.1f} MB" for n in rest)] for count, *rest in readings
            ]
            print_table(["Decisions", "Memory", "Streams", "Archive"], rows[3::4])
            id = chance.choice(early[:-_IN_FLIGHT] or early[:1])
            if keep and await client.bus.read_live("receipt", id):
                raise SystemExit("the first thousand are not archived yet; give more --decisions")
            await prove(rig, id)
            print("A receipt from the first thousand verifies, with its proof.\n", flush=True)
    counts, *columns = zip(*readings[3:], strict=True)
    return [statistics.linear_regression(counts, column).slope for column in columns]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--decisions", type=click.IntRange(min=_READINGS), default=200_000)
@click.option("--keep", default="2s")
def main(decisions: int, keep: str) -> None:
    kept, archived = run(soak(decisions, None)), run(soak(decisions, keep))
    shares = [after / before for before, after in zip(kept[:2], archived, strict=False)]
    rows = [
        ["Without --keep", *(f"{size:,.0f} B" for size in kept)],
        [f"--keep {keep}", *(f"{size:,.0f} B" for size in archived)],
        ["Share", *(f"{share:.0%}" for share in shares), ""],
    ]
    print_table(["Each decision", "Memory", "Streams", "Archive"], rows)
    raise SystemExit(0 if max(shares) < _SHARE else 1)


if __name__ == "__main__":
    main()
