"""A ballot as its person sees it before it is signed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
from msgspec.structs import replace

from parley.client.owner import Charge, OwnerSession
from parley.owner.casting import OLDER_THAN_FOLDER, may_have_answered
from parley.owner.sheet_store import SheetStore
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.messages.proposals import VerifiedProposal


@dataclass(frozen=True)
class Preview:
    """Give `assessment` and `sheet` to `OwnerSession.answer` to send just what it shows."""

    proposal: VerifiedProposal
    assessment: Assessment  # within the budget
    sheet: Sheet | None
    charge: Charge | None
    wanted: Sequence[bool]  # what it would accept but for the budget
    may_be_second: bool  # whether a blind ballot could have been lost with an earlier folder

    @classmethod
    async def of(
        cls,
        session: OwnerSession,
        proposal: VerifiedProposal,
        source: Sheet | Sequence[float | None],
    ) -> Self:
        """From a sheet, or from a score for each option, where None is a red line."""
        if isinstance(source, Sheet):
            sheet, assessment = source, session.preview(proposal, source)
        else:
            sheet, scores = None, [score or 0.0 for score in source]
            assessment = Assessment([score is not None for score in source], scores)
        wanted, charge = assessment.acceptable, await session.charge(proposal, sheet)
        if charge and charge.can_judge:
            assessment = replace(assessment, acceptable=charge.narrow(wanted))
        return cls(
            proposal,
            assessment,
            sheet,
            charge,
            wanted,
            may_have_answered(session.records, proposal),
        )

    @property
    def accepted(self) -> int:
        return sum(self.assessment.acceptable)

    @property
    def digest(self) -> str:
        """Two previews that have the same one would send the same ballot."""
        verdicts = (self.proposal.digest, self.assessment.acceptable, self.assessment.scores)
        return hashlib.sha256(msgspec.msgpack.encode(verdicts)).hexdigest()

    def score(self, index: int) -> float | None:
        return self.assessment.scores[index] if self.assessment.acceptable[index] else None

    def why(self, index: int) -> str:
        """The red lines that strike an option. They are never sent."""
        if self.assessment.acceptable[index]:
            return ""
        if self.charge and self.wanted[index]:
            return self.charge.red_line()
        return "; ".join(self.sheet.crossed(self.proposal.options[index])) if self.sheet else ""

    def remarks(self) -> list[str]:
        lines = [f"You accept {self.accepted:,} of {len(self.wanted):,} options."]
        if self.charge and self.charge.can_judge:
            lines.append(f"With this ballot, {self.charge.summary(self.wanted)}.")
        if (rule := self.proposal.body.terms.rule) in ("ranked", "relative"):
            lines.append(f"Under the {rule} rule, scores are rescaled before they are sent.")
        return lines

    def warnings(self) -> list[str]:
        lines = list(self.assessment.warnings)
        if self.may_be_second:
            lines.append(OLDER_THAN_FOLDER)
        if self.charge and not self.charge.can_judge:
            budget = self.charge.red_line()
            lines.insert(0, f"no option has an amount for the {budget}, so none is counted")
        return lines if self.accepted else [*lines, "this ballot forces a deadlock"]


def verdict_readers(proposal: VerifiedProposal) -> list[str]:
    roster = proposal.roster
    counters = roster.coordinators if roster.mode.operators_read else []
    return [*counters, *proposal.body.terms.readers]


def verdict_caveat(proposal: VerifiedProposal) -> str:
    """What `verdict_readers` leaves unsaid, or nothing."""
    if not proposal.roster.mode.circuit:
        return ""
    return "An owner together with the coordinator or an auditor can read every verdict."


def sheet_names(session: OwnerSession) -> list[str]:
    """Of the daemon's sheets. `require_sheet_at` takes each as a topic."""
    return SheetStore(session.sheet_path).topics()
