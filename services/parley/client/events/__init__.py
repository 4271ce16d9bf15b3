"""Confirmed and refuted outcomes as a stream of CloudEvents. See docs/events.md."""

from parley.client.events.event import CONFIRMED, REFUTED, Event

__all__ = ["CONFIRMED", "REFUTED", "Event"]
