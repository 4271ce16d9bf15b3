"""What waits for an owner's person: what its daemon holds, and what the daemon has not seen."""

import asyncio
from typing import NamedTuple

from parley.bus.bus import Bus, open_bus
from parley.bus.endpoint import Endpoint
from parley.bus.open_decisions import open_ids
from parley.files.membership import Membership
from parley.owner.records import Entry, Records
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NotARecipient
from parley.protocol.group.identity import Identity
from parley.protocol.messages.proposals import VerifiedProposal, open_proposal

_UNSEEN = "the daemon has no record of it"
_AT_ONCE = 8  # so that the largest proposals stay under the broker's limit for a slow reader


class Inbox(NamedTuple):
    waiting: list[Entry]  # the most urgent first
    unsent: int  # ballots that are saved, and that the broker has yet to store
    now: int


def held_inbox(records: Records, now: int) -> Inbox:
    """As far as the daemon's folder can tell."""
    held = [entry for entry in records.held() if entry.deadline >= now]
    waiting = [entry for entry in held if entry.state == "waiting"]
    return Inbox(waiting, len(held) - len(waiting), now)


async def whole_inbox(records: Records, membership: Membership, endpoint: Endpoint) -> Inbox:
    """With the open decisions that came while the daemon was stopped, or that its folder lost."""
    unseen: list[Entry | None] = []
    async with open_bus(endpoint, membership) as bus:
        identity, ids = membership.identity(), await open_ids(bus)
        unknown = [id for id in ids if not records.knows(id)]
        held = held_inbox(records, membership.now())  # after `knows`, so that none is in neither
        for start in range(0, len(unknown), _AT_ONCE):
            batch = unknown[start : start + _AT_ONCE]
            unseen += await asyncio.gather(*(_unanswered(bus, identity, id) for id in batch))
    entries = filter(None, [*unseen, *held.waiting])
    waiting = {e.id: e for e in entries if e.id in ids and e.deadline >= held.now}
    return held._replace(waiting=sorted(waiting.values(), key=lambda entry: entry.deadline))


async def _unanswered(bus: Bus, identity: Identity, id: str) -> Entry | None:
    stored, ballot = await asyncio.gather(
        bus.read("proposal", id), bus.read("ballot", id, identity.name)
    )
    if stored is None or ballot:
        return None
    try:
        proposal = open_proposal(identity, id, stored.data, stored.time)
    except (NotARecipient, CheckFailed):
        return None
    if not isinstance(proposal, VerifiedProposal) or identity.name not in proposal.owners:
        return None
    return Entry.of(proposal, "waiting", _UNSEEN)
