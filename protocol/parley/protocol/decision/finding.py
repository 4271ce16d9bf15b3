"""What one member knows of a closed decision, and how far it may rely on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from parley.protocol.checks import Check
from parley.protocol.choice.options import Option, Options
from parley.protocol.decision.checks import VerifiedReceipt
from parley.protocol.decision.trust import Trust, Weight, weigh
from parley.protocol.messages.attestations import VerifiedConfirmation
from parley.protocol.messages.ballots import open_verdicts
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.shapes import DECIDED, Opening, Status


@dataclass(frozen=True)
class Finding:
    """A verified receipt that no auditor in hand refutes: building one raises otherwise."""

    receipt: VerifiedReceipt
    confirmations: Sequence[VerifiedConfirmation] = ()
    own: Mapping[str, Opening] = field(default_factory=dict)  # the holder's own verdicts
    weight: Weight = field(init=False)

    def __post_init__(self) -> None:
        weight = weigh(self.receipt.proposal.roster, self.receipt, self.confirmations)
        object.__setattr__(self, "weight", weight)

    @property
    def trust(self) -> Trust:
        return self.weight.trust

    @property
    def confirmed(self) -> bool:
        """Whether to act on it."""
        return self.trust != "unconfirmed"

    @property
    def id(self) -> str:
        return self.receipt.body.id

    @property
    def status(self) -> Status:
        return self.receipt.body.outcome.status

    @property
    def proposal(self) -> VerifiedProposal | None:
        proposal = self.receipt.proposal
        return proposal if isinstance(proposal, VerifiedProposal) else None

    @property
    def title(self) -> str | None:
        return self.proposal.title if self.proposal else None

    @property
    def options(self) -> Options | None:
        return self.proposal.options if self.proposal and self.proposal.content else None

    @property
    def winner(self) -> int | None:
        """None until it is confirmed. Every output takes the winner from here."""
        return self.receipt.winner if self.confirmed else None

    @property
    def decision(self) -> Option | None:
        return None if self.options is None or self.winner is None else self.options[self.winner]

    @property
    def missing(self) -> list[str]:
        return list(self.receipt.body.outcome.missing)

    @property
    def reason(self) -> str | None:
        return self.receipt.body.outcome.reason

    @property
    def transcript_sha256(self) -> str:
        return self.receipt.transcript_sha256

    @property
    def verdicts(self) -> Mapping[str, Sequence[int]]:
        """Every owner's for a reader, its own for any other owner, and none for anyone else."""
        if self.receipt.verdicts or self.proposal is None:
            return self.receipt.verdicts
        return {
            owner: open_verdicts(self.proposal, self.receipt.ballots[owner], opening)
            for owner, opening in self.own.items()
        }

    @property
    def checks(self) -> list[Check]:
        receipt, proposal = self.receipt, self.receipt.proposal
        if isinstance(proposal, VerifiedProposal):
            asked = f"signed by {proposal.proposer}; owners, readers and rule match the group file"
        else:
            asked = f"signed by {proposal.proposer}, but invalid: {proposal.reason}"
        ballots = f"{len(receipt.ballots)} signed by their owners, for this proposal"
        own = "counted, and accepts the winner" if self.status == "agreed" else "counted"
        return [
            Check("proposal", "passed", asked),
            Check("receipt", "passed", f"signed by {receipt.coordinator}"),
            Check("ballots", "passed", ballots),
            *(Check("own ballot", "passed", f"{owner}: {own}") for owner in self.own),
            *self._rule_checks(),
        ]

    def _rule_checks(self) -> list[Check]:
        roster = self.receipt.proposal.roster
        checks = []
        if self.proposal and self.status in DECIDED:
            rule = self.proposal.body.terms.rule
            if self.receipt.verdicts:
                checks.append(Check("rule", "passed", f"{rule}, replayed from the verdicts"))
            elif self.receipt.proved:
                checks.append(Check("rule", "passed", f"{rule}, proved by the owners' circuit"))
            else:
                checks.append(
                    Check("rule", "skipped", f"{rule}, not replayed: verdicts are sealed")
                )
        heard = {confirmation.auditor for confirmation in self.confirmations}
        if self.weight.attested:
            names = ", ".join(name for name in roster.auditors if name in heard)
            checks.append(Check("auditors", "passed", f"attested by {names}"))
        elif roster.auditors:
            names = ", ".join(name for name in roster.auditors if name not in heard)
            checks.append(Check("auditors", "skipped", f"no confirmation from {names}"))
        return checks
