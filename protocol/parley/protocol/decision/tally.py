"""The coordinator's count of one decision, and the outcome that follows from it."""

from typing import Any

from parley.protocol.decision.methods import Count, method_of
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import UnknownKey
from parley.protocol.group.identity import Identity
from parley.protocol.messages.ballots import VerifiedBallot
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.shapes import Opening, Outcome, Signed


class Tally:
    def __init__(self, proposal: VerifiedProposal) -> None:
        self.proposal = proposal
        self.unheard = dict.fromkeys(proposal.owners)  # a set that keeps its order
        self.ballots: dict[str, VerifiedBallot] = {}
        self.openings: dict[str, Opening] = {}
        self._method = method_of(proposal.roster.mode)
        self._votes: dict[str, Any] = {}
        self._declined: set[str] = set()
        self.unrecognised: set[str] = set()  # unheard, with a ballot under an unknown key

    def admit(self, identity: Identity, owner: str, data: bytes, stored_at: int) -> None:
        """Count what is in `owner`'s slot. An invalid ballot counts as a decline, and raises.

        One under an unknown key does so only at the deadline: our group file may be behind.
        """
        if owner not in self.unheard or stored_at > self.proposal.body.deadline:
            return
        try:
            self._count(identity, owner, data, stored_at)
        except CheckFailed as error:
            if isinstance(error, UnknownKey):
                self.unrecognised.add(owner)
            else:
                self._declined.add(owner)
                self._mark_heard(owner)
            raise CheckFailed(error.code, error.detail, owner) from None
        self._mark_heard(owner)

    def _mark_heard(self, owner: str) -> None:
        del self.unheard[owner]
        self.unrecognised.discard(owner)

    def _count(self, identity: Identity, owner: str, data: bytes, stored_at: int) -> None:
        ballot, vote, opening = self._method.open(identity, self.proposal, owner, data, stored_at)
        if ballot.commitment is None:
            self._declined.add(owner)
        else:
            self._votes[owner] = vote
        if opening:
            self.openings[owner] = opening
        self.ballots[owner] = ballot

    def counted(self) -> list[Signed]:
        """In the owners' order, not that of arrival."""
        return [self.ballots[owner].signed for owner in sorted(self.ballots)]

    @property
    def is_decisive(self) -> bool:
        """Whether no further ballot could change the status."""
        return bool(self._declined) or not self.unheard

    def count(self) -> Count:
        """Ask only once the tally is decisive or the deadline has passed at the broker."""
        if declined := self._declined or self.unrecognised:
            return Count(Outcome("declined", missing=tuple(sorted(declined))))
        if self.unheard:
            return Count(Outcome("timeout", missing=tuple(self.unheard)))
        return self._method.count(self.proposal, self.ballots, self._votes)
