"""`python skewed.py FILE ARGUMENTS...` is `parley ARGUMENTS...` on a wrong clock.

The clock is ahead by the seconds in FILE, which may change while it runs.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parley.cli import main


def set_skew(file: Path, seconds: float) -> None:
    new = file.with_suffix(".new")
    new.write_text(str(seconds))
    new.replace(file)


@contextmanager
def skewed_by(file: Path) -> Iterator[None]:
    true_time, skew, done = time.time_ns, float(file.read_text()), threading.Event()

    def follow() -> None:
        nonlocal skew
        while not done.wait(0.1):
            skew = float(file.read_text())

    threading.Thread(target=follow, daemon=True).start()
    time.time_ns = lambda: true_time() + round(skew * 1e9)
    try:
        yield
    finally:
        time.time_ns = true_time
        done.set()


if __name__ == "__main__":
    with skewed_by(Path(sys.argv.pop(1))):
        main()
