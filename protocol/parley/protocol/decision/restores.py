"""What an owner does when a broker, restored from a backup, shows an id for the second time."""

from typing import Literal

from parley.protocol.messages.ballots import digest_of
from parley.protocol.messages.proposals import AuthenticProposal, VerifiedProposal
from parley.protocol.messages.shapes import DECIDED, OwnBallot

Response = Literal["resend", "answer", "decline"]


def respond_again(
    proposal: AuthenticProposal, ballot: OwnBallot | None, outcome: str | None
) -> Response:
    """`ballot` is what the owner signed for this id before, and `outcome` what it saw come of it.

    A new answer gives the id no second confirmed outcome, because an auditor signs only one. But
    the readers of an open group do not wait for auditors, so there the owner stops the decision.
    So does one that has sent a blind ballot: whatever the broker shows, an id gets only one.
    """
    if ballot and digest_of(ballot) == proposal.digest:
        return "resend"
    if ballot and ballot.blind:
        return "decline"
    if outcome in DECIDED and isinstance(proposal, VerifiedProposal):
        roster = proposal.roster
        return "decline" if roster.auditors and not roster.mode.relies_on_auditors else "answer"
    return "answer"
