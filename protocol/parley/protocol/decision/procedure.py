"""The one procedure by which every role goes through a decision. It does no I/O.

Call `next` and do what it wants, telling `slots` what came of that, until it wants nothing. Give
`slots.receive` any message that arrives meanwhile. A check that fails raises, with its culprit, and
leaves the state as it was; `parley.protocol.faults` says which failures to try again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from parley.protocol.decision import casting, closing, following, recounting
from parley.protocol.decision.case import Case
from parley.protocol.decision.slots import Want
from parley.protocol.group.identity import Identity

Task = Literal["read", "seed", "close", "audit", "review", "follow", "verify"]
State = Literal["start", "proposed", "counted", "closed", "verified", "accepted", "done"]
Step = Callable[[Case], Want | None]  # safe to repeat, and None once it has nothing left to do

# fmt: off
TRANSITIONS: dict[tuple[Task, State], tuple[Step, State]] = {
    # Anyone, to see the options.
    ("read",   "start"):    (following.read_proposal,        "done"),
    # An owner in a blind group, before it garbles its ballot.
    ("seed",   "start"):    (casting.read_own_slot,          "proposed"),
    ("seed",   "proposed"): (casting.find_seed,              "done"),
    # The coordinator.
    ("close",  "start"):    (closing.admit_proposal,         "proposed"),
    ("close",  "proposed"): (closing.count_ballots,          "counted"),
    ("close",  "counted"):  (closing.publish_receipt,        "closed"),
    ("close",  "closed"):   (closing.publish_record,         "done"),
    # An auditor, which then signs a confirmation, or a refutation if a check failed.
    ("audit",  "start"):    (following.read_receipt,         "closed"),
    ("audit",  "closed"):   (following.audit_receipt,        "verified"),
    ("audit",  "verified"): (recounting.recount,             "done"),
    # An owner's daemon, in the background. Only in a blind group does it check every ballot.
    ("review", "start"):    (following.read_outcome,         "closed"),
    ("review", "closed"):   (following.check_as_owner,       "done"),
    # Any member, before it acts on the outcome.
    ("follow", "start"):    (following.find_proposal,        "proposed"),
    ("follow", "proposed"): (following.read_outcome,         "closed"),
    ("follow", "closed"):   (following.check_receipt,        "verified"),
    ("follow", "verified"): (following.check_as_owner,       "accepted"),
    ("follow", "accepted"): (following.weigh_confirmations,  "done"),
    # Anyone with a saved receipt and the group file.
    ("verify", "start"):    (following.check_receipt,        "verified"),
    ("verify", "verified"): (following.check_saved_verdicts, "accepted"),
    ("verify", "accepted"): (following.weigh_confirmations,  "done"),
}
# fmt: on


@dataclass(eq=False, kw_only=True)
class Decision(Case):
    task: Task
    state: State = "start"

    def next(
        self, identity: Identity | None = None, now: int = 0, until: State = "done"
    ) -> Want | None:
        """`identity` is by the group file as it is now, and `now` is by the broker's clock."""
        if identity:
            self.identity, self.group, self.now = identity, identity.group, now
        while self.state not in (until, "done"):
            step, state = TRANSITIONS[self.task, self.state]
            if (want := step(self)) is not None:
                return want
            self.state = state
        return None
