"""What an owner does when a broker, restored from a backup, shows an id for the second time."""

from typing import Literal

from parley.protocol.messages.proposals import AuthenticProposal, VerifiedProposal
from parley.protocol.messages.shapes import DECIDED, Ballot, BallotParcel, decode

Response = Literal["resend", "answer", "decline"]


def respond_again(
    proposal: AuthenticProposal, ballot: BallotParcel | None, outcome: str | None
) -> Response:
    """`ballot` is what the owner signed for this id before, and `outcome` what it saw come of it.

    A new answer gives the id no second confirmed outcome, because an auditor signs only one. But
    the readers of an open group do not wait for auditors, so there the owner stops the decision.
    """
    if ballot and decode(ballot.ballot.body, Ballot, "it", None).proposal == proposal.digest:
        return "resend"
    if outcome in DECIDED and isinstance(proposal, VerifiedProposal):
        roster = proposal.roster
        return "decline" if roster.auditors and not roster.mode.relies_on_auditors else "answer"
    return "answer"
