"""A group's decision as a model reads it.

A model may skip a flag, so what is not confirmed also carries no closing status and no receipt.
"""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct

from parley.client import Finding, Standing
from parley.mcp import limits
from parley.protocol.checks import Check
from parley.protocol.decision.saved import Examination, save
from parley.protocol.errors import LimitError
from parley.protocol.limits import require_within
from parley.protocol.messages.shapes import Status

_WAIT = " Do not act on it. Call parley_status with this id to wait for the outcome."
_ADVICE = {
    "open": "No outcome yet." + _WAIT,
    "unconfirmed": "It has closed, but the auditors have not confirmed the outcome." + _WAIT,
    "agreed": "Confirmed: the decision crosses no owner's red line.",
    "deadlock": "Nothing was agreed: every option crosses some owner's red line.",
    "timeout": "Nothing was agreed: the owners in missing did not answer in time.",
    "declined": "Nothing was agreed: an owner declined, and is in missing if it is known.",
    "rejected": "Nothing was agreed: the proposal was invalid or had expired.",
}


class Outcome(Struct, omit_defaults=True, kw_only=True):
    # Hosts cut long results, so what can be long comes last.
    id: str
    status: Literal[Status, "open", "unconfirmed"]
    confirmed: bool
    transcript_sha256: str | None
    advice: str
    warnings: list[str] = []
    decision: dict[str, Any] | None
    missing: list[str]
    title: str | None = None
    topic: str | None = None
    proposer: str | None = None
    deadline: str | None = None
    after: str | None = None
    reason: str | None = None
    transcript: dict[str, Any] | None = None
    receipt: dict[str, Any] | None = None


class Examined(Struct, omit_defaults=True):
    verified: bool
    advice: str
    checks: list[Check]
    outcome: Outcome | None = None


def outcome(standing: Standing, *, transcript: bool = True, receipt: bool = False) -> Outcome:
    finding, warnings = standing.finding, []
    if transcript and finding and finding.receipt.verdicts:
        try:
            _require_small_transcript(finding)
        except LimitError as error:
            transcript = False
            warnings.append(f"the transcript is left out: {error}")
    facts = standing.summary(transcript=transcript)
    if standing.status != "open" and not standing.confirmed:
        facts |= {"status": "unconfirmed", "missing": [], "transcript_sha256": None, "reason": None}
    advice = _ADVICE[str(facts["status"])]
    if standing.confirmed and not finding:
        advice = "This member took no part, and sees only the status and the hash."
    elif facts["status"] == "agreed" and facts["decision"] is None:
        advice = "Agreed. In a blind group, only the owners and the proposer see the decision."
    elif standing.confirmed and finding and receipt:
        try:
            facts["receipt"] = _receipt(finding)
        except LimitError as error:
            warnings.append(f"the receipt is left out: {error}; `parley receipt` saves it")
    return msgspec.convert(facts | {"advice": advice, "warnings": warnings}, Outcome)


def listed(summary: dict[str, object]) -> dict[str, object]:
    kept = ("id", "status", "confirmed", "title", "topic", "proposer", "deadline")
    row = {key: summary[key] for key in kept if key in summary}
    is_closed = row["status"] not in ("open", "failed", "unreadable")
    return row | {"status": "unconfirmed"} if is_closed and not row["confirmed"] else row


def examined(examination: Examination) -> Examined:
    checks, finding = examination.checks, examination.finding
    if finding is None:
        return Examined(False, "A check failed. Do not act on this receipt.", checks)
    if not finding.confirmed:
        advice = "Sound so far, but the auditors' confirmations are missing. Do not act on it."
        return Examined(False, advice, checks)
    found = outcome(Standing.of(finding), transcript=False)
    return Examined(True, found.advice, checks, found)


def _require_small_transcript(finding: Finding) -> None:
    options, owners = finding.options or (), finding.receipt.verdicts
    limits.require_few_evaluations(len(options), len(owners))
    limits.require_returnable(options, owners)


def _receipt(finding: Finding) -> object:
    document = msgspec.to_builtins(save(finding))
    require_within(len(json.dumps(document)), limits.MAX_RECEIPT_BYTES, "bytes")
    return document
