"""Keeps an owner's records in step with a broker that may have been restored from a backup."""

import asyncio
from contextlib import suppress

from parley.bus.bus import Bus
from parley.bus.errors import BusError
from parley.bus.stored import Stored
from parley.files.membership import Membership
from parley.owner.records import HistoryEntry, Records
from parley.owner.sending import ProposalLost, send_ballot
from parley.protocol.decision.restores import respond_again
from parley.protocol.errors import ParleyError
from parley.protocol.faults import NotARecipient
from parley.protocol.group.identity import Identity
from parley.protocol.messages.ballots import make_decline
from parley.protocol.messages.proposals import open_proposal
from parley.runtime.logs import log
from parley.runtime.tasks import until_next

_INTERVAL = 0.5


async def notice_repeat(identity: Identity, records: Records, stored: Stored) -> None:
    """A slot is written once, so a known id with another time was lost and proposed again."""
    id = stored.id
    if (earlier := records.find(id)).asked == stored.time:
        return
    with suppress(NotARecipient):
        proposal = open_proposal(identity, id, stored.data, stored.time)
        response = respond_again(proposal, records.ballot(id), earlier.outcome)
        log().warning("proposed_again", id=id, response=response)
        if response == "resend":
            await records.redate(id, stored.time)
        elif response == "answer":
            await records.set_aside(earlier)
        else:
            entry = HistoryEntry.of(proposal, "declined", "this id was decided before a restore")
            decline = make_decline(identity, proposal)
            entry = entry._replace(outcome=earlier.outcome)
            # In one turn of the event loop, and so in one transaction.
            await asyncio.gather(
                records.set_aside(earlier), records.add(entry, stored.time, ballot=decline)
            )


async def resend_lost_ballots(bus: Bus, membership: Membership, records: Records) -> None:
    """Runs until cancelled, and looks once on each new connection.

    A restored broker delivers again the proposals that were unanswered in its backup, except those
    that were held. Their ballots, if they were sent after the backup, must go again unasked.
    """
    checked = None
    while True:
        if (reconnects := bus.connection.reconnects) != checked:
            with suppress(BusError):
                for id in await records.sent_late(membership.now()):
                    await _resend(bus, membership, records, id)
                checked = reconnects
        await asyncio.sleep(until_next(_INTERVAL))


async def _resend(bus: Bus, membership: Membership, records: Records, id: str) -> None:
    if await bus.read("ballot", id, bus.member) is None and (ballot := records.ballot(id)):
        try:
            with suppress(ProposalLost):
                await send_ballot(bus, membership.identity(), records, id, ballot)
        except BusError:
            raise
        except ParleyError as error:
            log().error("ballot_not_resent", id=id, cause=str(error))
