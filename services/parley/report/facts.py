"""What a report may say. A file that fails a check gives a `Failure`, which holds none of its
claims, so no page can show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from parley.client.verifying import Verification
from parley.protocol.checks import Check
from parley.protocol.choice.labels import spell_time
from parley.protocol.choice.options import Options
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.values import same_json
from parley.protocol.choice.verdicts import mask
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.trust import Trust
from parley.protocol.group.roster import Group
from parley.protocol.local.record import caption
from parley.protocol.local.replay import digest, parse_transcript, replay
from parley.protocol.messages.proposals import audience
from parley.protocol.messages.shapes import DECIDED
from parley.protocol.times import to_instant

Sight = Literal["all", "own", "none"]

_BLIND_VIEW = "who takes part, the topic, the number of options, the status and times"


class Viewer(NamedTuple):
    role: str
    names: Sequence[str]
    outcome: Sight
    verdicts: Sight
    sheets: Sight
    note: str = ""


@dataclass(frozen=True)
class Failure:
    checks: Sequence[Check]


@dataclass(frozen=True, kw_only=True)
class Facts:
    trust: Trust | Literal["unsigned"]
    title: str
    status: str
    checks: Sequence[Check]
    viewers: Sequence[Viewer]
    transcript_sha256: str
    rule: Rule | None
    options: Options | None  # None when the proposal was invalid
    columns: Sequence[str] | None = None  # their order, where `options` has lost it
    winner: int | None
    owners: Sequence[str]
    verdicts: Mapping[str, Sequence[int]]  # those in the file: every owner's, some or none
    sealed: bool = False
    missing: Sequence[str] = ()
    reason: str | None = None
    details: Mapping[str, str | None]


def facts_of(found: Verification) -> Facts | Failure:
    if found.trust == "failed":
        return Failure([check for check in found.checks if check.state == "failed"])
    if found.group and found.finding:
        return _receipt_facts(found.group, found.finding, found.checks)
    return _record_facts(found.record, found.checks)


def _receipt_facts(group: Group, finding: Finding, checks: list[Check]) -> Facts:
    asked, proposal = finding.receipt.proposal, finding.proposal
    return Facts(
        trust=finding.trust,
        title=finding.title or "A decision",
        status=finding.status,
        checks=checks,
        viewers=_viewers(finding),
        transcript_sha256=finding.transcript_sha256,
        rule=proposal.body.terms.rule if proposal else None,
        options=finding.options,
        winner=finding.winner,
        owners=proposal.owners if proposal else (),
        verdicts=finding.verdicts,
        sealed=not asked.roster.mode.participants_read,
        missing=finding.missing,
        reason=finding.reason,
        details={
            "Group": group.name,
            "Topic": proposal.body.topic if proposal else None,
            "Proposed by": asked.proposer,
            "Proposed": _spell(asked.time),
            "Deadline": _spell(proposal.body.deadline) if proposal else None,
            "Closed": _spell(finding.receipt.body.closed),
            "Decision id": finding.id,
            "Follows decision": proposal.body.after if proposal else None,
        },
    )


def _record_facts(document: object, checks: list[Check]) -> Facts:
    assert isinstance(document, Mapping)
    transcript = parse_transcript(document.get("transcript", document))
    rule, result = transcript.rule, transcript.result
    assert result is not None
    verdicts = {owner: mask(said, rule) for owner, said in replay(transcript).items()}
    options = Options.parse([entry.option for entry in transcript.entries])
    matching = (
        index
        for index, option in enumerate(options)
        if same_json(option, result.decision) and all(row[index] >= 0 for row in verdicts.values())
    )
    kept = caption(document)
    columns = kept.columns
    if columns is None and len(first := list(options[0])) > 1 and first == sorted(first):
        columns = []  # sorted for the hash, so no attribute is known to have come first
    return Facts(
        trust="unsigned",
        title=kept.title or "A local decision",
        columns=columns,
        status=result.status,
        checks=checks,
        viewers=[
            Viewer("Whoever ran it", (), "all", "all", "all"),
            Viewer("Whoever holds the record", (), "all", "all", "none"),
        ],
        transcript_sha256=digest(transcript, document.get("transcript_sha256")),
        rule=rule,
        options=options,
        winner=next(matching, None),
        owners=list(verdicts),
        verdicts=verdicts,
        details={},
    )


def _viewers(finding: Finding) -> list[Viewer]:
    asked, proposal = finding.receipt.proposal, finding.proposal
    roster, owners = asked.roster, proposal.owners if proposal else ()
    # The verdicts of a decision that stopped go no further than the coordinator.
    readers = proposal.body.terms.readers if proposal and finding.status in DECIDED else ()

    operators = [*roster.coordinators, *roster.auditors]
    blinded = [] if roster.mode.operators_read else operators

    def sight(name: str) -> Sight:
        if name in readers or (name in roster.coordinators and name not in blinded):
            return "all"
        return "own" if name in owners else "none"

    def viewers(role: str, names: Sequence[str]) -> list[Viewer]:
        alike: dict[tuple[Sight, Sight], list[str]] = {}
        for name in names:
            alike.setdefault((sight(name), "own" if name in owners else "none"), []).append(name)
        if any(name in blinded for name in names):
            return [Viewer(role, names, "none", "none", "none", _BLIND_VIEW)]
        return [Viewer(role, who, "all", *seen) for seen, who in alike.items()]

    others = sorted(roster.members.keys() - set(audience(asked)))
    public = "the id, status, time and hash"
    routed = "the id, status, time, hash, sizes and routing"
    return [
        *viewers("Proposer", [asked.proposer]),
        *viewers("Owners", owners),
        *viewers("Coordinator", roster.coordinators),
        *viewers("Auditors" if len(roster.auditors) > 1 else "Auditor", roster.auditors),
        *([Viewer("Other members", others, "none", "none", "none", public)] if others else []),
        Viewer("Broker", (), "none", "none", "none", routed),
    ]


def _spell(time: int) -> str:
    return spell_time(to_instant(time).replace(microsecond=0))
