"""Counts of what this process has done. A label is always one of Parley's own fixed words."""

from collections import Counter

# The code of every `CheckFailed`. A test compares these lists with the source.
_CHECKS = """
    altered altered_file bad_ballot bad_proof bad_signature damaged_copy deleted diverged
    duplicated early_timeout forked gap invalid invalid_proposal late_ballot lost_key malformed
    missing_ballot not_a_recipient omitted_ballot owners red_line_crossed reordered retired_key
    rule second_outcome truncated unknown_ballot_key unknown_key unlogged unproven
    unreadable_proposal verdicts wiped withheld wrong_decision wrong_fingerprint wrong_log
    wrong_owner wrong_proposal wrong_rejection wrong_status wrong_verdicts wrong_winner
"""
LABELS = {
    "decisions": ["agreed", "deadlock", "timeout", "declined", "rejected"],
    "proposals": ["waiting", "answered", "declined", "missed"],
    "confirmations": ["confirmed", "refuted"],
    "alarms": _CHECKS.split(),
    "messages_dropped": _CHECKS.split(),
    "retries": ["proposal", "ballot", "receipt", "audit", "confirm"],
}

# Each starts at 0, since Prometheus sees no increase in a series that first appears at 1.
totals = Counter({(name, label): 0 for name, labels in LABELS.items() for label in labels})


def add(name: str, label: str) -> None:
    totals[name, label] += 1
