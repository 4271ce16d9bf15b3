"""Counts of what this process has done. A label is always one of Parley's own fixed words."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The code of every `CheckFailed`. A test compares these lists with the source.
_CHECKS = """
    altered altered_file archived_id backdated bad_ballot bad_offer bad_proof bad_share
    bad_signature damaged_copy deleted diverged duplicated early_timeout forked gap invalid
    invalid_proposal late_ballot lost_key malformed missing_ballot not_a_recipient not_accepted
    not_listed omitted_ballot other_base owners red_line_crossed reordered retired_key rule
    second_outcome truncated unknown_ballot_key unknown_key unlogged unproven unreadable_ballot
    unreadable_proposal verdicts wiped withheld wrong_blame wrong_decision wrong_fingerprint
    wrong_labels wrong_log wrong_owner wrong_proposal wrong_recipients wrong_rejection
    wrong_status wrong_verdicts wrong_winner
"""
LABELS = {
    "decisions": ["agreed", "deadlock", "timeout", "declined", "rejected"],
    "proposals": ["waiting", "answered", "declined", "missed"],
    "confirmations": ["confirmed", "refuted"],
    "alarms": _CHECKS.split(),
    "messages_dropped": _CHECKS.split(),
    "events": ["confirmed", "refuted"],
    "deliveries": ["delivered", "failed"],
    "retries": ["proposal", "ballot", "receipt", "audit", "confirm"],
}

# Each starts at 0, since Prometheus sees no increase in a series that first appears at 1.
totals = Counter({(name, label): 0 for name, labels in LABELS.items() for label in labels})

# The upper bounds, in seconds, of the buckets that count each decision's time to close.
DECISION_SECONDS = (
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1,
    2.5,
    10,
    60,
    600,
    3600,
    21600,
    86400,
    604800,
)
decisions_by_bucket = [0] * (len(DECISION_SECONDS) + 1)
seconds_by_bucket = [0.0] * (len(DECISION_SECONDS) + 1)

gauges: list[tuple[str, Callable[[], float]]] = []


def time_decision(seconds: float) -> None:
    bucket = bisect_left(DECISION_SECONDS, seconds)
    decisions_by_bucket[bucket] += 1
    seconds_by_bucket[bucket] += max(seconds, 0)


@contextmanager
def gauge(name: str, read: Callable[[], float]) -> Iterator[None]:
    """`read` is called in the event loop, and only for a scrape. Those of one name add up."""
    gauges.append((name, read))
    try:
        yield
    finally:
        gauges.remove((name, read))


def add(name: str, label: str) -> None:
    totals[name, label] += 1
