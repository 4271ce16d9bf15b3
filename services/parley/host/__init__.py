"""One process that runs a whole group's shared services, and admits the members it invites."""

from parley.host.process import run_host

__all__ = ["run_host"]
