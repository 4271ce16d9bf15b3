"""Sends a saved ballot. The daemon and `parley answer` both end here."""

import os

from parley.bus.bus import Bus
from parley.bus.stored import Stored
from parley.owner.records import Records
from parley.protocol.wire.ballots import seal_ballot, unseal_ballot
from parley.protocol.wire.messages import BallotParcel
from parley.protocol.wire.seat import Seat


async def send_ballot(
    bus: Bus, seat: Seat, records: Records, id: str, ballot: BallotParcel
) -> None:
    sealed = seal_ballot(seat, ballot, os.urandom)
    if earlier := await bus.store("ballot", id, sealed, seat.name):
        await adopt_stored(seat, records, earlier)


async def adopt_stored(seat: Seat, records: Records, stored: Stored) -> None:
    """The ballot in our slot is the one that counts, whatever the database has."""
    counted = unseal_ballot(seat, stored.data, seat.name)
    if counted != records.ballot(stored.id):
        await records.adopt(stored.id, counted)
