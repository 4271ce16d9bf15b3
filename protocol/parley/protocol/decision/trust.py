"""How far a member may rely on an outcome. `weigh` is the only judge of whether it is confirmed."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from parley.protocol.decision.checks import VerifiedReceipt
from parley.protocol.errors import CheckFailed
from parley.protocol.group.roster import Roster
from parley.protocol.messages.attestations import VerifiedAuditRecord, VerifiedConfirmation
from parley.protocol.messages.shapes import DECIDED, Status

Trust = Literal[
    "replayed",  # this member ran the rule on the signed verdicts
    "attested",  # enough auditors say that they did
    "proved",  # the owners' garbled circuit gave it, and enough auditors agree, if there are any
    "unaudited",  # it stopped, and the group has no auditor who could say more
    "unconfirmed",
]

REFUTATIONS = {
    "unreadable_proposal": "the receipt closes no proposal that the auditor can read",
    "invalid_proposal": "the proposal is invalid by the auditor's group file",
    "wrong_proposal": "the receipt closes other options or owners than were proposed",
    "bad_ballot": "a ballot is forged, repeated or from another decision",
    "unknown_ballot_key": "a ballot's key is not in the auditor's group file",
    "missing_ballot": "it was decided without an owner",
    "wrong_status": "the ballots do not bear out the status",
    "wrong_verdicts": "the verdicts are withheld, or are not those that the owners signed",
    "wrong_winner": "the rule gives another outcome",
    "wrong_labels": "the output labels are not those of the owners' circuit",
    "unreadable_ballot": "the auditor finds no valid ballot where one was counted",
    "wrong_blame": "the auditor finds a ballot valid that was called invalid",
    "wrong_rejection": "a valid proposal was rejected",
    "omitted_ballot": "the timeout leaves out a ballot that was stored in time",
    "late_ballot": "a ballot was counted, or called invalid, that was not stored in time",
    "early_timeout": "the timeout was declared before the deadline",
}
# A proposer, an owner or group files that differ can bring these about.
_BLAMELESS = (
    "unreadable_proposal",
    "invalid_proposal",
    "unknown_ballot_key",
    "unreadable_ballot",
    "wrong_blame",
)


class Refuted(CheckFailed):
    """An auditor has signed that this outcome is wrong. That is final."""

    def __init__(
        self, evidence: VerifiedConfirmation, code: str, why: str, culprit: str | None
    ) -> None:
        super().__init__(code, f"refuted by {evidence.auditor}: {why}", culprit)
        self.evidence = evidence


class Superseded(Refuted):
    """Auditors confirmed another outcome for this id first. That one stands, and this one is void.

    Nobody is named: a broker that was restored from a backup has honest members close an id again.
    """

    def __init__(self, confirmations: Sequence[VerifiedConfirmation]) -> None:
        self.evidence = confirmations[0]
        self.auditors = sorted({confirmation.auditor for confirmation in confirmations})
        self.id, self.status = self.evidence.body.id, self.evidence.body.status
        self.transcript_sha256 = self.evidence.body.transcript_sha256
        detail = (
            f"the first outcome stands, as {', '.join(self.auditors)} confirmed it: {self.status},"
            f" with the transcript SHA-256 {self.transcript_sha256}. The broker now shows another"
            " outcome, which is void; it may have been restored from a backup"
        )
        CheckFailed.__init__(self, "second_outcome", detail)

    def summary(self) -> dict[str, object]:
        """As JSON. It is not `confirmed`, since this member has no receipt to check."""
        return {
            "id": self.id,
            "status": self.status,
            "confirmed": False,
            "decision": None,
            "transcript_sha256": self.transcript_sha256,
            "attested_by": self.auditors,
            "reason": self.detail,
        }


class Weight(NamedTuple):
    trust: Trust
    attested: bool


def weigh(
    roster: Roster,
    outcome: VerifiedReceipt | VerifiedAuditRecord,
    confirmations: Iterable[VerifiedConfirmation],
) -> Weight:
    """`outcome` is the audit record for a member that cannot read the receipt. Raises `Refuted`."""
    if isinstance(outcome, VerifiedAuditRecord):
        status, digest = outcome.body.status, outcome.body.transcript_sha256
    else:
        status, digest = outcome.body.outcome.status, outcome.transcript_sha256
    attested = _is_attested(roster, outcome.coordinator, status, digest, confirmations)
    if isinstance(outcome, VerifiedReceipt):
        if outcome.verdicts:
            return Weight("replayed", attested)
        # An owner knows every label, and could give the coordinator others. So wait for auditors.
        if outcome.proved and (attested or not roster.auditors):
            return Weight("proved", attested)
        if status not in DECIDED and not roster.auditors:
            return Weight("unaudited", attested)
    return Weight("attested" if attested else "unconfirmed", attested)


def _is_attested(
    roster: Roster,
    coordinator: str,
    status: Status,
    transcript_sha256: str,
    confirmations: Iterable[VerifiedConfirmation],
) -> bool:
    """Whether enough of `roster`'s auditors confirm this outcome. Raises if one refutes it."""
    confirmed = set()
    heard = [each for each in confirmations if each.auditor in roster.auditors]
    for confirmation in heard:
        body = confirmation.body
        if (body.status, body.transcript_sha256) != (status, transcript_sha256):
            raise _second_outcome(roster, confirmation, heard)
        if body.result == "refuted":
            code = body.code or "refuted"
            culprit = None if code in _BLAMELESS else coordinator
            raise Refuted(confirmation, code, REFUTATIONS.get(code, code), culprit)
        confirmed.add(confirmation.auditor)
    return bool(confirmed) and len(confirmed) >= roster.confirmations_needed


def _second_outcome(
    roster: Roster, other: VerifiedConfirmation, heard: Sequence[VerifiedConfirmation]
) -> Refuted:
    status, digest = other.body.status, other.body.transcript_sha256
    alike = [
        each
        for each in heard
        if (each.body.status, each.body.transcript_sha256) == (status, digest)
    ]
    enough = len({each.auditor for each in alike}) >= roster.confirmations_needed
    if enough and all(each.body.result == "confirmed" for each in alike):
        return Superseded(alike)
    why = (
        f"it {other.body.result} another outcome for this id: {status}, with the transcript"
        f" SHA-256 {digest}"
    )
    return Refuted(other, "second_outcome", why, None)
