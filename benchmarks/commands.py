"""Time and peak memory of each command, from a usual size up to the limits.

Every command runs under a 1 GB memory cap, against a group whose daemons are up and at rest.
"""

import asyncio
import compileall
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.compare import ROOT, by_role, our_group, seconds_used
from parley.cli.terminal import print_table
from parley.client import Joining, invite
from parley.client.changes import Changes
from parley.host import run_host
from parley.runtime.tasks import run, started
from parley.sandbox.folder import VENUE
from parley.sandbox.processes import Processes
from rigs.specs import make_spec

PARLEY = Path(sys.executable).with_name("parley")
SIZES = {"20x5": (20, 5), "200x50": (200, 50), "50,000x4": (50_000, 4), "5,000x200": (5_000, 200)}
# A child's peak memory counts its parent's at the fork, so a small process goes between.
_LAUNCHER = """
import resource, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    processor: float
    megabytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.processor:.2f}), {self.megabytes} MB"


def compile_sources() -> None:
    """As an installation does. Otherwise each start may compile them again."""
    for folder in ("protocol", "services"):
        compileall.compile_dir(ROOT / folder, quiet=1)


def measure(*command: object, cwd: Path | None = None, exits: int = 0) -> Cost:
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    ran = subprocess.run(launch, cwd=cwd, capture_output=True, text=True, check=True)
    code, seconds, processor, kilobytes = ran.stdout.split()
    if int(code) != exits:
        raise SystemExit(f"{command} exited {code}: {ran.stderr}")
    return Cost(float(seconds), float(processor), int(kilobytes) // 1024)


def grid_spec(options: int, owners: int) -> dict[str, object]:
    grid = {"price": list(range(0, 100_000, 200)), "days": list(range(options // 500))}
    parties = make_spec(1, owners, 0)["parties"]
    return {"grid": {**grid, "certified": [True], "region": ["eu"]}, "parties": parties}


def start_up() -> None:
    commands = {
        "import msgspec, click": (sys.executable, "-c", "import msgspec, click"),
        "parley --help": (PARLEY, "--help"),
        "parley status --help": (PARLEY, "status", "--help"),
        "parley decide, on the venue": (PARLEY, "decide", VENUE),
    }
    samples = [[measure(*command).seconds for command in commands.values()] for _ in range(15)]
    medians = [statistics.median(column) for column in zip(*samples, strict=True)]
    rows = [
        [name, f"{median * 1000:.0f} ms", f"{median / medians[0]:.1f}x"]
        for name, median in zip(commands, medians, strict=True)
    ]
    print_table(["Start-up", "Median", "Ratio"], rows)


def member_commands(processes: Processes) -> Iterator[tuple[str, list[object]]]:
    trial = processes.trial
    owner = trial.names("owner")[0]

    def member(name: str) -> list[object]:
        return ["--key", trial.key(name), "--server", processes.url]

    yield "decide", ["decide", "spec.json"]
    yield "decide --out", ["decide", "spec.json", "--out", "record.json"]
    yield "verify, a local record", ["verify", "record.json"]
    yield "explain", ["explain", "--sheet", trial.sheet(owner), "--options", "options.json"]
    propose = ["propose", "options.json", "--timeout", "5m", "--out", "proposed.json"]
    yield "propose", [*propose, *member("proposer")]
    id = json.loads((trial.folder / "proposed.json").read_text())["id"]
    yield "status ID", ["status", id, *member(owner)]
    yield "status", ["status", *member(owner)]
    yield "watch --once", ["watch", "--once", "--since", "1h", *member("proposer")]
    yield "receipt", ["receipt", id, "--out", "receipt.json", *member("auditor")]
    yield "verify", ["verify", "receipt.json"]
    yield "report", ["report", "receipt.json", "--out", "report.html"]
    yield "history", ["history", "--data", trial.data(owner)]
    yield "inbox", ["inbox", "--data", trial.data(owner)]
    yield "drafts list", ["drafts", "list", "--data", trial.data(owner)]
    yield "prune", ["prune", "--keep", "30d", "--data", trial.data(owner)]
    yield "audit sync", ["audit", "sync", "--data", "copy", *member("proposer")]
    yield "audit verify", ["audit", "verify", "--data", "copy", *member("proposer")]
    yield "audit prove", ["audit", "prove", id, "--data", "copy", "--key", trial.key("proposer")]
    yield "audit log", ["audit", "log", "--data", "copy"]
    yield "group show", ["group", "show", "--history"]
    yield "init", ["init", "trial", "--spec", "spec.json"]
    yield "backup", ["backup", "backup.parley", "--data", trial.data(owner)]
    yield "restore", ["restore", "backup.parley", "--data", "restored"]


async def until_at_rest(processes: Processes) -> None:
    """The owners review each receipt in the background, on the same cores as the next command."""
    daemons = [
        each for role, some in by_role(processes).items() if role == "owner" for each in some
    ]
    while True:
        before = seconds_used(daemons)
        await asyncio.sleep(1)
        if seconds_used(daemons) - before < 0.1 + 0.005 * len(daemons):
            return


async def time_size(document: dict[str, object]) -> dict[str, str]:
    figures = {}
    async with our_group(document) as (_, processes):
        folder = processes.trial.folder
        (folder / "spec.json").write_text(json.dumps(document))
        for name, arguments in member_commands(processes):
            figures[name] = str(await asyncio.to_thread(measure, PARLEY, *arguments, cwd=folder))
            if name == "propose":
                await until_at_rest(processes)
    return figures


async def time_hosted(folder: Path, owners: int) -> dict[str, str]:
    """The commands that need a hosted group, once so many owners have joined it."""
    host, ready = folder / "host", asyncio.Event()
    async with started([run_host("Bench", data=host, port=0, ready=ready)]):
        await ready.wait()
        members = [folder / f"owner-{number}" for number in range(owners)]
        for member in members:
            joining = Joining(invite(host, member.name, ["owner"]).encode(), member)
            await joining.look()
            offered = (await joining.agree()).offered
        for member in members:
            async with Changes(member) as changes:
                await changes.until_offered(offered)
                await changes.accept((await changes.waiting()).fingerprint)
        commands = {
            "status, hosted": ["status", "--data", members[0]],
            "doctor": ["doctor", "--data", members[0]],
            "invite": ["invite", "newcomer", "--role", "owner", "--data", host],
            "backup, of the host": ["backup", folder / "backup.parley", "--data", host],
            "keygen": ["keygen", "newcomer", "--key", "newcomer.key"],
            "schema": ["schema", "spec"],
        }
        return {
            name: str(await asyncio.to_thread(measure, PARLEY, *arguments, cwd=folder))
            for name, arguments in commands.items()
        }


def hosted(owners: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=ROOT) as folder:
        return run(time_hosted(Path(folder), owners))


def print_columns(heading: str, columns: dict[str, dict[str, str]]) -> None:
    names = next(iter(columns.values()))
    rows = [[name, *(column[name] for column in columns.values())] for name in names]
    print_table([heading, *columns], rows)


def refusals() -> None:
    nested: object = 0
    for _ in range(17):
        nested = [nested]
    small = make_spec(1, 2, 0)
    past_limits = {
        "250,001 options": {**small, "options": [{"a": n} for n in range(250_001)]},
        "a grid of 10^12": {
            **small,
            "options": None,
            "grid": dict.fromkeys("abc", tuple(range(10**4))),
        },
        "201 owners": make_spec(1, 201, 0),
        "1,000,200 verdicts": make_spec(5_001, 200, 0),
        "nesting 17 deep": {**small, "options": [{"a": nested}]},
        "10,001 values in a list": {**small, "options": [{"a": list(range(10_001))}]},
    }
    rows = []
    for name, document in past_limits.items():
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(document, file)
            file.flush()
            rows.append([name, f"{measure(PARLEY, 'decide', file.name, exits=2).seconds:.2f} s"])
    print_table(["Refusal of", "Time"], rows)


@click.command()
@click.option("--small", is_flag=True, help="Leave out the sizes at the limits.")
def main(small: bool) -> None:
    compile_sources()
    start_up()
    refusals()
    documents = {name: make_spec(*size, 0) for name, size in SIZES.items()}
    documents["grid 250,000x4"] = grid_spec(250_000, 4)
    sizes = list(documents)[: 2 if small else None]
    click.echo("Elapsed time, processor time in brackets, and peak memory")
    print_columns("Options x owners", {size: run(time_size(documents[size])) for size in sizes})
    print_columns("Hosted", {f"{owners} owners": hosted(owners) for owners in (5, 50)})


if __name__ == "__main__":
    main()
