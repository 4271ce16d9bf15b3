"""Turns each incoming event into a decision, and acts on its confirmed outcome.

Events are JSON lines on standard input, standing in for a queue or a webhook. With a proposer's
PARLEY_GROUP, PARLEY_KEY and NATS_URL set:

    echo '{"id": "party-17", "venues": [{"venue": "garden", "cost": 600}]}' | python integration.py
"""

import asyncio
import json
import os
import sys

from parley.client import Client, connect


async def handle(client: Client, event: dict) -> None:
    # With the event's id, an event that is delivered twice finds the first decision again.
    # `decide` raises for an outcome that is refuted or unconfirmed, so none is ever acted on.
    outcome = await client.decide(
        f"A venue for {event['id']}", event["venues"], timeout=30, id=event["id"]
    )
    if outcome.status == "agreed":
        print(f"{event['id']}: book the {outcome.decision['venue']}, reference {outcome.id}")
    else:
        print(f"{event['id']}: {outcome.status}, so ask a person")


async def main() -> None:
    server = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
    group, key = os.environ.get("PARLEY_GROUP", "group.toml"), os.environ["PARLEY_KEY"]
    async with connect(server, group=group, key=key) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            await handle(client, json.loads(line))


if __name__ == "__main__":
    asyncio.run(main())
