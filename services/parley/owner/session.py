"""The person's side of an owner: reads a decision, and gives a waiting one its ballot.

It works on the daemon's database whether or not the daemon runs. The database takes one ballot
for an id, so the two can race and still sign only one.
"""

from contextlib import suppress

from parley.bus.bus import Bus, open_bus
from parley.bus.endpoint import Endpoint
from parley.bus.errors import BusError, Unreachable
from parley.bus.names import is_id
from parley.files.membership import Membership
from parley.owner.records import Entry, Records
from parley.owner.sending import send_ballot
from parley.protocol.errors import InputError
from parley.protocol.faults import NotARecipient
from parley.protocol.group.identity import Identity
from parley.protocol.messages.proposals import (
    InvalidProposal,
    VerifiedProposal,
    admit,
    open_proposal,
    verify_proposal,
)
from parley.protocol.messages.shapes import BallotParcel
from parley.protocol.times import to_instant

_BY_HAND = "by hand"


async def fetch_proposal(bus: Bus, identity: Identity, id: str) -> VerifiedProposal:
    if (stored := await bus.read("proposal", id)) is None:
        raise InputError(f"the broker holds no decision {id}")
    try:
        return _valid(open_proposal(identity, id, stored.data, stored.time))
    except NotARecipient:
        raise InputError(f"{identity.name} takes no part in decision {id}") from None


def _valid(proposal: VerifiedProposal | InvalidProposal) -> VerifiedProposal:
    if isinstance(proposal, InvalidProposal):
        raise InputError(f"decision {proposal.id} is invalid: {proposal.reason}")
    return proposal


class OwnerSession:
    def __init__(self, records: Records, membership: Membership, endpoint: Endpoint) -> None:
        self.records, self.membership, self._endpoint = records, membership, endpoint

    def full_id(self, start: str) -> str:
        """A whole id need not be in the database: the daemon may have been away."""
        start = start.strip().lower()
        return start if is_id(start) else self.records.find(start).id

    async def proposal(self, id: str) -> VerifiedProposal:
        identity = self.membership.identity()
        if signed := self.records.proposal(id):
            return _valid(verify_proposal(identity.group, id, signed, self.records.find(id).asked))
        async with open_bus(self._endpoint, self.membership) as bus:
            return await fetch_proposal(bus, identity, id)

    async def waiting(self, id: str) -> VerifiedProposal:
        """The proposal, if it can still be answered as far as anyone can tell."""
        self._require_waiting(id)
        proposal, name = _valid(admit(await self.proposal(id))), self.membership.identity().name
        if name not in proposal.owners:
            raise InputError(f"{name} is not one of the owners of decision {id}")
        with suppress(Unreachable):
            async with open_bus(self._endpoint, self.membership) as bus:
                self._require_in_time(id, proposal.body.deadline)
                if await bus.read("receipt", id):
                    raise InputError(f"decision {id} has closed; see `parley status {id}`")
                if await bus.read("ballot", id, name):
                    raise InputError(f"decision {id} is already answered")
        self._require_in_time(id, proposal.body.deadline)  # with no broker, by our own clock
        return proposal

    async def save(self, proposal: VerifiedProposal, ballot: BallotParcel) -> None:
        await self.waiting(proposal.id)  # a person may have thought for a long time
        entry = Entry.of(proposal, "answered" if ballot.opening else "declined", _BY_HAND)
        if not (
            await self.records.add(entry, self.membership.now(), None, ballot, proposal.signed)
            or await self.records.answer(proposal.id, ballot, _BY_HAND)
        ):
            raise InputError(f"decision {proposal.id} was answered or closed a moment ago")

    async def is_unsent(self, id: str) -> bool:
        if self.records.ballot(id) is None or self.records.proposal(id) is None:
            return False
        with suppress(Unreachable):
            async with open_bus(self._endpoint, self.membership):
                pass  # which sets the membership's clock by the broker's
        return self.membership.now() <= self.records.find(id).deadline

    async def send(self, id: str) -> BusError | None:
        """Send the saved ballot. After a failure, which is returned, the daemon goes on trying."""
        ballot = self.records.ballot(id)
        assert ballot is not None
        try:
            async with open_bus(self._endpoint, self.membership) as bus:
                await send_ballot(bus, self.membership.identity(), self.records, id, ballot)
        except BusError as error:
            return error
        await self.records.release(id)
        if self.records.ballot(id) != ballot:
            raise InputError(f"decision {id} was already answered, and that ballot counts")
        return None

    def _require_waiting(self, id: str) -> None:
        if not self.records.knows(id):
            return
        entry = self.records.find(id)
        if entry.state in ("answered", "declined"):
            raise InputError(f"decision {id} is already {entry.state}, and a ballot cannot change")
        if entry.state == "missed":
            self._require_in_time(id, entry.deadline)
            raise InputError(f"decision {id} has closed; see `parley status {id}`")

    def _require_in_time(self, id: str, deadline: int) -> None:
        if self.membership.now() > deadline:
            time = to_instant(deadline).isoformat(timespec="seconds")
            raise InputError(f"decision {id} has expired: its deadline was {time}")
