"""Sends a saved ballot. The daemon and `parley answer` both end here."""

import os

from parley.bus.bus import Bus
from parley.bus.errors import Reconnected
from parley.bus.stored import Stored
from parley.owner.records import Records
from parley.protocol.errors import InputError
from parley.protocol.wire.ballots import seal_ballot, unseal_ballot
from parley.protocol.wire.messages import BallotParcel
from parley.protocol.wire.seat import Seat


class ProposalLost(InputError):
    pass


async def send_ballot(
    bus: Bus, seat: Seat, records: Records, id: str, ballot: BallotParcel, seen: int | None = None
) -> None:
    """`seen` is the count of reconnects when the proposal came, if it has only just come.

    Otherwise the broker may have been restored since, and a ballot for a proposal that it has lost
    would spoil this owner's slot for the retry.
    """
    if seen is None or seen != bus.connection.reconnects:
        seen = bus.connection.reconnects
        stored = await bus.read_expected("proposal", id)
        if stored is None or stored.time != records.find(id).asked:
            raise ProposalLost(f"the broker no longer holds decision {id} as it was asked")
        await records.note_sent_late(id)
    sealed = seal_ballot(seat, ballot, os.urandom)
    try:
        with bus.connection.pinned(seen):
            earlier = await bus.store("ballot", id, sealed, seat.name)
    except Reconnected:
        await send_ballot(bus, seat, records, id, ballot)
        return
    if earlier:
        await adopt_stored(seat, records, earlier)


async def adopt_stored(seat: Seat, records: Records, stored: Stored) -> None:
    """The ballot in our slot is the one that counts, whatever the database has."""
    counted = unseal_ballot(seat, stored.data, seat.name)
    if counted != records.ballot(stored.id):
        await records.adopt(stored.id, counted)
