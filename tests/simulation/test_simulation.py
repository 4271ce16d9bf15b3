"""The invariants hold over seeded schedules, and the schedules catch bugs that are planted."""

import re

import pytest

from parley.protocol.choice.rules import max_min
from parley.protocol.decision import closing, methods, tally
from parley.protocol.decision.procedure import TRANSITIONS
from parley.protocol.decision.slots import Slots
from parley.protocol.group.modes import MODES
from rigs.simulation.broker import Stored
from rigs.simulation.plan import FAULTS
from rigs.simulation.run import simulate
from rigs.simulation.world import Violation

SEEDS = {"open": range(1000), "sealed": range(1000), "blind": range(60, 160)}


@pytest.mark.parametrize("mode", MODES)
def test_the_invariants_hold(mode):
    counts = simulate(SEEDS[mode], mode)
    assert counts.keys() == {"agreed", "deadlock", "timeout", "declined", "rejected", *FAULTS}


def test_a_seed_gives_one_schedule():
    def trace(seed):
        lines = []
        simulate([seed], trace=lambda *line: lines.append(re.sub("0x\\w+", "", str(line))))
        return lines

    assert trace(7) == trace(7) != trace(8)


def no_second_look(patch):
    read = Slots.read
    patch.setattr(Slots, "read", lambda self, *slots, again=0, after=0: read(self, *slots))


def timeout_without_a_stamp(patch):
    def count(case):
        case.slots.stamp = case.now
        return closing.count_ballots(case)

    patch.setitem(TRANSITIONS, ("close", "proposed"), (count, "counted"))


def record_from_its_own_receipt(patch):
    patch.setattr(Slots, "published", lambda self, publish, _: self.written.add(publish.slot))


def no_audit_record(patch):
    patch.setitem(TRANSITIONS, ("close", "counted"), (closing.publish_receipt, "done"))


def no_new_look_after_a_ballot(patch):
    patch.setattr(Slots, "receive", lambda self, slot, stored: self.full.setdefault(slot, stored))


def late_ballots_count(patch):
    admit = tally.Tally.admit
    patch.setattr(tally.Tally, "admit", lambda self, *ballot: admit(self, *ballot[:-1], 0))


def one_rule_for_all(patch):
    patch.setattr(methods, "pick_winner", lambda _, verdicts: max_min(verdicts))


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        (no_second_look, "alarm|stuck"),
        (timeout_without_a_stamp, "early_timeout|omitted_ballot"),
        (record_from_its_own_receipt, "two outcomes|second_outcome"),
        (no_audit_record, "stuck"),
        (no_new_look_after_a_ballot, "stuck"),
        (late_ballots_count, "late_ballot|wrong outcome"),
        (one_rule_for_all, "wrong outcome"),
    ],
)
def test_a_planted_bug_is_caught_and_its_seed_replays(plant, complaint, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(Violation, match=complaint) as caught:
        simulate(range(3000))
    with pytest.raises(Violation) as again:
        simulate([int(str(caught.value).split()[-1])])
    assert str(again.value) == str(caught.value)


def test_owners_who_take_their_own_seed_without_scanning_again_are_caught(monkeypatch):
    published = Slots.published

    def taken_at_once(self, publish, earlier):
        published(self, publish, earlier)
        if publish.slot.kind == "seed":
            self.seeds.append((publish.slot, earlier or Stored(publish.slot, 0, publish.message)))

    monkeypatch.setattr(Slots, "published", taken_at_once)
    with pytest.raises(Violation, match="wrong outcome"):
        simulate(range(300), "blind")
