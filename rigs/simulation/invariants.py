"""What must hold when a run ends. Any alarm or refutation has stopped it before that."""

from fractions import Fraction
from math import prod

import msgspec
from msgspec.structs import replace

from parley.protocol.decision.saved import examine, parse_saved, save
from parley.protocol.decision.slots import PROPOSAL, RECEIPT, RECORD, Slot
from parley.protocol.messages.attestations import verify_audit_record
from parley.protocol.messages.receipts import open_receipt
from rigs.simulation.world import Violation


def require(holds, otherwise):
    if not holds:
        raise Violation(otherwise)


def check(plan, slots, proposer, members):
    """Gives the decision's status."""
    group, id = proposer.identity.group, proposer.id
    require(RECEIPT in slots and RECORD in slots, "stuck: the decision did not close")
    receipt, _ = open_receipt(proposer.identity, id, slots[RECEIPT].data, slots[RECEIPT].time)
    outcome, digest = receipt.body.outcome, receipt.transcript_sha256
    require(proposer.finished, "stuck: the proposer did not finish")
    winner = proposer.finished.verified.winner  # a blind group's receipt does not name it
    _check_outcome(plan, slots, proposer.proposal.body.deadline, replace(outcome, winner=winner))
    record = verify_audit_record(group, id, slots[RECORD].signed, slots[RECORD].time).body
    is_same = (record.status, record.transcript_sha256) == (outcome.status, digest)
    require(is_same, "two outcomes: the audit record is not the receipt's")
    for auditor in proposer.identity.roster.auditors:
        require(Slot("confirm", auditor) in slots, f"stuck: {auditor} did not confirm")
    for member in members:
        require(decision := member.finished, f"stuck: {member.name} did not finish")
        seen = decision.receipt or decision.record.body
        require(seen.transcript_sha256 == digest, f"two outcomes: {member.name} saw another")
        if decision.verified:
            is_hidden = plan.mode == "blind" and decision.task == "audit"
            is_right = decision.verified.winner == (None if is_hidden else winner)
            require(is_right, f"wrong outcome: {member.name} reads another winner")
        if decision.task == "follow":
            can_confirm = bool(plan.auditors or decision.receipt)
            is_confirmed = decision.trust != "unconfirmed"
            require(is_confirmed == can_confirm, f"wrong trust: {member.name} {decision.trust}")
        if decision.finding:
            saved = parse_saved(msgspec.json.decode(msgspec.json.encode(save(decision.finding))))
            offline = examine(group, saved, digest)
            is_sound = offline.finding and offline.finding.confirmed
            require(is_sound, f"alarm: the receipt of {member.name} fails: {offline.checks[-1]}")
    return outcome.status


def _check_outcome(plan, slots, deadline, outcome):
    """By the broker's timestamps and the plan alone."""
    sent = {owner: slots.get(Slot("ballot", owner)) for owner in plan.conduct}
    in_time = {owner for owner, ballot in sent.items() if ballot and ballot.time <= deadline}
    refused = {owner for owner in in_time if plan.conduct[owner] in ("declines", "spoils")}
    missing, winner = set(), None
    if slots[PROPOSAL].time > deadline:
        status = "rejected"
    elif refused:
        status, missing = "declined", refused & set(outcome.missing)  # the first one closes it
    elif missing := sent.keys() - in_time:
        status = "timeout"
    else:
        winner = plain_winner(plan.rule, list(plan.verdicts.values()))
        status = "deadlock" if winner is None else "agreed"
    require(
        (outcome.status, outcome.winner, set(outcome.missing)) == (status, winner, missing),
        f"wrong outcome: {outcome}, not {status} with winner {winner} and missing {missing}",
    )


def plain_winner(rule, rows):
    """docs/rules.md read word for word, with none of Parley's code."""
    allowed = [option for option in range(len(rows[0])) if all(row[option] >= 0 for row in rows)]

    def stretched(row, option):
        low, high = min(row[other] for other in allowed), max(row[other] for other in allowed)
        return Fraction(row[option] - low, high - low) if high > low else 1

    def rank(row, option):
        ties = sum(row[other] == row[option] for other in allowed)
        return sum(row[other] < row[option] for other in allowed) + Fraction(ties - 1, 2)

    def merit(option):
        scores = [row[option] for row in rows]
        if rule in ("egalitarian", "nash"):
            return (min if rule == "egalitarian" else prod)(scores), sum(scores)
        return sorted({"relative": stretched, "ranked": rank}[rule](row, option) for row in rows)

    return max(allowed, key=merit, default=None)
