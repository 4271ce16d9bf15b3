"""An auditor's own count, where the receipt does not bring the ballots' contents with it."""

from parley.protocol.decision.case import Case
from parley.protocol.decision.following import BEFORE_REFUTING
from parley.protocol.decision.methods import Count, method_of
from parley.protocol.decision.slots import Slot, Want
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import LostKey, UnknownKey


def recount(case: Case) -> Want | None:
    """Each ballot is as valid as the coordinator says, and together they give the same outcome.

    An owner can encrypt a ballot so that only some can read it. So a dispute over one names nobody.
    """
    receipt, proposal = case.verified, case.valid_proposal
    if receipt is None or proposal is None:
        return None
    method = method_of(proposal.roster.mode)
    owners = method.to_recount(receipt, receipt.ballots)
    if want := case.slots.read(*(Slot("ballot", owner) for owner in owners), again=BEFORE_REFUTING):
        return want
    votes = {}
    for owner in owners:
        opened, failure = None, CheckFailed
        if stored := case.slots.full.get(Slot("ballot", owner)):
            if case.me.lacks_key_of(stored.time):
                raise LostKey("lost_key", "the key file lacks the key that a ballot is for")
            try:
                opened = method.open(case.me, proposal, owner, stored.data, stored.time)
            except CheckFailed as error:
                failure = UnknownKey if isinstance(error, UnknownKey) else CheckFailed
        if owner not in receipt.ballots:
            if opened:
                raise CheckFailed("wrong_blame", f"the ballot of {owner} is valid")
        elif opened is None or opened.ballot != receipt.ballots[owner]:
            raise failure("unreadable_ballot", f"the slot of {owner} lacks the ballot counted")
        else:
            votes[owner] = opened.vote
    said = Count(receipt.body.outcome, receipt.body.labels)
    if votes and method.count(proposal, receipt.ballots, votes) != said:
        raise receipt.fault("wrong_winner", "the ballots give another outcome")
    return None
