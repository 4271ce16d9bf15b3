"""This machine's clock, in the protocol's unit. Deadlines go by the broker's clock instead."""

import time


def now() -> int:
    return time.time_ns() // 1_000_000
