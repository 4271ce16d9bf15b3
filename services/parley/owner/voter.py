"""How an owner's daemon answers.

For one id it signs one ballot, which is on disk before it is sent and is only ever resent. A
decision that no sheet can answer is held in the database until a sheet or a person does.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from parley.bus.bus import Bus
from parley.bus.stored import Stored
from parley.files.membership import Membership
from parley.owner.casting import OLDER_THAN_FOLDER, TooEarly, Unsafe, cast_ballot, may_have_answered
from parley.owner.ledger import Account
from parley.owner.notices import Notices
from parley.owner.policy import HOUR, Budgets, Policy
from parley.owner.records import HistoryEntry, Records, State
from parley.owner.restores import notice_repeat
from parley.owner.scoring import Scorer
from parley.owner.sending import ProposalLost, send_ballot
from parley.owner.sheet_store import SheetStore, require_own
from parley.owner.spending import Spending
from parley.owner.trails import ProbingGuard
from parley.protocol.choice.functions import PreferenceSheet
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError, SheetError
from parley.protocol.faults import NotARecipient, UnknownKey
from parley.protocol.group.identity import Identity
from parley.protocol.group.topics import topic_key
from parley.protocol.messages.ballots import make_decline
from parley.protocol.messages.proposals import (
    AuthenticProposal,
    InvalidProposal,
    VerifiedProposal,
    admit,
    open_proposal,
    verify_proposal,
)
from parley.protocol.messages.shapes import OwnBallot
from parley.runtime import counters
from parley.runtime.lanes import cost_of, take_turn
from parley.runtime.logs import log
from parley.runtime.recent import Recent

CLOCK_ALLOWANCE = 2_000  # the servers of a cluster may differ by this much
_REMIND_AFTER = 10 * 60_000
_RETRY_SOONEST, _RETRY_LATEST = 500, 30_000


class Answer(NamedTuple):
    state: State
    why: str = ""  # for the owner alone
    ballot: OwnBallot | None = None
    budget: str | None = None


def _open_if_asked(identity: Identity, stored: Stored) -> VerifiedProposal | InvalidProposal | None:
    try:
        proposal = open_proposal(identity, stored.id, stored.data, stored.time)
    except NotARecipient:
        return None
    is_for_others = isinstance(proposal, VerifiedProposal) and identity.name not in proposal.owners
    return None if is_for_others else proposal


@dataclass
class Voter:
    """Handles an owner's proposals: asks the policy and the sheet, and votes, declines or holds."""

    bus: Bus
    membership: Membership
    records: Records
    sheets: SheetStore
    policy: Callable[[], Awaitable[Policy]]  # as it is now
    notices: Notices
    ask: bool  # whether every decision waits for the person

    def __post_init__(self) -> None:
        self._identity, self._now = self.membership.identity, self.membership.now
        self._budgets = Budgets(self.records.spent_since(self._now() - HOUR))
        self._scorer = Scorer()
        self._guard = ProbingGuard(self.records)
        self._spending = Spending(self.bus, self.membership, self.records)
        self._retry_at: dict[str, int] = {}
        self._told: Recent[int] = Recent(1_000)
        # The connection on which each was seen: after the next, a backup may be in place.
        self._left_out: Recent[int] = Recent(10_000)

    async def on_proposal(self, stored: Stored) -> None:
        identity, id, seen = self._identity(), stored.id, self.bus.connection.reconnects
        if is_known := self.records.knows(id):
            await notice_repeat(identity, self.records, stored)
            is_known = self.records.knows(id)
        if not is_known:
            if id in self.records.pruned:
                return
            if (proposal := _open_if_asked(identity, stored)) is None:
                self._left_out.put(id, seen)
                return
            await take_turn(cost_of(proposal, owners=1), self._lane(proposal))
            answer = await self._consider(proposal)
            entry = HistoryEntry.of(proposal, answer.state, answer.why)
            held = proposal.signed if answer.state == "waiting" else None
            if await self.records.add(entry, self._now(), answer.budget, answer.ballot, held):
                if answer.ballot:
                    await send_ballot(self.bus, identity, self.records, id, answer.ballot, seen)
                self._report(entry)
                return
            if answer.state == "missed":
                await self.records.note_unanswered(id, answer.why)
        if ballot := self.records.ballot(id):
            await send_ballot(self.bus, identity, self.records, id, ballot)

    def was_left_out(self, id: str) -> bool:
        """Whether this daemon has just seen that a decision is among other owners."""
        return self._left_out.get(id) == self.bus.connection.reconnects

    async def revisit(self, entry: HistoryEntry) -> None:
        """Move a held decision on, if a sheet or a person now allows that."""
        identity, records, id = self._identity(), self.records, entry.id
        if await self.bus.clock.is_past(entry.deadline + CLOCK_ALLOWANCE):
            await records.release(id)
            return
        if entry.state == "waiting" and (signed := records.proposal(id)):
            proposal = verify_proposal(identity.group, id, signed, entry.asked)
            answer = await self._consider(proposal, is_charged=records.is_charged(id))
            if answer.budget is not None:
                await records.charge(id, answer.budget)
            if answer.ballot and await records.answer(id, answer.ballot, answer.why):
                self._report(HistoryEntry.of(proposal, answer.state, answer.why))
            elif answer.why != entry.why:
                await records.note_unanswered(id, answer.why)
        if ballot := records.ballot(id):
            with suppress(ProposalLost):
                await send_ballot(self.bus, identity, records, id, ballot)
            await records.release(id)

    def due_retries(self) -> list[str]:
        """The held decisions whose sheet should now be asked again."""
        now = self._now()
        due = [id for id, time in self._retry_at.items() if time <= now]
        for id in due:
            del self._retry_at[id]
        return [id for id in due if self.records.knows(id)]

    def _lane(self, proposal: AuthenticProposal) -> str | None:
        """A function that hangs must hold up only its own topic."""
        if self.sheets.may_hang and isinstance(proposal, VerifiedProposal):
            return topic_key(proposal.body.topic)
        return None

    async def _consider(
        self, proposal: VerifiedProposal | InvalidProposal, is_charged: bool = False
    ) -> Answer:
        """A proposal that `is_charged` has passed the policy already, and drawn on its budget."""
        if isinstance(proposal, VerifiedProposal):
            if await self.bus.clock.is_past(proposal.body.deadline + CLOCK_ALLOWANCE):
                return Answer("missed", "the daemon was away")
            proposal = admit(proposal)
        if isinstance(proposal, InvalidProposal):
            self._remind("invalid_proposal", proposal.proposer, proposal, proposal.reason)
            return self._decline(proposal, f"the proposal is invalid: {proposal.reason}")
        if is_charged:
            return await self._consult_sheet(proposal)
        topic, proposer = proposal.body.topic, proposal.proposer
        try:
            budget, proposers, per_hour = (await self.policy()).for_topic(topic)
        except InputError as error:
            return Answer("waiting", f"broken policy: {error}")
        if proposers is not None and fold(proposer) not in map(fold, proposers):
            self._remind("not_allowed", proposer, proposal)
            return self._decline(proposal, "this proposer may not ask")
        if not self._budgets.spend(budget, per_hour, self._now()):
            self._remind("budget_spent", budget, proposal)
            return self._decline(proposal, f"past the budget of {per_hour:,} an hour")
        return (await self._consult_sheet(proposal))._replace(budget=budget)

    async def _consult_sheet(self, proposal: VerifiedProposal) -> Answer:
        if self.ask:
            return Answer("waiting", "you asked to see each one")
        if may_have_answered(self.records, proposal):
            return Answer("waiting", OLDER_THAN_FOLDER)
        try:
            if (sheet := await self.sheets.sheet_for(proposal.body.topic)) is None:
                return Answer("waiting", "no sheet for this topic")
            require_own(sheet, self.bus.member, proposal.roster.members)
        except InputError as error:
            return Answer("waiting", f"broken sheet: {error}")
        if isinstance(sheet, Sheet):
            return await self._consult_conditions(sheet, proposal)
        return await self._consult_functions(sheet, proposal)

    async def _consult_conditions(self, sheet: Sheet, proposal: VerifiedProposal) -> Answer:
        assessment = sheet.assess(proposal.options)
        account = Account.of(sheet, proposal.body.topic, by_topic=self.sheets.by_topic)
        if assessment.unjudged:
            # A ballot would force a deadlock that says nothing of the owner's limits.
            misfit = f"the red line {assessment.unjudged[0]} can be judged on no option"
            return Answer("waiting", "; ".join([misfit, *assessment.warnings]))
        if why := await self._probing(sheet, proposal):
            return Answer("waiting", why)
        if account is None:
            return await self._vote(proposal, assessment)
        acceptable, amounts = assessment.acceptable, account.amounts(proposal.options)
        charge = await self._spending.reserve(account, proposal, amounts, acceptable)
        assessment = replace(assessment, acceptable=charge.narrow(acceptable))
        return await self._vote(proposal, assessment, charge.summary(acceptable))

    async def _consult_functions(
        self, sheet: PreferenceSheet, proposal: VerifiedProposal
    ) -> Answer:
        def on_slow(why: str) -> None:
            self._remind("sheet_slow", why, proposal, why)

        try:
            seconds = (proposal.body.deadline + CLOCK_ALLOWANCE - self._now()) / 1000
            assessment, reasons = await self._scorer.assess(
                sheet, proposal.options, seconds, on_slow
            )
        except TimeoutError as error:
            return Answer("missed", str(error))
        except SheetError as error:
            self._remind("sheet_failed", "", proposal, str(error))
            return self._decline(proposal, str(error))
        self.records.keep_reasons(proposal.id, reasons.pack())
        if reasons.has_failing_check:
            why = "a check fails on every option, and is tried again"
            return self._retry(proposal, f"{why}: {'; '.join(assessment.warnings)}")
        return await self._vote(proposal, assessment, *reasons.summary())

    async def _vote(
        self, proposal: VerifiedProposal, assessment: Assessment, *notes: str
    ) -> Answer:
        if warnings := "; ".join(assessment.warnings):
            self._remind("sheet_warning", warnings, proposal, warnings)
        why = "; ".join([*notes, *assessment.warnings])

        async def connect() -> Bus:
            return self.bus

        try:
            ballot = await cast_ballot(connect, self.membership, self.records, proposal, assessment)
        except Unsafe as error:
            self._remind("unsafe_to_answer", str(error), proposal, str(error))
            return self._decline(proposal, str(error))
        except TooEarly as error:
            return self._retry(proposal, str(error))
        except UnknownKey as error:
            return self._retry(proposal, error.detail)
        return Answer("answered" if ballot.opening else "declined", why, ballot)

    async def _probing(self, sheet: Sheet, proposal: VerifiedProposal) -> str | None:
        with suppress(InputError):  # a broken policy trusts nobody
            if (await self.policy()).trusts(proposal.proposer, proposal.body.topic):
                return None
        return self._guard.admit(proposal.proposer, sheet, proposal.options)

    def _retry(self, proposal: VerifiedProposal, why: str) -> Answer:
        pause = min(max((self._now() - proposal.time) // 4, _RETRY_SOONEST), _RETRY_LATEST)
        self._retry_at[proposal.id] = self._now() + pause
        return Answer("waiting", why)

    def _decline(self, proposal: AuthenticProposal, why: str) -> Answer:
        return Answer("declined", why, make_decline(self._identity(), proposal))

    def _remind(self, event: str, about: str, proposal: AuthenticProposal, why: str = "") -> None:
        """Tell the person, but not so often that a flood of proposals becomes a flood of hooks."""
        key, now = f"{event} {about}", self._now()
        if now - (self._told.get(key) or 0) > _REMIND_AFTER:
            self._told.put(key, now)
            self.notices.tell_about(event, HistoryEntry.of(proposal, "declined", why))

    def _report(self, entry: HistoryEntry) -> None:
        counters.add("proposals", entry.state)
        if entry.state == "waiting":
            self.notices.tell_about("waiting", entry)
        else:
            log().info(entry.state, id=entry.id, proposer=entry.proposer)
