"""Counts of what this process has done. A label is always one of Parley's own fixed words."""

from collections import Counter

totals: Counter[tuple[str, str]] = Counter()


def add(name: str, label: str) -> None:
    totals[name, label] += 1
