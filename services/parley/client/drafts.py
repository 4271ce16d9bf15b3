"""An assistant reads rivals' text, so what it asks for is only a draft until the person agrees.

Agreeing takes the digest of a review. If the draft would now do anything else, nothing is done.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from parley.client.previews import Preview, verdict_caveat, verdict_readers
from parley.client.reviews import Listing, Quote, Review
from parley.client.session import MemberSession
from parley.client.sheets import SheetFiles
from parley.files.drafts import BallotDraft, Draft, DraftFolder, ProposalDraft, SheetDraft, draft_id
from parley.files.sheet_writer import sheet_text
from parley.protocol.choice.labels import Labels, spell_time
from parley.protocol.choice.options import Options
from parley.protocol.choice.sheets import Assessment, Sheet
from parley.protocol.choice.spec import sheet_document
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.topics import admit_topic, option_readers, topic_key
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.times import to_instant

_OPTIONS_SHOWN = 50  # when a sheet that is shown in full scores them
_WAITING_SHOWN = 10
_ATTRIBUTES_SHOWN = 20


class Done(NamedTuple):
    message: str
    decision: str | None = None


class Listed(NamedTuple):
    id: str
    made: int
    kind: str  # sheet, ballot, decline, proposal, or unreadable
    about: str  # others' text: a topic or a title


class _Plan(NamedTuple):
    review: Review
    carry_out: Callable[[], Awaitable[Done]]


class Drafts:
    """What an assistant has drafted for an owner. A draft has no effect until it is accepted."""

    def __init__(self, session: MemberSession) -> None:
        self._session, self._folder = session, DraftFolder(session.data)

    def count(self) -> int:
        return len(self._folder.ids())

    def waiting(self) -> list[Listed]:
        """The newest first."""
        return sorted(map(self._listed, self._folder.ids()), key=lambda each: -each.made)

    async def add(self, draft: Draft) -> Review:
        """Keep a draft, unless it could not be carried out. It has no effect yet."""
        draft = msgspec.json.decode(msgspec.json.encode(draft), type=Draft)  # as it is read back
        plan = await self._plan(draft_id(draft), draft)
        self._folder.add(draft, self._session.now())
        return plan.review

    async def review(self, id: str) -> Review:
        return (await self._plan(id, self._folder.read(id).draft)).review

    async def accept(self, id: str, digest: str) -> Done:
        """Call it only once the person has read the review with this digest, and agreed."""
        _, made, draft = self._folder.read(id)
        if isinstance(draft, ProposalDraft) and draft.retry_key is None:
            draft = replace(draft, retry_key=f"draft-{id}-{made}")  # so that it is sent once
        review, carry_out = await self._plan(id, draft)
        if review.digest != digest:
            raise InputError(
                f"what draft {id} would do has changed since it was shown, so nothing was done;"
                " look at it again"
            )
        done = await carry_out()
        with suppress(InputError):
            self._folder.remove(id)
        return done

    def discard(self, id: str) -> None:
        self._folder.remove(id)

    def _listed(self, id: str) -> Listed:
        try:
            _, made, draft = self._folder.read(id)
        except InputError as error:
            return Listed(id, 0, "unreadable", str(error))
        if isinstance(draft, SheetDraft):
            return Listed(id, made, "sheet", draft.topic or topic_key(None))
        if isinstance(draft, ProposalDraft):
            return Listed(id, made, "proposal", draft.title)
        about = draft.decision
        with suppress(InputError):
            about = self._session.owner().records.find(draft.decision).title or about
        return Listed(id, made, "decline" if draft.decline else "ballot", about)

    async def _plan(self, id: str, draft: Draft) -> _Plan:
        if isinstance(draft, SheetDraft):
            return await self._plan_sheet(id, draft)
        if isinstance(draft, BallotDraft):
            return await self._plan_ballot(id, draft)
        return await self._plan_proposal(id, draft)

    async def _plan_sheet(self, id: str, draft: SheetDraft) -> _Plan:
        files = SheetFiles(self._session.owner())
        file, sheet = files.open(draft.topic), files.parse(draft.sheet)
        text = files.text_for(file, draft.sheet)
        facts = [
            "Your daemon will sign ballots from it without asking again, also for decisions that"
            " wait now, unless you run it with --ask."
        ]
        quotes = [Quote("File", file.path.name), *(Quote("Warning", w) for w in sheet.warnings)]
        listings = [Listing("The sheet that will be saved", text)]
        if not sheet.red_lines and not sheet.walk_away:
            facts.append("It has no red line, so it accepts every option.")
        if file.topic is None:
            facts.append("This one sheet serves every topic.")
        if file.version:
            comments = ", comments included" * file.has_comments
            facts.append(f"It replaces your sheet{comments}. The old one is kept as a .bak file.")
            listings.append(Listing("The sheet that it replaces", file.text))
        if file.sheet:
            kept = set(_red_lines(sheet))
            quotes += [
                Quote("Red line dropped", r) for r in _red_lines(file.sheet) if r not in kept
            ]
        quotes += await self._effects(file.topic, sheet)

        async def save() -> Done:
            files.save(draft.topic, draft.sheet, file.version, accept_loss=True)
            return Done("The sheet is saved.")

        digest = _digest(str(file.path), file.version, text)
        question = "Save this sheet, which your assistant drafted?"
        return _Plan(Review(id, digest, question, "Save the sheet", facts, quotes, listings), save)

    async def _effects(self, topic: str | None, sheet: Sheet) -> list[Quote]:
        """What the sheet makes of the decisions that wait under its topic, or under any."""
        owner, quotes = self._session.owner(), []
        waiting = (await owner.inbox()).waiting
        waiting = [e for e in waiting if topic is None or topic_key(e.topic) == topic_key(topic)]
        for entry in waiting[:_WAITING_SHOWN]:
            with suppress(ParleyError):
                proposal = await owner.proposal(entry.id)
                if sheet.budget:
                    accepted = (await Preview.of(owner, proposal, sheet)).accepted
                else:  # a preview would apply the budget of the sheet that this one replaces
                    accepted = sum(sheet.assess(proposal.options).acceptable)
                label = f"It accepts {accepted:,} of {entry.options:,} options of the waiting"
                quotes.append(Quote(f"{label} decision", entry.title))
        return quotes

    async def _plan_ballot(self, id: str, draft: BallotDraft) -> _Plan:
        if (draft.sheet is not None) + (draft.scores is not None) + draft.decline > 1:
            raise InputError("give only one of sheet, scores and decline")
        owner = self._session.owner()
        proposal = await owner.waiting(draft.decision)
        body, options = proposal.body, proposal.options
        quotes = [Quote("Title", proposal.title or ""), Quote("From", proposal.proposer)]
        deadline = spell_time(to_instant(body.deadline).astimezone().replace(microsecond=0))
        facts = [f"It is for decision {proposal.id}, due {deadline}, and cannot be changed."]
        if draft.decline:
            facts.append("That stops the decision. The others are told no reason.")
            question = "Decline this decision, as your assistant drafted?"
            review = Review(id, _digest(proposal.digest), question, "Decline", facts, quotes)
            return _Plan(review, partial(self._answer, proposal, None, None))

        sheet, listings, shown = None, [], len(options)
        if draft.scores is None:
            sheet, shown = (
                await SheetFiles(owner).sheet_for(body.topic, draft.sheet),
                _OPTIONS_SHOWN,
            )
            if sheet is None:
                raise InputError("no sheet is saved for this topic; give sheet, scores or decline")
            listings = [Listing("The sheet that scored them", sheet_text(sheet_document(sheet)))]
        preview = await Preview.of(owner, proposal, sheet or _checked(draft.scores, options))
        accepted, *remarks = preview.remarks()
        facts.insert(0, accepted)
        if len(options) > shown:
            facts.append(f"Only your best {shown} are listed; the sheet below scores the rest.")
        if readers := ", ".join(verdict_readers(proposal)):
            quotes.append(Quote("Who can read your verdicts", readers))
        if caveat := verdict_caveat(proposal):
            facts.append(caveat)
        quotes += [Quote("Note", remark) for remark in remarks]  # they can name an attribute
        quotes += [Quote("Warning", warning) for warning in preview.warnings()]
        quotes += _verdicts(preview, shown)
        question = "Sign and send this ballot, which your assistant drafted?"
        review = Review(id, preview.digest, question, "Sign and send", facts, quotes, listings)
        return _Plan(review, partial(self._answer, proposal, preview.assessment, sheet))

    async def _answer(
        self, proposal: VerifiedProposal, assessment: Assessment | None, sheet: Sheet | None
    ) -> Done:
        if await self._session.owner().answer(proposal.id, assessment, sheet):
            unsent = "Signed, but not sent yet. The daemon sends it once it reaches the broker."
            return Done(unsent, proposal.id)
        return Done("The ballot is sent." if assessment else "You have declined.", proposal.id)

    async def _plan_proposal(self, id: str, draft: ProposalDraft) -> _Plan:
        client, options = await self._session.client(), Options.parse(draft.options)
        (identity := client.membership.identity()).require("proposer")
        topic = await client.topic_of_round(draft.topic, draft.after)
        topic = admit_topic(identity.roster, topic, identity.name)
        readers = ", ".join(option_readers(identity.roster, topic, identity.name))
        facts = [
            "It cannot be withdrawn. Check that it gives none of your limits away.",
            f"The owners have {draft.timeout:,.10g} seconds to answer.",
        ]
        sent = {"title": draft.title, **({"topic": topic} if topic else {}), **draft.options}

        async def propose() -> Done:
            decision = await client.propose(
                draft.title,
                options,
                draft.timeout,
                id=draft.retry_key,
                topic=draft.topic,
                after=draft.after,
            )
            return Done(f"Proposed as decision {decision}.", decision)

        question = "Send this proposal, which your assistant drafted?"
        quotes = [Quote("Who can read it", readers)]
        listings = [Listing("The proposal", sheet_text(sent))]
        digest = _digest(sent, draft.timeout, readers)
        return _Plan(Review(id, digest, question, "Propose", facts, quotes, listings), propose)


def _digest(*parts: object) -> str:
    return sha256(msgspec.json.encode(parts)).hexdigest()


def _red_lines(sheet: Sheet) -> Iterator[str]:
    yield from (line.describe() for line in sheet.hard)
    if sheet.walk_away:
        yield sheet.walk_away_line
    if budget := sheet.budget:
        yield f"a budget of {budget.limit} for {budget.attr} a {budget.per}"


def _checked(scores: list[float | None] | None, options: Options) -> list[float | None]:
    if scores is None or len(scores) != len(options):
        raise InputError(f"scores: give one for each of the {len(options):,} options")
    for index, score in enumerate(scores):
        if score is not None and not 0 <= score <= 1:
            raise InputError(f"scores[{index}]: expected 0 to 1, or null for a red line")
    return scores


def _verdicts(preview: Preview, most: int) -> Iterator[Quote]:
    labels = Labels(preview.proposal.options)
    for index in preview.assessment.best_first()[:most]:
        name, attributes, omitted = labels.label(index, _ATTRIBUTES_SHOWN, 60)
        words = [*filter(None, [name]), *(f"{attr} {value}" for attr, value in attributes)]
        verdict = (
            "red line" if (score := preview.score(index)) is None else f"accepted at {score:.2f}"
        )
        more = f" ({omitted:,} attributes not shown)" if omitted else ""
        yield Quote(f"Option {index + 1:,}{more}, {verdict}", ", ".join(words))
