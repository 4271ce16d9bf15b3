"""A group with many dated changes."""

import random

from msgspec.structs import replace

from parley.protocol.group.revisions import plan_from, snapshot
from parley.protocol.group.roster import Dated, EarlierSettings, Topic
from parley.protocol.times import to_instant
from tests.groups import Table

START = 1_800_000_000_000


def with_past(count):
    """Topics that come and go, one every second, and a rule that changes now and then."""
    chance, times = random.Random(count), range(START, START + 1000 * count, 1000)
    topics = [
        Topic(f"t{t}", since=to_instant(t), until=to_instant(t + 1000 * chance.randint(1, 4)))
        for t in times
    ]
    earlier = [
        EarlierSettings(to_instant(t + 500), chance.choice(["nash", "relative"]), "sealed")
        for t in times[::3]
    ]
    chance.shuffle(topics)
    chance.shuffle(earlier)
    return replace(Table().group, topics=tuple(topics), earlier=tuple(earlier))


def test_a_plan_has_the_snapshot_of_each_moment_that_differs():
    group = with_past(40)
    for start in (0, START, START + 10_250, 2 * START):
        later = [moment for moment in group.changes if moment > start]
        moments = [m for m in later if snapshot(group, m) != snapshot(group, m - 1)]
        expected = [(moment, snapshot(group, moment)) for moment in (start, *moments)]
        assert list(plan_from(group, start).items()) == expected


def test_the_work_for_a_plan_grows_as_the_changes_do(monkeypatch):
    looks, ended_by = [], Dated.ended_by
    monkeypatch.setattr(Dated, "ended_by", lambda *given: looks.append(1) or ended_by(*given))
    plan_from(with_past(50), 0)
    few = len(looks)
    plan_from(with_past(500), 0)
    assert len(looks) - few < 12 * few
