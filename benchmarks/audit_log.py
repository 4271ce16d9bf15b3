"""How fast a follower catches up with the audit log, and what a proof from its copy costs.

    python -m benchmarks.audit_log [--records 1000000]

Fills a real broker with signed records, then runs `parley audit` as a user would.
"""

import argparse
import asyncio
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from parley import clock
from parley.audit_log.copy import FILE_NAME, LogCopy, inclusion
from parley.broker.config import Listener
from parley.broker.server import Broker
from parley.bus.bus import open_bus
from parley.bus.endpoint import Endpoint
from parley.files import load_spec
from parley.files.membership import Membership
from parley.protocol.log.checkpoints import sign_checkpoint, verify_checkpoint
from parley.protocol.log.proofs import format_proof, parse_proof
from parley.protocol.messages.shapes import AuditRecord
from parley.protocol.messages.signing import sign
from parley.protocol.times import to_instant
from parley.runtime.tasks import run
from parley.sandbox.folder import VENUE, Trial, write_trial

FOLLOWER = "auditor"
PROOFS = 1000
PUBLISHED_AT_ONCE = 256
MEGABYTE = 1_000_000
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


async def fill(trial: Trial, url: str, count: int) -> list[str]:
    """Publish `count` records, and give the ids of some that are spread over the whole log."""
    membership = Membership(trial.group_path, trial.key("coordinator"))
    identity, sample = membership.identity(), []
    wanted = set(random.sample(range(count), min(count, PROOFS)))
    async with open_bus(Endpoint(url), membership) as bus:

        async def publish(number: int) -> None:
            id, now = os.urandom(16).hex(), to_instant(clock.now())
            record = AuditRecord(1, identity.group.id, id, "agreed", now, os.urandom(32).hex())
            await bus.store("audit", id, sign(identity.keys, "audit", msgspec.json.encode(record)))
            if number in wanted:
                sample.append(id)

        for start in range(0, count, PUBLISHED_AT_ONCE):
            await asyncio.gather(*map(publish, range(start, min(start + PUBLISHED_AT_ONCE, count))))
    random.shuffle(sample)
    return sample


def measure_command(trial: Trial, url: str, records: int | None, *words: str) -> None:
    command = [sys.executable, "-m", "parley.cli", "audit", *words, "--data", trial.data(FOLLOWER)]
    command += ["--group", trial.group_path, "--key", trial.key(FOLLOWER)]
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=os.environ | {"NATS_URL": url}, stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"parley audit {words[0]} failed")
    rate = f", {records / seconds:,.0f} records/s" if records else ""
    cpu, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT / MEGABYTE
    print(f"parley audit {words[0]}: {seconds:.2f} s{rate}; {cpu:.2f} s of CPU, {memory:.0f} MB")


def measure_proofs(trial: Trial, ids: list[str]) -> None:
    """Each proof opens the copy, finds the id, reads the path and signs a checkpoint."""
    identity, times = Membership(trial.group_path, trial.key(FOLLOWER)).identity(), []
    for id in ids:
        start = time.perf_counter()
        with LogCopy.existing(trial.data(FOLLOWER), identity.group) as copy:
            tree, row = copy.tree(), next(copy.with_prefix(id))
            proof = format_proof(inclusion(tree, row), sign_checkpoint(identity, tree))
        times.append(1000 * (time.perf_counter() - start))
        path, note = parse_proof(proof)
        assert path.verify(verify_checkpoint(identity.group, note)).id == id
    median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(f"a proof: {median:.2f} ms median, {p99:.2f} ms at p99, of {len(times):,}")


async def main(folder: Path, records: int, verify: bool) -> None:
    trial = write_trial(folder, load_spec(VENUE))
    ready = asyncio.get_running_loop().create_future()
    broker = Broker(trial.group_path, folder / "broker", Listener(port=0))
    serving = asyncio.create_task(broker.run(ready.set_result))
    try:
        await asyncio.wait([ready, serving], return_when=asyncio.FIRST_COMPLETED)
        url = ready.result()
        ids = await fill(trial, url, records)
        print(f"{records:,} records on the broker")
        await asyncio.to_thread(measure_command, trial, url, records, "sync")
        size = (trial.data(FOLLOWER) / FILE_NAME).stat().st_size
        print(f"the copy: {size / MEGABYTE:,.0f} MB on disk")
        measure_proofs(trial, ids)
        await asyncio.to_thread(measure_command, trial, url, None, "prove", ids[0])
        if verify:
            await asyncio.to_thread(measure_command, trial, url, records, "verify")
    finally:
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--verify", action="store_true", help="also time `parley audit verify`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(main(Path(scratch, "group"), arguments.records, arguments.verify))
