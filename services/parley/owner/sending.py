"""Sends a saved ballot. The daemon and `parley answer` both end here."""

import os

from parley.bus.bus import Bus
from parley.owner.records import Records
from parley.protocol.wire.ballots import seal_ballot, unseal_ballot
from parley.protocol.wire.messages import BallotParcel
from parley.protocol.wire.seat import Seat


async def send_ballot(
    bus: Bus, seat: Seat, records: Records, id: str, ballot: BallotParcel
) -> None:
    sealed = seal_ballot(seat, ballot, os.urandom)
    if earlier := await bus.store("ballot", id, sealed, seat.name):
        counted = unseal_ballot(seat, earlier.data, seat.name)
        if counted != ballot:
            await records.adopt(id, counted)
