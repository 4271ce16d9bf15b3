"""All that differs between ballot modes in casting, counting and checking.

`Plain` serves sealed and open groups, whose coordinator reads the verdicts. `blind.Blind` serves
blind groups. The steps in `procedure` are the same for all, and ask `method_of` the mode.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from parley.protocol.choice.rules import pick_winner
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import Mismatch
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Random
from parley.protocol.group.modes import BallotMode
from parley.protocol.messages.ballots import (
    VerifiedBallot,
    make_ballot,
    open_verdicts,
    unseal_ballot,
    verify_ballot,
)
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.receipts import AuthenticReceipt, Openings
from parley.protocol.messages.shapes import BallotParcel, Opening, Outcome, OwnBallot

Ballots = Mapping[str, VerifiedBallot]


class Opened(NamedTuple):
    ballot: VerifiedBallot
    vote: Any = None  # in the form that the method counts; None for a decline
    opening: Opening | None = None  # for the readers


class Count(NamedTuple):
    outcome: Outcome
    labels: bytes | None = None


class Checked(NamedTuple):
    """What a member has found of `agreed` or `deadlock`."""

    winner: int | None = None  # also None where this member cannot read it
    verdicts: Mapping[str, Sequence[int]] = {}  # if it replayed the rule
    proved: bool = False  # whether the owners' own circuit vouches for the outcome


class Method(Protocol):
    needs_seed: bool
    stops_unnamed: bool  # whether a decision can be `declined` by nobody in particular

    def cast(
        self,
        identity: Identity,
        proposal: VerifiedProposal,
        verdicts: Sequence[int],
        seed: bytes | None,
        random: Random,
    ) -> OwnBallot: ...

    def open(
        self,
        identity: Identity,
        proposal: VerifiedProposal,
        owner: str,
        data: bytes,
        stored_at: int,
    ) -> Opened:
        """What is in `owner`'s slot. Raises unless it is a valid ballot."""

    def count(
        self, proposal: VerifiedProposal, ballots: Ballots, votes: Mapping[str, Any]
    ) -> Count:
        """Once every owner has voted."""

    def check(
        self,
        proposal: VerifiedProposal,
        receipt: AuthenticReceipt,
        ballots: Ballots,
        openings: Openings | None,
    ) -> Checked:
        """Of a receipt that says `agreed` or `deadlock`, and holds every owner's ballot."""

    def to_recount(self, receipt: AuthenticReceipt, ballots: Ballots) -> Collection[str]:
        """The owners whose slots an auditor must open itself."""


def decide(proposal: VerifiedProposal, verdicts: Mapping[str, Sequence[int]]) -> Outcome:
    """The outcome once every owner has voted: for the coordinator and for whoever replays it."""
    winner = pick_winner(proposal.body.terms.rule, [verdicts[name] for name in proposal.owners])
    return Outcome("deadlock") if winner is None else Outcome("agreed", winner)


class Plain:
    needs_seed = stops_unnamed = False

    def cast(
        self,
        identity: Identity,
        proposal: VerifiedProposal,
        verdicts: Sequence[int],
        seed: bytes | None,
        random: Random,
    ) -> OwnBallot:
        return make_ballot(identity, proposal, verdicts, random)

    def open(
        self,
        identity: Identity,
        proposal: VerifiedProposal,
        owner: str,
        data: bytes,
        stored_at: int,
    ) -> Opened:
        parcel = unseal_ballot(identity, data, owner, BallotParcel)
        ballot = verify_ballot(identity.group, proposal, parcel.ballot, stored_at, owner)
        if ballot.commitment is None:
            return Opened(ballot)
        return Opened(ballot, open_verdicts(proposal, ballot, parcel.opening), parcel.opening)

    def count(
        self, proposal: VerifiedProposal, ballots: Ballots, votes: Mapping[str, Sequence[int]]
    ) -> Count:
        return Count(decide(proposal, votes))

    def check(
        self,
        proposal: VerifiedProposal,
        receipt: AuthenticReceipt,
        ballots: Ballots,
        openings: Openings | None,
    ) -> Checked:
        """With `openings`: they are the verdicts signed, and the rule picks the same winner."""
        outcome = receipt.body.outcome
        if openings is None:
            return Checked(outcome.winner)
        try:
            verdicts = {
                owner: open_verdicts(proposal, ballot, openings.get(owner))
                for owner, ballot in ballots.items()
            }
        except CheckFailed as error:
            raise receipt.fault(error.code, error.detail, Mismatch) from None
        if decide(proposal, verdicts) != outcome:
            raise receipt.fault("wrong_winner", "the rule gives another outcome")
        return Checked(outcome.winner, verdicts)

    def to_recount(self, receipt: AuthenticReceipt, ballots: Ballots) -> Collection[str]:
        return ()  # the verdicts come with the receipt


def method_of(mode: BallotMode) -> Method:
    if mode.circuit is None:
        return Plain()
    from parley.protocol.decision.blind import Blind

    return Blind()
