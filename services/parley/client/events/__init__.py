"""Confirmed and refuted outcomes as a stream of CloudEvents. See docs/events.md."""

from parley.client.events.event import CONFIRMED, REFUTED, Event
from parley.client.events.outbox import list_set_aside, retry_set_aside
from parley.client.events.webhook import Webhook

__all__ = ["CONFIRMED", "REFUTED", "Event", "Webhook", "list_set_aside", "retry_set_aside"]
