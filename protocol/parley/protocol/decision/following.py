"""The steps by which a member reads a decision and checks its outcome."""

from collections.abc import Sequence
from contextlib import suppress

from parley.protocol.decision.case import Case
from parley.protocol.decision.checks import check_own_ballot, verify_receipt
from parley.protocol.decision.deadlines import (
    check_ballot_time,
    check_deadlines,
    slots_in_question,
    time_left_to_vote,
)
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.slots import PROPOSAL, RECEIPT, RECORD, SECOND_LOOK, Slot, Wait, Want
from parley.protocol.decision.trust import weigh
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import (
    LostKey,
    Mismatch,
    NewerVersion,
    NotARecipient,
    UnknownDecision,
    UnknownKey,
)
from parley.protocol.messages.attestations import verify_audit_record, verify_confirmation
from parley.protocol.messages.ballots import open_verdicts, unseal_own_ballot
from parley.protocol.messages.proposals import open_proposal
from parley.protocol.messages.receipts import open_receipt, unseal_openings
from parley.protocol.messages.shapes import DECIDED, OwnBallot

BEFORE_REFUTING = 4 * SECOND_LOOK  # an auditor waits longer, since a refutation is final


def read_proposal(case: Case, again: float = SECOND_LOOK) -> Want | None:
    if case.proposal:
        return None
    if want := case.slots.read(PROPOSAL, again=again):
        return want
    if (stored := case.slots.full.get(PROPOSAL)) is None:
        raise UnknownDecision(f"the broker holds no decision {case.id}")
    case.asked = stored.time
    case.proposal = open_proposal(case.me, case.id, stored.data, stored.time)
    del case.slots.full[PROPOSAL]  # it can take megabytes
    return None


def find_proposal(case: Case) -> Want | None:
    """A member that takes no part goes on without it."""
    with suppress(NotARecipient):
        return read_proposal(case)
    return None


def read_receipt(case: Case) -> Want | None:
    slots = case.slots
    has_closed = any(slot.kind in ("audit", "confirm") for slot in slots.full)
    if want := slots.read(RECEIPT, again=SECOND_LOOK if has_closed else None):
        return want
    if (stored := slots.full.get(RECEIPT)) is None:
        return Wait()
    case.receipt, case.sealed_openings = open_receipt(case.me, case.id, stored.data, stored.time)
    return None


def read_outcome(case: Case) -> Want | None:
    """From the receipt, or from the audit record for a member that is not sent the receipt."""
    if case.asked is not None and case.proposal is None:
        return _read_record(case)
    try:
        return read_receipt(case)
    except NotARecipient:
        # A rejection is the only receipt that an owner is not sent. But an owner that voted held
        # the proposal to be valid, so the receipt may hide something worse.
        # Its database may have been lost, and with it the ballot.
        may_have_voted = case.own is None and case.me.name in case.me.roster.names("owner")
        if may_have_voted and (read := read_own_ballot(case)):
            return read
        if case.own and case.own.opening:
            raise
        if want := _read_record(case):
            return want
        if case.record and case.record.body.status != "rejected":
            raise
        return None


def read_own_ballot(case: Case, again: float | None = SECOND_LOOK) -> Want | None:
    """Take the ballot in this owner's slot, if there is one, in place of any that it has saved."""
    slot = Slot("ballot", case.me.name)
    if want := case.slots.read(slot, again=again):
        return want
    if stored := case.slots.full.get(slot):
        if more := read_proposal(case):
            return more
        assert case.proposal is not None
        case.own = unseal_own_ballot(case.me, case.proposal.digest, stored.data)
    return None


def _read_record(case: Case) -> Want | None:
    if want := case.slots.read(RECORD):
        return want
    if (stored := case.slots.full.get(RECORD)) is None:
        return Wait()
    case.record = verify_audit_record(case.group, case.id, stored.signed, stored.time)
    return None


def check_receipt(case: Case) -> Want | None:
    """Every signature, and the rule if this member is a reader."""
    if case.receipt is None or case.verified:
        return None
    if want := read_proposal(case):
        return want
    assert case.proposal is not None
    valid = case.valid_proposal
    try:
        if case.identity and valid and case.identity.name in valid.body.terms.readers:
            case.openings = unseal_openings(case.identity, case.receipt, case.sealed_openings)
        case.verified = verify_receipt(case.group, case.proposal, case.receipt, case.openings)
    except CheckFailed:
        if case.asked is not None or case.identity is None:
            raise
        # The caller's copy may have another date than the broker's, or be from before a restore.
        case.proposal = None
        return check_receipt(case)
    return None


def audit_receipt(case: Case) -> Want | None:
    """As `check_receipt`, and then the coordinator's conduct by the broker's timestamps."""
    assert case.receipt is not None
    if case.proposal and case.proposal.digest != case.receipt.body.proposal and not case.asked:
        case.proposal = None  # the caller's copy may be from before a restore
    try:
        if want := read_proposal(case, BEFORE_REFUTING):
            return want
    except UnknownDecision:
        raise case.receipt.fault("unreadable_proposal", "no proposal is stored") from None
    except CheckFailed as error:
        if case.me.lacks_key_of(case.asked or 0):
            raise LostKey(
                "lost_key", "the key file lacks the key that the proposal is for"
            ) from None
        if isinstance(error, NotARecipient) and case.receipt.body.outcome.status == "rejected":
            return None  # leaving out an auditor is a ground for rejection
        kind = UnknownKey if isinstance(error, UnknownKey) else CheckFailed
        raise kind("unreadable_proposal", error.detail) from None
    if want := check_receipt(case):
        return want
    assert case.verified is not None
    closed = case.slots.full[RECEIPT].time
    owners = slots_in_question(case.verified, closed)
    if want := _read_ballot_times(case, owners, BEFORE_REFUTING):
        return want
    check_deadlines(case.verified, closed, {owner: _ballot_time(case, owner) for owner in owners})
    return None


def check_as_owner(case: Case) -> Want | None:
    """The check that trusts nobody. For a ballot that was counted, it needs no other signature."""
    me, receipt = case.me, case.receipt
    if receipt is None or (case.verified and not _takes_part(case)):
        return None
    slot, keys = Slot("ballot", me.name), [keys.public.sign for keys in me.secret.keys]
    counted = next((ballot for ballot in receipt.body.ballots if ballot.key in keys), None)
    if counted and (case.own is None or case.own.ballot != counted):
        # The caller has no ballot, or has one from a database that was restored from a backup.
        if want := read_own_ballot(case):
            return want
        if slot not in case.slots.full:
            return check_receipt(case) or Wait()
    # The receipt of a blind ballot names no winner, which only the whole check finds.
    hides_winner = case.own and case.own.blind and receipt.body.outcome.status in DECIDED
    if hides_winner and (more := check_receipt(case)):
        return more
    check_own_ballot(case.verified or receipt, case.own)
    if case.own and case.own.opening and case.own.ballot == counted:
        case.own_verdicts = {me.name: case.own.opening}
    if counted is None and me.name in receipt.body.outcome.missing:
        if more := check_receipt(case) or _read_ballot_times(case, [me.name], SECOND_LOOK):
            return more
        assert case.verified is not None
        check_ballot_time(case.verified, me.name, _ballot_time(case, me.name))
    return None


def check_saved_verdicts(case: Case) -> Want | None:
    """Offline, the owner's check runs on the verdicts that it saved with the receipt."""
    assert case.verified is not None
    for owner, opening in case.own_verdicts.items():
        if not (case.valid_proposal and (ballot := case.verified.ballots.get(owner))):
            raise Mismatch("omitted_ballot", f"the receipt holds no ballot of {owner}")
        if case.valid_proposal.content is None:
            raise Mismatch(
                "altered_file", "the file holds an owner's verdicts, but not the options"
            )
        open_verdicts(case.valid_proposal, ballot, opening)
        check_own_ballot(case.verified, OwnBallot(ballot.signed, opening))
    return None


def weigh_confirmations(case: Case) -> Want | None:
    roster = case.proposal.roster if case.proposal else case.group.at(case.asked or 0)
    newer = None
    if case.identity:
        if want := case.slots.read(*(Slot("confirm", name) for name in roster.auditors)):
            return want
        newer = _verify_confirmations(case, roster.auditors)
    heard = [confirmation for confirmation in case.confirmations.values() if confirmation]
    if newer and (outcome := case.verified or case.record):
        weigh(roster, outcome, heard)  # it must not hide another auditor's refutation
        raise newer
    if case.verified:
        case.finding = Finding(case.verified, heard, case.own_verdicts)
        case.trust = case.finding.trust
    elif case.record:
        case.trust = weigh(roster, case.record, heard).trust
    return Wait() if case.trust == "unconfirmed" else None


def _verify_confirmations(case: Case, auditors: Sequence[str]) -> NewerVersion | None:
    """Says if one of `auditors` wrote a newer version, which may be a refutation."""
    newer = None
    for slot, stored in case.slots.full.items():
        if slot.kind == "confirm" and slot not in case.confirmations:
            try:
                found = verify_confirmation(case.group, case.id, stored.signed, stored.time)
            except NewerVersion as error:
                newer = error if slot.member in auditors else newer
                continue
            except CheckFailed as error:
                found = None
                case.ignored.append((slot, error))
            case.confirmations[slot] = found
    return newer


def _takes_part(case: Case) -> bool:
    return case.valid_proposal is not None and case.me.name in case.valid_proposal.owners


def _read_ballot_times(case: Case, owners: Sequence[str], again: float) -> Want | None:
    """An empty slot is looked at twice where it would be held against the coordinator."""
    assert case.verified is not None
    slots, receipt = [Slot("ballot", owner) for owner in owners], case.verified
    after = time_left_to_vote(receipt, case.slots.full[RECEIPT].time) / 1000
    is_timeout = receipt.body.outcome.status == "timeout"
    expected = [slot for slot in slots if not is_timeout or slot.member in receipt.ballots]
    return case.slots.read(*slots, after=after) or case.slots.read(*expected, again=again)


def _ballot_time(case: Case, owner: str) -> int | None:
    stored = case.slots.full.get(Slot("ballot", owner))
    return stored.time if stored else None
