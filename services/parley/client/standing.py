"""How a decision stands for one member, open or closed, whether or not it took part."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

from msgspec.json import encode

from parley.protocol.choice.rules import SCALE
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.procedure import Decision
from parley.protocol.errors import ParleyError
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.shapes import Status
from parley.protocol.times import to_instant, to_millis


@dataclass(frozen=True, slots=True)
class Standing:
    """A decision at one moment. It names a winner only once that is confirmed."""

    id: str
    status: Status | Literal["open"] = "open"
    confirmed: bool = False
    transcript_sha256: str | None = None
    closed: int | None = None
    proposal: VerifiedProposal | None = None  # None if invalid, or not for this member to read
    finding: Finding | None = None  # None while open, and for a member that took no part

    @classmethod
    def of(cls, finding: Finding) -> Self:
        known = (finding.id, finding.status, finding.confirmed, finding.transcript_sha256)
        return cls(*known, finding.receipt.body.closed, finding.proposal, finding)

    @classmethod
    def reached_by(cls, decision: Decision) -> Self:
        if decision.finding:
            return cls.of(decision.finding)
        if decision.record is None:
            return cls(decision.id, proposal=decision.valid_proposal)
        body, confirmed = decision.record.body, decision.state == "done"
        return cls(body.id, body.status, confirmed, body.transcript_sha256, to_millis(body.time))

    def summary(self, *, transcript: bool = True) -> dict[str, object]:
        """As JSON. `transcript` is there only for a reader of the verdicts."""
        finding, proposal = self.finding, self.proposal
        summary: dict[str, object] = {
            "id": self.id,
            "status": self.status,
            "confirmed": self.confirmed,
            "decision": finding.decision if finding else None,
            "missing": finding.missing if finding else [],
            "transcript_sha256": self.transcript_sha256,
        }
        if proposal:
            body = proposal.body
            deadline = to_instant(body.deadline).isoformat(timespec="milliseconds")
            summary |= {"title": proposal.title, "topic": body.topic, "after": body.after}
            summary |= {"proposer": proposal.proposer, "deadline": deadline}
        if finding and finding.reason:
            summary["reason"] = finding.reason
        if transcript and finding and finding.receipt.verdicts:
            summary["transcript"] = {"entries": list(_entries(finding)), "result": _result(finding)}
        return summary

    def json_chunks(self, **more: object) -> Iterator[bytes]:
        """`summary` and `more` as one line of JSON, never holding the whole transcript."""
        head, finding = encode(self.summary(transcript=False) | more), self.finding
        if not (finding and finding.receipt.verdicts):
            yield head + b"\n"
            return
        yield head[:-1] + b',"transcript":{"entries":['
        for index, entry in enumerate(_entries(finding)):
            yield b"," * bool(index) + encode(entry)
        yield b'],"result":' + encode(_result(finding)) + b"}}\n"


class Unconfirmed(ParleyError):
    """The wait ended first. Nothing is lost: wait again with the same id."""

    def __init__(self, standing: Standing, cause: str) -> None:
        super().__init__(f"decision {standing.id} is not confirmed yet: {cause}")
        self.standing = standing
        self.id = standing.id


def _entries(finding: Finding) -> Iterator[dict[str, object]]:
    """Shaped like the local transcript's, except that a red line has no score."""
    rows = sorted(finding.receipt.verdicts.items())
    for index, option in enumerate(finding.options or ()):
        yield {"option": option, "verdicts": [_verdict(owner, row[index]) for owner, row in rows]}


def _result(finding: Finding) -> dict[str, object]:
    return {"status": finding.status, "decision": finding.decision}


def _verdict(owner: str, verdict: int) -> dict[str, object]:
    if verdict < 0:
        return {"owner": owner, "acceptable": False, "score": None, "reason": "red-line"}
    return {"owner": owner, "acceptable": True, "score": verdict / SCALE, "reason": "ok"}
