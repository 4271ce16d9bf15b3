"""Checks of a receipt against the broker's timestamps, which only a live member can read."""

from collections.abc import Mapping

from parley.protocol.decision.checks import VerifiedReceipt
from parley.protocol.faults import BrokenDeadline
from parley.protocol.messages.proposals import VerifiedProposal, admit

# Receipts and ballots may be stamped by different servers of a cluster.
_CLUSTER_CLOCK_SKEW = 2_000


def slots_in_question(receipt: VerifiedReceipt, stored_at: int) -> tuple[str, ...]:
    """The owners whose ballot times `check_conduct` needs. None, for an ordinary decision."""
    proposal, outcome = receipt.proposal, receipt.body.outcome
    if not isinstance(proposal, VerifiedProposal):
        return ()
    counted = tuple(receipt.ballots) if stored_at > proposal.body.deadline else ()
    return (*counted, *(owner for owner in outcome.missing if owner not in receipt.ballots))


def check_deadlines(
    receipt: VerifiedReceipt, stored_at: int, ballot_times: Mapping[str, int | None]
) -> None:
    """An auditor's check that the coordinator kept to the deadline and rejected nothing valid."""
    proposal, status = receipt.proposal, receipt.body.outcome.status
    if not isinstance(proposal, VerifiedProposal):
        return
    if status == "rejected" and admit(proposal) is proposal:
        raise receipt.fault("wrong_rejection", "a valid proposal was rejected")
    for owner, time in ballot_times.items():
        check_ballot_time(receipt, owner, time)
    if status == "timeout" and stored_at < proposal.body.deadline - _CLUSTER_CLOCK_SKEW:
        raise receipt.fault(
            "early_timeout", "the timeout was declared before the deadline", BrokenDeadline
        )


def time_left_to_vote(receipt: VerifiedReceipt, stored_at: int) -> int:
    """How long after a timeout was stored a ballot could still be in time, and so refute it."""
    proposal = receipt.proposal
    if not isinstance(proposal, VerifiedProposal) or receipt.body.outcome.status != "timeout":
        return 0
    left = proposal.body.deadline + 1 - stored_at
    return left if 0 < left <= _CLUSTER_CLOCK_SKEW + 1 else 0


def check_ballot_time(receipt: VerifiedReceipt, owner: str, stored_at: int | None) -> None:
    proposal, outcome = receipt.proposal, receipt.body.outcome
    if not isinstance(proposal, VerifiedProposal):
        return
    in_time = stored_at is not None and stored_at <= proposal.body.deadline
    if in_time and outcome.status == "timeout" and owner in outcome.missing:
        raise receipt.fault(
            "omitted_ballot", f"the ballot of {owner} was stored in time", BrokenDeadline
        )
    called_invalid = outcome.status == "declined" and owner in outcome.missing
    if not in_time and (owner in receipt.ballots or called_invalid):
        raise receipt.fault(
            "late_ballot", f"the ballot of {owner} was not stored in time", BrokenDeadline
        )
