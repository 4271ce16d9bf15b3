"""Plumbing that knows nothing of the broker: logs, tasks, databases and child processes."""
