"""The person's side of an owner: its inbox, history, explanations and answers.

It works on the daemon's database whether or not the daemon runs. The database takes one ballot
for an id, so the two can race and still sign only one.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

from parley import clock
from parley.bus.bus import Bus
from parley.bus.driver import fetch_authentic
from parley.bus.endpoint import Endpoint
from parley.bus.errors import BusError, Unreachable
from parley.bus.names import is_id
from parley.bus.open_decisions import open_ids
from parley.client.member import Member
from parley.files import load_sheet
from parley.files.disk import StrPath
from parley.files.folder import Folder
from parley.files.membership import Membership
from parley.owner.casting import cast_ballot
from parley.owner.explaining import OwnerExplanation
from parley.owner.ledger import Account
from parley.owner.ledger import Charge as Charge
from parley.owner.records import HistoryEntry, Records, State
from parley.owner.sending import send_ballot
from parley.owner.sheet_store import SheetStore, require_own
from parley.owner.spending import Spending
from parley.protocol.choice.explain import Explanation
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.choice.values import fold
from parley.protocol.choice.verdicts import mask, pack
from parley.protocol.decision.restores import respond_again
from parley.protocol.errors import CheckFailed, InputError, ParleyError
from parley.protocol.faults import NewerVersion, NotARecipient
from parley.protocol.group.topics import topic_key
from parley.protocol.messages.ballots import make_decline
from parley.protocol.messages.proposals import (
    InvalidProposal,
    VerifiedProposal,
    admit,
    verify_proposal,
)
from parley.protocol.times import to_instant

_BY_HAND = "by hand"
_UNSEEN = "the daemon has no record of it"
_AT_ONCE = 8  # so that the largest proposals stay under the broker's limit for a slow reader
STATES = get_args(State)


class Inbox(NamedTuple):
    waiting: list[HistoryEntry]  # the most urgent first
    unsent: int  # ballots that are saved, and that the broker has yet to store
    now: int
    gap: str | None  # why open decisions may be missing


class OwnerSession:
    """Works on the daemon's folder `data`, as `member` or else with the daemon's own settings.

    `given` settings replace the daemon's. `ambient` ones do so only if they fit this folder.
    """

    def __init__(
        self,
        data: StrPath,
        member: Member | None = None,
        *,
        given: Mapping[str, str] = {},
        ambient: Mapping[str, str] = {},
    ) -> None:
        self._data, self._lent, self._given, self._ambient = data, member, given, ambient
        self.records = Records.open(data)
        self._exits = AsyncExitStack()
        self._exits.callback(self.records.close)

    async def aclose(self) -> None:
        """A member that was passed in stays connected."""
        await self._exits.aclose()

    @cached_property
    def member(self) -> Member:
        if (member := self._lent) is None:
            remembered, ambient = self._settings(), self._ambient
            if ambient.keys() & {"group", "key"} and not self._fits(
                {**remembered, **self._given, **ambient}
            ):
                ambient = {}  # they are for another member or group, their broker included
            member = member_with({**remembered, **ambient, **self._given})
            self._exits.push_async_callback(member.close)
        if not self.records.belong_to(member.membership.identity()):
            raise InputError(f"{self._data} belongs to another member or group than {member.key}")
        return member

    @property
    def membership(self) -> Membership:
        return self.member.membership

    @property
    def sheet_path(self) -> str | None:
        """The daemon's sheet, or its folder of them."""
        return self._settings().get("sheet")

    def _settings(self) -> dict[str, str]:
        """The daemon's. A member's folder knows better, since it may have been moved."""
        remembered = self.records.settings()
        if not (folder := Folder(self._data)).exists():
            return remembered
        found = {"group": folder.group, "key": folder.key, "tls_pin": folder.pinned()}
        paths = {name: str(path) for name, path in found.items() if path}
        return {"sheet": str(folder.sheets), **remembered, **paths, "server": folder.server()}

    async def inbox(self) -> Inbox:
        """What the daemon holds, and the open decisions that it missed or that its folder lost."""
        try:
            return await self._whole_inbox()
        except ParleyError as error:
            gap = f"cannot ask the broker, so open decisions may be missing here: {error}"
            return self.held(clock.now())._replace(gap=gap)

    def held(self, now: int) -> Inbox:
        """What the daemon holds, without asking the broker."""
        held = [entry for entry in self.records.held() if entry.deadline >= now]
        waiting = [entry for entry in held if entry.state == "waiting"]
        return Inbox(waiting, len(held) - len(waiting), now, None)

    def history(
        self,
        proposer: str | None = None,
        topic: str | None = None,
        state: str | None = None,
        since: int = 0,
        last: int | None = None,
    ) -> tuple[list[HistoryEntry], Counter[str]]:
        """The `last` entries that match, the oldest first, and how many match by proposer."""
        shown: list[HistoryEntry] = []
        asked = Counter[str]()
        for entry in self.records.history():
            if (
                entry.asked >= since
                and state in (None, entry.state)
                and (proposer is None or fold(proposer) == fold(entry.proposer))
                and (topic is None or fold(topic) == topic_key(entry.topic))
            ):
                asked[entry.proposer] += 1
                if last is None or len(shown) < last:
                    shown.append(entry)
        return shown[::-1], asked

    def prune(self, keep: float) -> int:
        """Forget the decisions asked over `keep` seconds ago, and return how many they were."""
        now = clock.now()
        return self.records.pruned.add(now - round(1000 * keep), now)

    def full_id(self, start: str) -> str:
        """A whole id need not be in the database: the daemon may have been away."""
        start = start.strip().lower()
        return start if is_id(start) else self.records.find(start).id

    async def proposal(self, id: str) -> VerifiedProposal:
        identity = self.membership.identity()
        if signed := self.records.proposal(id):
            return _valid(verify_proposal(identity.group, id, signed, self.records.find(id).asked))
        return await fetch_proposal(self.member, id)

    def explain(
        self, proposal: VerifiedProposal, sheet: Sheet, charge: Charge | None = None
    ) -> tuple[Explanation, bool]:
        """What the sheet makes of the options, and whether a ballot that was sent differs."""
        explanation = OwnerExplanation.of_sheet(sheet, proposal.options, charge)
        sent = self.records.ballot(proposal.id)
        verdicts = pack(mask(explanation.assessment, proposal.body.terms.rule))
        return explanation, bool(sent and sent.opening and sent.opening.verdicts != verdicts)

    def explain_functions(self, proposal: VerifiedProposal) -> Explanation | None:
        """What the daemon's Python functions said of the options, if it asked any."""
        reasons, name = self.records.reasons_for(proposal.id), self.membership.identity().name
        if reasons is None or len(reasons.scores) != len(proposal.options):
            return None
        return OwnerExplanation.of_functions(name, proposal.options, reasons)

    async def charge(self, proposal: VerifiedProposal, sheet: Sheet | None = None) -> Charge | None:
        """What the budget makes of the options: that of `sheet`, or else of the daemon's sheet.

        A decision that is answered is judged by what had been used then. Nothing is reserved.
        """
        if (account := await self._account(proposal, sheet)) is None:
            return None
        ledger, amounts = self.records.ledger, account.amounts(proposal.options)
        if self.records.has_ballot(proposal.id):
            used = ledger.used_before(proposal.id)
            return None if used is None else Charge(account.budget, amounts, used)
        with suppress(BusError):
            spending = Spending((await self.member.client()).bus, self.membership, self.records)
            await spending.update(account, proposal, amounts, [True] * len(amounts))
        return ledger.charge(account, proposal, amounts, self.membership.now())

    async def _account(self, proposal: VerifiedProposal, sheet: Sheet | None) -> Account | None:
        path, topic = self.sheet_path, proposal.body.topic
        if path and not (sheet and sheet.budget):
            with suppress(InputError):  # the daemon counts this ballot once its sheet is mended
                sheet = await sheet_at(path, topic)
        return Account.of(sheet, topic, by_topic=bool(path and Path(path).is_dir()))

    async def _reserve(
        self, proposal: VerifiedProposal, ok: Sequence[bool], sheet: Sheet | None
    ) -> str:
        """Says what the budget did, for the history."""
        account, charge = await self._account(proposal, sheet), await self.charge(proposal, sheet)
        if account is None or charge is None or not charge.can_judge:
            return ""
        now = self.membership.now()
        charge = self.records.ledger.reserve(account, proposal, charge.amounts, ok, now)
        if charge.narrow(ok) != list(ok):
            raise InputError(
                f"the ballot accepts an option that is past the {charge.red_line()}; nothing was"
                " signed, so answer again"
            )
        return f"; {charge.summary(ok)}"

    def preview(self, proposal: VerifiedProposal, sheet: Sheet) -> Assessment:
        identity = self.membership.identity()
        require_own(sheet, identity.name, identity.roster.members)
        return sheet.assess(proposal.options)

    async def waiting(self, id: str) -> VerifiedProposal:
        """The proposal, if it can still be answered as far as anyone can tell."""
        if self.records.knows(id):
            with suppress(Unreachable, CheckFailed, InputError):
                earlier = self.records.find(id)
                if self._replaces(await fetch_proposal(self.member, id), earlier):
                    await self.records.set_aside(earlier)
        return await self._still_waiting(id)

    async def _still_waiting(self, id: str) -> VerifiedProposal:
        self._require_waiting(id)
        proposal, name = _valid(admit(await self.proposal(id))), self.membership.identity().name
        if name not in proposal.owners:
            raise InputError(f"{name} is not one of the owners of decision {id}")
        with suppress(Unreachable):
            bus = (await self.member.client()).bus
            self._require_in_time(id, proposal.body.deadline)
            if await bus.read("receipt", id):
                raise InputError(f"decision {id} has closed; see `parley status {id}`")
            if await bus.read("ballot", id, name):
                raise InputError(f"decision {id} is already answered")
        self._require_in_time(id, proposal.body.deadline)  # with no broker, by our own clock
        return proposal

    async def answer(
        self, id: str, assessment: Assessment | None, sheet: Sheet | None = None
    ) -> BusError | None:
        """Sign, save and `send` a ballot. With no assessment it declines.

        It refuses to accept an option that does not fit the budget; see `charge`.
        """
        why = _BY_HAND
        proposal = await self._still_waiting(id)  # a person may have thought for a long time
        if assessment is None:
            ballot = make_decline(self.membership.identity(), proposal)
        else:
            why += await self._reserve(proposal, assessment.acceptable, sheet)
            ballot = await cast_ballot(
                self._bus, self.membership, self.records, proposal, assessment
            )
        entry = HistoryEntry.of(proposal, "answered" if ballot.opening else "declined", why)
        if not (
            await self.records.add(entry, self.membership.now(), None, ballot, proposal.signed)
            or await self.records.answer(proposal.id, ballot, why)
        ):
            raise InputError(f"decision {proposal.id} was answered or closed a moment ago")
        return await self.send(id)

    async def is_unsent(self, id: str) -> bool:
        if self.records.ballot(id) is None or self.records.proposal(id) is None:
            return False
        with suppress(Unreachable):
            await self.member.client()  # which sets the membership's clock by the broker's
        return self.membership.now() <= self.records.find(id).deadline

    async def send(self, id: str) -> BusError | None:
        """Send the saved ballot. After a failure, which is returned, the daemon goes on trying."""
        ballot = self.records.ballot(id)
        assert ballot is not None
        try:
            bus = (await self.member.client()).bus
            await send_ballot(bus, self.membership.identity(), self.records, id, ballot)
        except BusError as error:
            return error
        await self.records.release(id)
        if self.records.ballot(id) != ballot:
            raise InputError(f"decision {id} was already answered, and that ballot counts")
        return None

    async def _bus(self) -> Bus:
        return (await self.member.client()).bus

    def _fits(self, settings: Mapping[str, str]) -> bool:
        try:
            return self.records.belong_to(Membership(settings["group"], settings["key"]).identity())
        except ParleyError:
            return False

    async def _whole_inbox(self) -> Inbox:
        bus, name = (await self.member.client()).bus, self.membership.identity().name
        ids = await open_ids(bus, partial(self.records.unsettled, self.membership.now()))
        known = {id: self.records.find(id) for id in ids if self.records.knows(id)}
        held = self.held(self.membership.now())  # after `knows`, so that none is in neither
        entries, gap = list(held.waiting), None
        others = list(ids - {entry.id for entry in entries})

        async def add_if_unanswered(id: str) -> None:
            nonlocal gap
            try:
                with suppress(CheckFailed, InputError):
                    if await bus.read("ballot", id, name):
                        return
                    proposal = await fetch_proposal(self.member, id)
                    is_new = id not in known or self._replaces(proposal, known[id])
                    if is_new and name in proposal.owners:
                        entries.append(HistoryEntry.of(proposal, "waiting", _UNSEEN))
            except NewerVersion as error:
                gap = f"decision {id} is missing here: {error}"

        for start in range(0, len(others), _AT_ONCE):
            await asyncio.gather(*map(add_if_unanswered, others[start : start + _AT_ONCE]))
        waiting = {e.id: e for e in entries if e.id in ids and e.deadline >= held.now}
        return held._replace(waiting=sorted(waiting.values(), key=lambda e: e.deadline), gap=gap)

    def _replaces(self, proposal: VerifiedProposal, earlier: HistoryEntry) -> bool:
        """Whether its id was proposed again after a restore, and needs a new answer."""
        response = respond_again(proposal, self.records.ballot(earlier.id), earlier.outcome)
        return proposal.time != earlier.asked and response == "answer"

    def _require_waiting(self, id: str) -> None:
        if self.records.has_forgotten(id):
            raise InputError(f"decision {id} is pruned from this owner's records, so it is over")
        if not self.records.knows(id):
            return
        entry = self.records.find(id)
        if entry.state in ("answered", "declined"):
            raise InputError(f"decision {id} is already {entry.state}, and a ballot cannot change")
        if entry.state == "missed":
            self._require_in_time(id, entry.deadline)
            raise InputError(f"decision {id} has closed; see `parley status {id}`")

    def _require_in_time(self, id: str, deadline: int) -> None:
        if self.membership.now() > deadline:
            time = to_instant(deadline).isoformat(timespec="seconds")
            raise InputError(f"decision {id} has expired: its deadline was {time}")


def member_with(settings: Mapping[str, Any]) -> Member:
    files = {
        name: settings.get(name) for name in ("creds", "tls_ca", "tls_cert", "tls_key", "tls_pin")
    }
    return Member(
        Endpoint(settings["server"], **files), group=settings["group"], key=settings["key"]
    )


async def fetch_proposal(member: Member, id: str) -> VerifiedProposal:
    bus = (await member.client()).bus
    try:
        return _valid(await fetch_authentic(bus, member.membership, id))
    except NotARecipient:
        raise InputError(f"{bus.member} takes no part in decision {id}") from None


async def sheet_at(path: str, topic: str | None) -> Sheet | None:
    """A sheet's file, or the topic's sheet in a folder."""
    store = SheetStore(path)
    sheet = await store.sheet_for(topic) if store.is_folder else load_sheet(path)
    return sheet if isinstance(sheet, Sheet) else None


async def require_sheet_at(path: str, topic: str | None) -> Sheet:
    if (sheet := await sheet_at(path, topic)) is None:
        wanted = f"for the topic {topic!r}" if topic else "named default"
        raise InputError(f"{path} holds no sheet {wanted}")
    return sheet


def _valid(proposal: VerifiedProposal | InvalidProposal) -> VerifiedProposal:
    if isinstance(proposal, InvalidProposal):
        raise InputError(f"decision {proposal.id} is invalid: {proposal.reason}")
    return proposal
