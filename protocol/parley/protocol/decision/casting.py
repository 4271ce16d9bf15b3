"""An owner's steps before it garbles a blind ballot.

Owners may race to draw a seed, each in a slot of its own. All take the earliest valid one in the
stream. A leader that is behind shows only the start of the stream, and so never another.
"""

from parley.protocol.decision.case import Case
from parley.protocol.decision.following import read_own_ballot, read_proposal
from parley.protocol.decision.slots import SECOND_LOOK, NextSeed, Publish, Slot, Wait, Want
from parley.protocol.errors import CheckFailed
from parley.protocol.messages.seeds import draw_seed, open_seed


def read_own_slot(case: Case) -> Want | None:
    """A ballot that is there already is the only one. Empty proves nothing: brokers can lie."""
    return read_proposal(case) or read_own_ballot(case, again=None)


def find_seed(case: Case) -> Want | None:
    slots, proposal, own = case.slots, case.valid_proposal, Slot("seed", case.me.name)
    if case.own or proposal is None:
        return None
    while slots.seeds:
        slot, stored = slots.seeds[0]
        try:
            case.seed = open_seed(case.me, proposal, slot.member, stored.data)
            return None
        except CheckFailed as error:
            case.ignored.append((slot, error))
            del slots.seeds[0]
    if not slots.seed_misses:
        return NextSeed(slots.seed_seq)
    if own not in slots.written and own not in slots.full:
        return Publish(own, draw_seed(case.me, proposal, case.random))
    return NextSeed(slots.seed_seq, SECOND_LOOK) if slots.seed_misses == 1 else Wait()
