"""The coordinator's steps. Any number of workers may take them, and any may be killed at any time.

- After each ballot that it is handed, a worker looks at the other owners' slots. So the one that
  is handed the last ballot finds them all.
- A timeout rests on a stamp from after the deadline, and on two looks after that stamp.
- Workers may race. The slot takes one receipt, and the audit record is built from that one.
"""

from parley.protocol.decision.case import Case
from parley.protocol.decision.following import read_proposal
from parley.protocol.decision.methods import Count
from parley.protocol.decision.slots import (
    RECEIPT,
    RECORD,
    SECOND_LOOK,
    Publish,
    Slot,
    Stamp,
    Wait,
    Want,
)
from parley.protocol.decision.tally import Tally
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.messages.attestations import make_audit_record
from parley.protocol.messages.proposals import InvalidProposal, admit
from parley.protocol.messages.receipts import make_receipt, open_receipt, seal_receipt
from parley.protocol.messages.shapes import Outcome

_QUIET = 0.01  # ballots come in bursts, so look for other workers' only when one has ended
_QUIET_ALONE = 0.25  # with no sign of another worker, the rest will be handed to this one


def admit_proposal(case: Case) -> Want | None:
    if want := read_proposal(case):
        return want
    assert case.proposal is not None
    case.proposal = admit(case.proposal)
    return None


def count_ballots(case: Case) -> Want | None:
    slots, proposal = case.slots, case.valid_proposal
    if proposal is None or RECEIPT in slots.full:
        return None
    tally = case.tally = case.tally or Tally(proposal)
    _take_ballots(case, tally)
    if tally.is_decisive:
        return None
    deadline = proposal.body.deadline
    if slots.stamp is None and case.now > deadline:
        return Stamp()
    awaited = [Slot("ballot", owner) for owner in tally.unheard]
    is_due = slots.stamp is not None and slots.stamp > deadline
    if not is_due:
        # One empty slot is reason enough to wait, so read a few at a time until one is found.
        known = next((slot for slot in awaited if slots.empty[slot]), None)
        awaited = [known] if known else awaited[: 4 ** min(slots.reads, 3)]
    quiet = _QUIET_ALONE if case.is_only_worker and not is_due else _QUIET
    after = 0 if slots.reads else quiet
    if want := slots.read(RECEIPT, *awaited, after=after) or slots.read(
        *awaited, again=SECOND_LOOK
    ):
        return want
    if case.newer:
        raise case.newer.with_traceback(None)  # any outcome but a decline would blame that owner
    return None if is_due else Wait(deadline)


def _take_ballots(case: Case, tally: Tally) -> None:
    """Move ballots from their slots into the tally. One that does not count leaves a slot empty."""
    for slot in [slot for slot in case.slots.full if slot.kind == "ballot"]:
        ballot, case.slots.empty[slot] = case.slots.full.pop(slot), 2
        try:
            tally.admit(case.me, slot.member or "", ballot.data, ballot.time)
        except NewerVersion as error:
            case.newer = error
        except CheckFailed as error:
            case.ignored.append((slot, error))


def publish_receipt(case: Case) -> Want | None:
    proposal, tally = case.proposal, case.tally
    if RECEIPT in case.slots.written:
        return None
    if stored := case.slots.full.get(RECEIPT):
        case.receipt, _ = open_receipt(case.me, case.id, stored.data, stored.time)
        return None
    if isinstance(proposal, InvalidProposal):
        count, ballots, openings = Count(Outcome("rejected", reason=proposal.reason)), [], {}
    else:
        assert proposal is not None and tally is not None
        count, ballots, openings = tally.count(), tally.counted(), tally.openings
    case.receipt = make_receipt(case.me, proposal, ballots, count.outcome, case.now, count.labels)
    return Publish(RECEIPT, seal_receipt(case.me, proposal, case.receipt, openings, case.random))


def publish_record(case: Case) -> Want | None:
    assert case.receipt is not None
    if RECORD in case.slots.written or RECORD in case.slots.full:
        return None
    return Publish(RECORD, make_audit_record(case.me, case.receipt))
