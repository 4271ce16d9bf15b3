"""The checks of a receipt that need nothing but signatures, and so also work offline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from parley.protocol.choice.verdicts import RED_LINE
from parley.protocol.decision.methods import Checked, method_of
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import Mismatch, RedLineCrossed, UnknownKey
from parley.protocol.group.modes import BallotMode
from parley.protocol.group.roster import Group
from parley.protocol.messages.ballots import VerifiedBallot, verify_ballot
from parley.protocol.messages.proposals import InvalidProposal, VerifiedProposal
from parley.protocol.messages.receipts import AuthenticReceipt, Openings
from parley.protocol.messages.shapes import DECIDED, OwnBallot, Receipt


@dataclass(frozen=True, slots=True)
class VerifiedReceipt(AuthenticReceipt):
    proposal: VerifiedProposal | InvalidProposal
    ballots: Mapping[str, VerifiedBallot]
    openings: Openings
    winner: int | None  # confirmed or not. None too for a member that cannot read it
    verdicts: Mapping[str, Sequence[int]]  # empty, unless this member replayed the rule
    proved: bool  # by output labels that only the owners' circuit could give


def verify_receipt(
    group: Group,
    proposal: VerifiedProposal | InvalidProposal,
    receipt: AuthenticReceipt,
    openings: Openings | None,
) -> VerifiedReceipt:
    """Check a receipt. With `openings`, replay the rule too."""
    outcome = receipt.body.outcome

    # 1. It closes this very proposal, so no option or owner was changed on the way.
    if receipt.body.proposal != proposal.digest:
        raise receipt.fault(
            "wrong_proposal", "the receipt closes other options or owners", Mismatch
        )

    # 2. Each ballot is its owner's, for this proposal, and there once.
    ballots: dict[str, VerifiedBallot] = {}
    for signed in receipt.body.ballots:
        try:
            ballot = verify_ballot(group, proposal, signed, proposal.time)
        except UnknownKey as error:
            why = f"{error.detail}: it is forged, or this group file is behind"
            raise UnknownKey("unknown_ballot_key", why) from None
        except CheckFailed as error:
            raise receipt.fault("bad_ballot", error.detail) from None
        if ballots.setdefault(ballot.owner, ballot) is not ballot:
            raise receipt.fault("bad_ballot", f"{ballot.owner} has two ballots in the receipt")

    # 3. The status follows from which ballots there are.
    _check_status(proposal, receipt, ballots)

    # 4. The outcome is the rule's, as far as this member can tell.
    found = Checked()
    if outcome.status in DECIDED:
        assert isinstance(proposal, VerifiedProposal)
        found = method_of(proposal.roster.mode).check(proposal, receipt, ballots, openings)
    checked = {owner: openings[owner] for owner in found.verdicts} if openings else {}
    known = (receipt.coordinator, receipt.signed, receipt.body, receipt.transcript_sha256)
    return VerifiedReceipt(*known, proposal, ballots, checked, *found)


def check_own_ballot(receipt: AuthenticReceipt, own: OwnBallot | None) -> None:
    """An owner's check, which trusts nobody: its ballot was counted and accepts the winner."""
    outcome = receipt.body.outcome
    if outcome.status not in DECIDED:
        return
    if own is None or own.opening is None or own.ballot not in receipt.body.ballots:
        raise receipt.fault(
            "omitted_ballot", "the receipt does not hold this owner's ballot", Mismatch
        )
    winner = receipt.winner if isinstance(receipt, VerifiedReceipt) else outcome.winner
    if winner is not None:
        verdict = own.opening.verdicts[4 * winner : 4 * winner + 4]
        if not verdict or int.from_bytes(verdict, "little", signed=True) == RED_LINE:
            raise receipt.fault(
                "red_line_crossed", "the winner crosses this owner's red line", RedLineCrossed
            )


def _check_status(
    proposal: VerifiedProposal | InvalidProposal,
    receipt: AuthenticReceipt,
    ballots: Mapping[str, VerifiedBallot],
) -> None:
    outcome = receipt.body.outcome
    status, missing = outcome.status, set(outcome.missing)
    mode, fits = proposal.roster.mode, True
    if isinstance(proposal, InvalidProposal):
        if status not in ("rejected", "declined"):
            # It names nobody, since the coordinator's group file may differ from this one.
            raise CheckFailed("invalid_proposal", f"the proposal is invalid: {proposal.reason}")
    else:
        declined = {owner for owner, ballot in ballots.items() if ballot.commitment is None}
        unheard = set(proposal.owners) - ballots.keys()
        if status in DECIDED and (without := sorted(declined | unheard)):
            raise receipt.fault("missing_ballot", f"decided without {', '.join(without)}")
        fits = {
            "agreed": (outcome.winner or 0) < proposal.count,
            "timeout": missing == unheard and not declined,
            "declined": declined <= missing <= declined | unheard and bool(missing or not unheard),
        }.get(status, True)
    if not (fits and _is_well_formed(receipt.body, mode)):
        raise receipt.fault("wrong_status", f"the ballots do not bear out the status {status}")


def _is_well_formed(body: Receipt, mode: BallotMode) -> bool:
    """Whether it holds what its status calls for, and nothing else that could be shown."""
    outcome, status = body.outcome, body.outcome.status
    may_name_nobody = status == "declined" and method_of(mode).stops_unnamed
    return (
        (outcome.winner is not None) == (status == "agreed" and mode.operators_read)
        and (body.labels is not None) == (status in DECIDED and not mode.operators_read)
        and (may_name_nobody or bool(outcome.missing) == (status in ("timeout", "declined")))
        and list(outcome.missing) == sorted(set(outcome.missing))
        and (not body.ballots if status == "rejected" else outcome.reason is None)
    )
