"""Bytes stored for each decision: `python -m deploy.sizing [OPTIONSxOWNERS ...]` in a clone."""

import sys
import tempfile
from pathlib import Path

from parley.client import connect
from parley.protocol.choice.spec import parse_spec
from parley.runtime.tasks import run
from parley.sandbox.folder import write_trial
from parley.sandbox.processes import running
from rigs.specs import make_spec

DECISIONS = 200
HOLDERS = ("broker", "data/owner-0", "data/auditor")


async def stored(options: int, owners: int, decisions: int) -> list[int]:
    """The size of each holder's folder, once every process has stopped."""
    spec = parse_spec(make_spec(options, owners, seed=1))
    with tempfile.TemporaryDirectory() as folder:
        trial = write_trial(Path(folder), spec)
        async with (
            running(trial, ["--per-hour", str(DECISIONS)]) as processes,
            connect(processes.url, group=trial.group_path, key=trial.key("proposer")) as client,
        ):
            for _ in range(decisions):
                await client.decide(spec.title, spec.options, timeout=120)
        files = [[p for p in Path(folder, name).rglob("*") if p.is_file()] for name in HOLDERS]
        return [sum(path.stat().st_size for path in paths) for paths in files]


async def main(sizes: list[str]) -> None:
    print("| Options x owners | Broker | Each owner | Auditor |\n|---|---|---|---|")
    for size in sizes:
        options, owners = map(int, size.split("x"))
        empty, full = await stored(options, owners, 0), await stored(options, owners, DECISIONS)
        growth = [(after - before) / DECISIONS for before, after in zip(empty, full, strict=True)]
        print(f"| {size} |", *(f"{each / 1000:.1f} kB |" for each in growth), flush=True)


if __name__ == "__main__":
    run(main(sys.argv[1:] or ["3x3", "20x5", "100x10", "200x50"]))
