"""A receipt as a file, and its offline check.

The readable fields at the top are copies for people and scripts. The check compares each with
what was signed.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from parley.protocol.checks import Check
from parley.protocol.choice.options import Option
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.values import convert, same_json
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.procedure import Decision
from parley.protocol.decision.slots import Slot
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import Mismatch
from parley.protocol.group.roster import Group
from parley.protocol.local.record import check_hash, check_red_lines
from parley.protocol.messages.attestations import verify_confirmation
from parley.protocol.messages.proposals import verify_proposal
from parley.protocol.messages.receipts import AuthenticReceipt, authenticate_receipt
from parley.protocol.messages.shapes import Opening, Signed, SignedProposal

FORMAT_FAMILY = "parley-receipt/"
_READABLE_FIELDS = ("status", "title", "decision", "missing", "transcript_sha256")


class SavedReceipt(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["parley-receipt/1"]
    id: str
    status: str
    title: str | None
    decision: object
    missing: list[str]
    transcript_sha256: str
    proposal: SignedProposal
    receipt: Signed
    confirmations: list[Signed]
    verdicts: dict[str, Opening]  # every owner's, if a reader saved it
    own_verdicts: dict[str, Opening]


class Examination(NamedTuple):
    checks: list[Check]
    finding: Finding | None  # None when a check failed


def save(finding: Finding) -> SavedReceipt:
    return SavedReceipt(
        format="parley-receipt/1",
        id=finding.id,
        proposal=finding.receipt.proposal.signed,
        receipt=finding.receipt.signed,
        confirmations=[confirmation.signed for confirmation in finding.confirmations],
        verdicts=dict(finding.receipt.openings),
        own_verdicts=dict(finding.own),
        **{name: getattr(finding, name) for name in _READABLE_FIELDS},
    )


def save_disputed(
    proposal: SignedProposal, receipt: AuthenticReceipt, own: Mapping[str, Opening]
) -> SavedReceipt:
    """Evidence, on which `examine` fails. It names no outcome that a script could act on."""
    return SavedReceipt(
        format="parley-receipt/1",
        id=receipt.body.id,
        status="disputed",
        title=None,
        decision=None,
        missing=[],
        transcript_sha256=receipt.transcript_sha256,
        proposal=proposal,
        receipt=receipt.signed,
        confirmations=[],
        verdicts={},
        own_verdicts=dict(own),
    )


def is_signed_receipt(document: object) -> bool:
    return isinstance(document, dict) and str(document.get("format")).startswith(FORMAT_FAMILY)


def parse_saved(document: object) -> SavedReceipt:
    return convert(document, SavedReceipt, "not a Parley receipt")


def examine(
    group: Group, saved: SavedReceipt, sha256: str | None = None, sheet: Sheet | None = None
) -> Examination:
    """With `sha256` and `sheet`, also check a hash that was kept, and that sheet's red lines."""
    try:
        finding = _verify(group, saved)
    except CheckFailed as error:
        if isinstance(error, Mismatch):
            error.culprit = None
        return Examination([Check.failed(error)], None)
    checks = finding.checks
    if sha256 is not None:
        checks.append(check_hash(sha256, finding.transcript_sha256))
    if sheet is not None and finding.status == "agreed" and finding.options is None:
        checks.append(Check("red lines", "skipped", "an operator's receipt hides the winner"))
    elif sheet is not None:
        checks.append(check_red_lines(sheet, _claimed(finding)))
    return Examination(checks, None if any(c.state == "failed" for c in checks) else finding)


def _verify(group: Group, saved: SavedReceipt) -> Finding:
    proposal = verify_proposal(group, saved.id, saved.proposal)
    decision = Decision(saved.id, group, task="verify", proposal=proposal)
    decision.receipt = authenticate_receipt(group, saved.id, saved.receipt)
    decision.openings, decision.own_verdicts = saved.verdicts or None, saved.own_verdicts
    decision.confirmations = {
        Slot("confirm", str(index)): verify_confirmation(group, saved.id, signed, proposal.time)
        for index, signed in enumerate(saved.confirmations)
    }
    decision.next()
    finding = decision.finding
    assert finding is not None
    if saved.verdicts.keys() != finding.receipt.openings.keys():
        raise CheckFailed("altered_file", "the file holds verdicts that the receipt does not count")
    if saved.status == "disputed":
        raise CheckFailed("altered_file", "the file disputes a receipt, but shows no fault in it")
    signed = {name: getattr(finding, name) for name in _READABLE_FIELDS}
    if saved.decision is not None:  # a file may name the signed winner before it is confirmed
        signed["decision"] = _claimed(finding)
    for name, value in signed.items():
        if name == "title" and saved.title is None and finding.status == "rejected":
            continue  # only the broker shows some proposals to be invalid, and so without a title
        if not same_json(getattr(saved, name), value):
            raise CheckFailed("altered_file", f"the file's {name} is not what was signed")
    return finding


def _claimed(finding: Finding) -> Option | None:
    """The coordinator's winner, confirmed or not: only to check, never to hand out."""
    winner = finding.receipt.winner
    return None if finding.options is None or winner is None else finding.options[winner]
