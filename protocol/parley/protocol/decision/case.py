"""What one member has established about one decision. The steps in `procedure` fill it in."""

from dataclasses import dataclass, field

from parley.protocol.decision.checks import VerifiedReceipt
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.slots import Slot, Slots
from parley.protocol.decision.tally import Tally
from parley.protocol.decision.trust import Trust
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Random
from parley.protocol.group.roster import Group
from parley.protocol.messages.attestations import VerifiedAuditRecord, VerifiedConfirmation
from parley.protocol.messages.proposals import InvalidProposal, VerifiedProposal
from parley.protocol.messages.receipts import AuthenticReceipt, Openings
from parley.protocol.messages.shapes import Opening, OwnBallot, Sealed


def _no_randomness(size: int) -> bytes:
    raise AssertionError("a task that publishes must be given a source of randomness")


@dataclass(eq=False)
class Case:
    id: str
    group: Group
    identity: Identity | None = None  # None offline
    random: Random = _no_randomness
    now: int = 0
    slots: Slots = field(default_factory=Slots)

    # The caller may give these: a proposal that it made or checked, and an owner's saved ballot.
    proposal: VerifiedProposal | InvalidProposal | None = None
    own: OwnBallot | None = None
    is_only_worker: bool = False  # as far as it can tell. This changes only how soon it reads

    asked: int | None = None  # when the proposal was stored, once its slot has been read
    seed: bytes | None = field(default=None, repr=False)
    tally: Tally | None = None
    newer: NewerVersion | None = None  # of a ballot that the tally cannot read
    receipt: AuthenticReceipt | None = None
    sealed_openings: Sealed | None = None
    openings: Openings | None = None
    record: VerifiedAuditRecord | None = None  # in place of a receipt that this member cannot read
    verified: VerifiedReceipt | None = None
    own_verdicts: dict[str, Opening] = field(default_factory=dict)
    confirmations: dict[Slot, VerifiedConfirmation | None] = field(default_factory=dict)
    finding: Finding | None = None
    trust: Trust = "unconfirmed"
    ignored: list[tuple[Slot, CheckFailed]] = field(default_factory=list)  # for the caller's log

    @property
    def me(self) -> Identity:
        assert self.identity is not None
        return self.identity

    @property
    def valid_proposal(self) -> VerifiedProposal | None:
        return self.proposal if isinstance(self.proposal, VerifiedProposal) else None
