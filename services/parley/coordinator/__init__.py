"""The coordinator: collects ballots, applies the rule, and stores the receipt and audit record."""

from parley.coordinator.worker import run_coordinator

__all__ = ["run_coordinator"]
