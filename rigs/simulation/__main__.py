"""Run seeded schedules of faults against the protocol core, or replay one step by step."""

import argparse
import sys
import time
from collections import Counter
from functools import partial
from multiprocessing import Pool

from parley.protocol.group.modes import MODES
from rigs.simulation.run import simulate
from rigs.simulation.world import Violation

_BATCH = 500


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=1_000_000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--processes", type=int, help="by default, one for each core")
    parser.add_argument("--mode", choices=sorted(MODES), help="by default, each seed picks one")
    parser.add_argument("--replay", type=int, metavar="SEED")
    given = parser.parse_args()
    if given.replay is not None:
        simulate([given.replay], given.mode, trace=print)
        return
    seeds = range(given.first, given.first + given.schedules)
    batches = [seeds[start : start + _BATCH] for start in range(0, len(seeds), _BATCH)]
    counts, began = Counter(), time.monotonic()
    with Pool(given.processes) as pool:
        try:
            for batch in pool.imap_unordered(partial(simulate, mode=given.mode), batches):
                counts += batch
        except Violation as violation:
            sys.exit(str(violation))
    rate = len(seeds) / (time.monotonic() - began)
    print(f"{len(seeds):,} schedules passed, {rate:,.0f} a second")
    print(", ".join(f"{name} {count:,}" for name, count in sorted(counts.items())))


if __name__ == "__main__":
    main()
