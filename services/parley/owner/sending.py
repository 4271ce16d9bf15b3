"""Sends a saved ballot. The daemon and `parley answer` both end here."""

import os

from parley.bus.bus import Bus, look_twice
from parley.bus.errors import Reconnected
from parley.owner.records import Records
from parley.protocol.errors import InputError
from parley.protocol.group.identity import Identity
from parley.protocol.messages.ballots import digest_of, seal_ballot, unseal_own_ballot
from parley.protocol.messages.shapes import OwnBallot


class ProposalLost(InputError):
    pass


async def send_ballot(
    bus: Bus,
    identity: Identity,
    records: Records,
    id: str,
    ballot: OwnBallot,
    seen: int | None = None,
) -> None:
    """`seen` is the count of reconnects when the proposal came, if it has only just come.

    Otherwise the broker may have been restored since, and a ballot for a proposal that it has lost
    would spoil this owner's slot for the retry.
    """
    if seen is None or seen != bus.connection.reconnects:
        seen = bus.connection.reconnects
        stored = await look_twice(lambda: bus.read("proposal", id), bool)
        if stored is None or stored.time != records.find(id).asked:
            raise ProposalLost(f"the broker no longer holds decision {id} as it was asked")
        await records.note_sent_late(id)
    sealed = seal_ballot(identity, ballot, os.urandom)
    try:
        with bus.connection.pinned(seen):
            earlier = await bus.store("ballot", id, sealed, identity.name)
    except Reconnected:
        await send_ballot(bus, identity, records, id, ballot)
        return
    # The ballot in our slot is the one that counts, whatever the database has.
    if earlier:
        counted = unseal_own_ballot(identity, digest_of(ballot), earlier.data)
        if counted != records.ballot(id):
            await records.adopt(id, counted)
