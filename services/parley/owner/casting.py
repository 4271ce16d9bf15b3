"""Makes an owner's ballot. The daemon and `parley answer` both do it here, then save and send it.

Two blind ballots from one owner under one seed show the operators every verdict. So the checks
here rest on the owner's own records and clock, and never on the broker's word.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable

from parley import clock
from parley.bus.bus import Bus
from parley.bus.driver import Driver
from parley.bus.errors import Unreachable
from parley.files.membership import Membership
from parley.owner.records import Records
from parley.owner.sending import ProposalLost
from parley.protocol.choice.sheets import Assessment
from parley.protocol.choice.verdicts import mask
from parley.protocol.decision.methods import method_of
from parley.protocol.errors import InputError
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.shapes import OwnBallot

_LONGEST_WAIT = 5_000  # for this machine's clock to reach a proposal's date
OLDER_THAN_FOLDER = (
    "it is older than this data folder; answer only if you have not, since two different blind"
    " ballots give the verdicts away"
)


class Unsafe(InputError):
    """A ballot now could show this owner's verdicts to the operators of a blind group."""


class TooEarly(InputError):
    """A ballot will be safe once this machine's clock has reached the proposal's date."""


async def cast_ballot(
    connect: Callable[[], Awaitable[Bus]],
    membership: Membership,
    records: Records,
    proposal: VerifiedProposal,
    assessment: Assessment,
) -> OwnBallot:
    """Only a blind ballot needs the broker. If its slot holds one already, that is the result."""
    method, seed = method_of(proposal.roster.mode), None
    if membership.would_unblind(proposal.roster):
        raise Unsafe("the group is blind now, and this proposal asks for a readable ballot")
    if method.needs_seed:
        await _require_safe(records, proposal)
        driver = Driver(await connect(), membership, "seed", proposal.id, proposal=proposal)
        if await driver.run():
            raise Unreachable(f"the broker shows no valid seed for decision {proposal.id}")
        found = driver.decision
        if found.proposal is None or found.proposal.digest != proposal.digest:
            raise ProposalLost(f"the broker no longer holds decision {proposal.id} as it was asked")
        if found.own:
            return found.own
        seed = found.seed
    verdicts = mask(assessment, proposal.body.terms.rule)
    return method.cast(membership.identity(), proposal, verdicts, seed, os.urandom)


def may_have_answered(records: Records, proposal: VerifiedProposal) -> bool:
    """Whether a blind ballot could have been lost with an earlier data folder."""
    is_blind = method_of(proposal.roster.mode).needs_seed
    return is_blind and proposal.body.created < records.created()


async def _require_safe(records: Records, proposal: VerifiedProposal) -> None:
    if records.has_garbled(proposal.id):
        raise Unsafe("this owner has made a blind ballot for this id already")
    # A proposal answered before its date would look new to a data folder made in between.
    while (early := proposal.body.created - clock.now()) > 0:
        if early > _LONGEST_WAIT:
            raise TooEarly("the proposal is dated in the future, by this machine's clock")
        await asyncio.sleep(early / 1000)
    if clock.now() > proposal.body.deadline:
        raise Unsafe("the proposal has expired, by this machine's clock")
