"""Step 1: a proposer puts options to the owners that the group file names."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec import Raw, Struct

from parley.protocol.choice.options import Options
from parley.protocol.choice.values import clean_text, fold
from parley.protocol.errors import CheckFailed, InputError, LimitError
from parley.protocol.garbling import Circuit
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Keys, Random, context
from parley.protocol.group.roster import Group, Roster
from parley.protocol.group.terms import Id, Terms
from parley.protocol.group.topics import admit_topic, topic_key
from parley.protocol.limits import (
    MAX_DEADLINE_SECONDS,
    MAX_NAME_LENGTH,
    MAX_OWNERS,
    MAX_PROPOSAL_BYTES,
    MAX_TITLE_LENGTH,
    require_decidable,
    require_within,
)
from parley.protocol.messages.content import Content, hide, read_content
from parley.protocol.messages.sealing import is_sealed_to, is_sealed_to_exactly, seal, unseal
from parley.protocol.messages.shapes import (
    Bytes32,
    Proposal,
    ProposalParcel,
    Sealed,
    Signed,
    SignedProposal,
    decode,
    encode,
)
from parley.protocol.messages.signing import sign, verify_signature

_MAX_CLOCK_LEAD = 5 * 60_000


@dataclass(frozen=True, slots=True)
class AuthenticProposal:
    """Signed by a proposer of this group, for this id."""

    id: str
    proposer: str
    signed: SignedProposal
    digest: bytes
    time: int  # the broker's timestamp, or where there is none the proposer's
    roster: Roster


@dataclass(frozen=True, slots=True)
class VerifiedProposal(AuthenticProposal):
    """Authentic, within the limits, and with the terms that the group file gives."""

    body: Proposal
    owners: tuple[str, ...]
    count: int  # of the options
    content: Content | None  # None for the operators of a blind group

    @property
    def title(self) -> str | None:
        return self.content.title if self.content else None

    @property
    def options(self) -> Options:
        if self.content is None:
            raise InputError("in a blind group, only the owners and the proposer read the options")
        return self.content.options


@dataclass(frozen=True, slots=True)
class InvalidProposal(AuthenticProposal):
    """Authentic, but it breaks a rule, so the coordinator rejects it with `reason`."""

    reason: str


@dataclass(frozen=True, slots=True)
class InadmissibleProposal(InvalidProposal):
    """It breaks a rule for topics. Its owners have read it, so they are shown its rejection."""

    owners: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Question:
    """What a proposer asks."""

    title: str
    options: Options
    topic: str | None = None
    after: str | None = None

    def __post_init__(self) -> None:
        _require_text(self.title, MAX_TITLE_LENGTH, "title")
        if self.topic is not None:
            _require_text(self.topic, MAX_NAME_LENGTH, "topic")
            if not fold(self.topic):
                raise InputError("the topic is blank")

    def is_asked_by(self, proposal: VerifiedProposal) -> bool:
        body = proposal.body
        # Compared as bytes, since Python holds that true equals 1.
        return _canonical(self.title, self.topic, self.after, self.options) == _canonical(
            proposal.title or "", body.topic, body.after, proposal.options
        )


class _Address(Struct):
    group: Id
    id: Id
    label: Bytes32
    created: int = 0


def retry_label(keys: Keys, retry_key: str) -> bytes:
    """Derive a label from the proposer's secret, so that no other can take the id's slot first."""
    _require_text(retry_key, MAX_TITLE_LENGTH, "id")
    if not retry_key:
        raise InputError("the id is empty")
    return keys.derive(f"label/{retry_key}")


def decision_id(group: str, proposer_key: bytes, label: bytes) -> str:
    return hashlib.sha256(context("id") + group.encode() + proposer_key + label).hexdigest()[:32]


def make_proposal(
    identity: Identity, question: Question, label: bytes, now: int, timeout: float, random: Random
) -> VerifiedProposal:
    identity.require("proposer")
    if not 0 < timeout <= MAX_DEADLINE_SECONDS:
        raise InputError("the timeout must be above zero and within the limit of 30 days")
    topic = admit_topic(identity.roster, question.topic, identity.name)
    terms = identity.roster.terms(topic, identity.name)
    title, options = question.title, question.options
    require_countable(terms, len(options))
    if terms.circuit:
        content, hidden, choices = hide(title, options, random)
    else:
        content, hidden, choices = Content(title, options), None, Raw(encode(options.to_document()))
    body = Proposal(
        group=identity.group.id,
        id=decision_id(identity.group.id, identity.keys.public.sign, label),
        label=label,
        nonce=random(32),
        topic=topic,
        title="" if hidden else title,
        after=question.after,
        terms=terms,
        created=now,
        deadline=now + round(timeout * 1000),
        choices=choices,
    )
    signed = _with_content(sign(identity.keys, "proposal", encode(body)), hidden)
    _require_size(signed)
    known = (body.id, identity.name, signed, _digest(signed), now, identity.roster)
    return VerifiedProposal(*known, body, _owner_names(body), len(options), content)


def audience(proposal: AuthenticProposal) -> list[str]:
    """Who is sent a proposal and its receipt."""
    owners = (
        proposal.owners if isinstance(proposal, VerifiedProposal | InadmissibleProposal) else ()
    )
    return [proposal.proposer, *owners, *proposal.roster.coordinators, *proposal.roster.auditors]


def seal_proposal(identity: Identity, proposal: VerifiedProposal, random: Random) -> bytes:
    signed, content = proposal.signed, None
    if signed.content is not None:
        content = seal(identity, signed.content, _participants(proposal), random)
    parcel = ProposalParcel(signed.key, signed.body, signed.signature, content)
    return encode(seal(identity, encode(parcel), audience(proposal), random))


def open_proposal(
    identity: Identity, id: str, data: bytes, stored_at: int
) -> VerifiedProposal | InvalidProposal:
    sealed = decode(data, Sealed, "the proposal", None)
    parcel = decode(unseal(identity, sealed, "the proposal"), ProposalParcel, "the proposal", None)
    content = None
    if parcel.content:
        with suppress(CheckFailed):  # as for an operator
            content = unseal(identity, parcel.content, "its content")
    signed = _with_content(parcel, content)
    proposal = verify_proposal(identity.group, id, signed, stored_at)
    if isinstance(proposal, VerifiedProposal) and (
        why := _why_missealed(identity, proposal, sealed, parcel.content)
    ):
        known = (id, proposal.proposer, signed, proposal.digest, stored_at, proposal.roster)
        return InvalidProposal(*known, why)
    return proposal


def _why_missealed(
    identity: Identity, proposal: VerifiedProposal, sealed: Sealed, content: Sealed | None
) -> str | None:
    """An owner who cannot read a proposal would be reported missing, so it is invalid."""
    roster, participants = proposal.roster, _participants(proposal)
    for name in audience(proposal):
        if not is_sealed_to(sealed, roster.members[name].keys.encrypt):
            return f"it is not encrypted to {name}"
    if roster.mode.operators_read:
        return "it has hidden content, and the group is not blind" if content else None
    if not (content and is_sealed_to_exactly(content, roster, participants)):
        return "its content is not encrypted to the owners and the proposer alone"
    if identity.name in participants and proposal.content is None:
        return "its content does not decrypt"
    return None


def verify_proposal(
    group: Group, id: str, signed: Signed, stored_at: int | None = None
) -> VerifiedProposal | InvalidProposal:
    """Check a proposal. Raises if it is not authentic, since only an authentic one is answered."""
    signed = signed if isinstance(signed, SignedProposal) else _with_content(signed, None)
    address = decode(signed.body, _Address, "the proposal", None)
    time = address.created if stored_at is None else stored_at
    proposer = verify_signature(group, "proposal", signed, time)
    if (address.group, address.id) != (group.id, id):
        raise CheckFailed("wrong_decision", "the proposal is for another decision or group")
    if id != decision_id(group.id, signed.key, address.label):
        raise CheckFailed("wrong_decision", "the id is not derived from this key", proposer)
    known = (_digest(signed), time, group.at(time))
    try:
        _require_size(signed)
        body = decode(signed.body, Proposal, "it", None)
        _require_terms(group, body, proposer, time)
        count, content = read_content(body, signed.content)
        require_countable(body.terms, count)
    except (CheckFailed, InputError) as error:
        # The content is not signed, so it could be any secret that was ever sealed to this member,
        # such as a seed. Keeping it would put that in a saved receipt.
        bare = _with_content(signed, None)
        return InvalidProposal(id, proposer, bare, *known, str(error)[:MAX_TITLE_LENGTH])
    return VerifiedProposal(id, proposer, signed, *known, body, _owner_names(body), count, content)


def admit(proposal: VerifiedProposal | InvalidProposal) -> VerifiedProposal | InvalidProposal:
    """For whoever is about to answer or count a proposal: hold it to the rules for topics."""
    if isinstance(proposal, InvalidProposal):
        return proposal
    roster, body, proposer = proposal.roster, proposal.body, proposal.proposer
    try:
        topic = admit_topic(roster, body.topic, proposer)
        if body.terms != roster.terms(topic, proposer):
            raise InputError(f"it lacks the owners or the rule of the topic {topic!r}")
    except InputError as error:
        known = (proposal.id, proposer, proposal.signed, proposal.digest, proposal.time, roster)
        return InadmissibleProposal(*known, str(error)[:MAX_TITLE_LENGTH], proposal.owners)
    return proposal


def _require_terms(group: Group, body: Proposal, proposer: str, time: int) -> None:
    if time > body.deadline:
        raise InputError("it had expired when it was stored")
    if body.created > time + _MAX_CLOCK_LEAD:
        raise InputError("it is dated in the future; the proposer's clock is wrong")
    if not 0 <= body.deadline - body.created <= MAX_DEADLINE_SECONDS * 1000:
        raise InputError("its deadline is past the limit of 30 days")
    # Check the group as of storing and as of creation: offline, only the second time is known.
    for roster in (group.at(time), group.at(body.created)):
        member = roster.members.get(proposer)
        if member is None or "proposer" not in member.roles:
            raise InputError(f"{proposer} was no proposer at the time")
        terms = roster.terms(body.topic, proposer)
        for field in terms.__struct_fields__:
            if getattr(body.terms, field) != getattr(terms, field):
                raise InputError(f"it differs from the group file in its {field}")


def require_countable(terms: Terms, options: int) -> None:
    if len(terms.owners) > MAX_OWNERS:
        raise LimitError(
            f"{len(terms.owners):,} owners is past the limit of {MAX_OWNERS} in one decision;"
            " name a topic that lists fewer"
        )
    require_decidable(options, len(terms.owners))
    if terms.circuit:
        Circuit(terms.rule, options, len(terms.owners))  # refuses one past its own limits


def _participants(proposal: VerifiedProposal) -> list[str]:
    return [proposal.proposer, *proposal.owners]


def _with_content(signed: Signed, content: bytes | None) -> SignedProposal:
    return SignedProposal(signed.key, signed.body, signed.signature, content)


def _require_size(signed: SignedProposal) -> None:
    require_within(signed.size, MAX_PROPOSAL_BYTES, "bytes in a proposal")


def _require_text(text: object, limit: int, what: str) -> None:
    require_within(len(clean_text(text, f"the {what}")), limit, f"characters in the {what}")


def _canonical(title: str, topic: str | None, after: str | None, options: Options) -> bytes:
    document = options.to_document()
    axes = list(grid) if isinstance(grid := document.get("grid"), dict) else None
    question = (title, topic_key(topic), after, axes, document)
    return msgspec.msgpack.encode(question, order="deterministic")


def _digest(signed: Signed) -> bytes:
    return hashlib.sha256(context("digest") + signed.key + signed.signature + signed.body).digest()


def _owner_names(body: Proposal) -> tuple[str, ...]:
    return tuple(owner.name for owner in body.terms.owners)
