"""The coordinator's count of one decision, and the outcome that follows from it."""

from collections.abc import Sequence

from parley.protocol.choice.rules import pick_winner
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import UnknownKey
from parley.protocol.group.identity import Identity
from parley.protocol.messages.ballots import open_verdicts, unseal_ballot, verify_ballot
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.shapes import Opening, Outcome, Signed


def decide(proposal: VerifiedProposal, verdicts: dict[str, Sequence[int]]) -> Outcome:
    """The outcome once every owner has voted: for the coordinator and for whoever replays it."""
    winner = pick_winner(proposal.body.terms.rule, [verdicts[name] for name in proposal.owners])
    return Outcome("deadlock") if winner is None else Outcome("agreed", winner)


class Tally:
    def __init__(self, proposal: VerifiedProposal) -> None:
        self.proposal = proposal
        self.unheard = dict.fromkeys(proposal.owners)  # a set that keeps its order
        self.ballots: dict[str, Signed] = {}
        self.openings: dict[str, Opening] = {}
        self._verdicts: dict[str, Sequence[int]] = {}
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
        parcel = unseal_ballot(identity, data, owner)
        ballot = verify_ballot(identity.group, self.proposal, parcel.ballot, stored_at)
        if ballot.owner != owner:
            raise CheckFailed("wrong_owner", f"the slot holds the ballot of {ballot.owner}")
        if ballot.commitment is None:
            self._declined.add(owner)
        else:
            self._verdicts[owner] = open_verdicts(self.proposal, ballot, parcel.opening)
            assert parcel.opening is not None
            self.openings[owner] = parcel.opening
        self.ballots[owner] = ballot.signed

    def counted(self) -> list[Signed]:
        """In the owners' order, not that of arrival."""
        return [self.ballots[owner] for owner in sorted(self.ballots)]

    @property
    def is_decisive(self) -> bool:
        """Whether no further ballot could change the status."""
        return bool(self._declined) or not self.unheard

    def outcome(self) -> Outcome:
        """Ask only once the tally is decisive or the deadline has passed at the broker."""
        if declined := self._declined or self.unrecognised:
            return Outcome("declined", missing=tuple(sorted(declined)))
        if self.unheard:
            return Outcome("timeout", missing=tuple(self.unheard))
        return decide(self.proposal, self._verdicts)
