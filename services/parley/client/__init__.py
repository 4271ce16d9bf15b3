"""Proposes decisions and looks them up. See docs/python.md."""

from parley.bus.endpoint import Endpoint
from parley.bus.errors import BusError
from parley.client.client import Client, Progress, connect
from parley.client.standing import Standing, Unconfirmed
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.trust import Refuted, Superseded

__all__ = [
    "BusError",
    "Client",
    "Endpoint",
    "Finding",
    "Progress",
    "Refuted",
    "Standing",
    "Superseded",
    "Unconfirmed",
    "connect",
]
