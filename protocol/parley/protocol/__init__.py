"""Parley's pure core: no I/O and no clock."""
