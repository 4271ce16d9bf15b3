"""Changes to a group, without files or a clock."""

import os

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parley import clock
from parley.protocol.decision.saved import examine, save
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group import edits
from parley.protocol.group.cards import make_card
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Keys
from parley.protocol.group.revisions import adopt, group_fingerprint, plan_from, revise, snapshot
from parley.protocol.group.roster import parse_group
from parley.protocol.messages.signing import sign, verify_signature
from parley.protocol.times import to_instant
from tests.groups import Table

OWNERS = ("Ana", "Bob", "Cara")
GROUP = Table(OWNERS).group


def card(name):
    return make_card(name, Keys(os.urandom(32)))


def change(group, now, edit, *arguments, at=None, **fields):
    return revise(group, edit(plan_from(group, at or now), *arguments, **fields), now)


def owners(group, time):
    return group.at(time).names("owner")


def test_a_removed_member_stays_in_the_past():
    group = change(GROUP, 100, edits.remove_member, "cara ")
    assert owners(group, 99) == ["Ana", "Bob", "Cara"]
    assert owners(group, 100) == ["Ana", "Bob"]


def test_each_period_keeps_its_settings():
    group = change(GROUP, 100, edits.change_settings, {"rule": "nash"}, at=300)
    group = change(group, 200, edits.change_settings, {"ballots": "open"})
    found = [(group.at(time).rule, group.at(time).ballots) for time in (199, 200, 300)]
    assert found == [("egalitarian", "sealed"), ("egalitarian", "open"), ("nash", "open")]


def test_a_scheduled_change_does_not_undo_a_removal():
    group = change(GROUP, 100, edits.add_member, card("Dev"), ["owner"], at=500)
    group = change(group, 200, edits.remove_member, "Bob")
    assert owners(group, 200) == ["Ana", "Cara"]
    assert owners(group, 500) == ["Ana", "Cara", "Dev"]


def test_a_cancelled_newcomer_leaves_no_key_behind():
    group = change(GROUP, 100, edits.add_member, card("Dev"), ["owner"], at=500)
    assert change(group, 200, edits.remove_member, "Dev") == GROUP


def test_a_change_cannot_be_backdated():
    with pytest.raises(InputError, match="in the past"):
        change(GROUP, 100, edits.remove_member, "Bob", at=99)


@pytest.mark.parametrize("name", ["coordinator", "auditor"])
def test_a_working_group_is_never_left_unable_to_decide(name):
    with pytest.raises(InputError, match=f"could not decide.*{name}"):
        change(GROUP, 100, edits.remove_member, name)


def test_adopting_keeps_the_own_past_and_agrees_on_the_fingerprint():
    theirs = change(GROUP, 100, edits.remove_member, "Bob")
    theirs = change(theirs, 150, edits.add_member, card("Dev"), ["owner"], at=900)
    mine = adopt(GROUP, theirs, 200)
    assert owners(mine, 199) == ["Ana", "Bob", "Cara"]
    assert owners(mine, 200) == owners(mine, 899) == ["Ana", "Cara"]
    assert owners(mine, 900) == ["Ana", "Cara", "Dev"]
    assert group_fingerprint(mine, 200) == group_fingerprint(theirs, 200)


def test_adopting_takes_no_key_from_the_offered_past():
    theirs = change(GROUP, 10, edits.add_member, card("Eve"), ["auditor"])
    theirs = change(theirs, 20, edits.remove_member, "Eve")
    assert adopt(GROUP, theirs, 100) == GROUP


def test_an_older_file_or_card_does_not_bring_back_a_retired_key():
    mine = change(GROUP, 100, edits.change_member, "Bob", keys=card("Bob").keys)
    with pytest.raises(InputError, match="retired key of 'Bob'"):
        adopt(mine, GROUP, 200)
    with pytest.raises(InputError, match="retired key of 'Bob'"):
        change(mine, 200, edits.change_member, "Bob", keys=GROUP.at(0).members["Bob"].keys)


def test_the_fingerprint_covers_scheduled_changes_but_not_order():
    scheduled = change(GROUP, 100, edits.change_member, "Bob", keys=card("Bob").keys, at=500)
    shuffled = msgspec.structs.replace(GROUP, members=GROUP.members[::-1])
    assert group_fingerprint(shuffled, 100) == group_fingerprint(GROUP, 100)
    assert group_fingerprint(scheduled, 100) != group_fingerprint(GROUP, 100)


def test_an_entry_that_is_never_in_force_is_refused():
    document = msgspec.to_builtins(GROUP)
    document["members"][0].update(since=to_instant(200), until=to_instant(100))
    with pytest.raises(InputError, match="later than `since`"):
        parse_group(document)


def test_a_retired_key_signs_nothing_new():
    table = Table(OWNERS)
    signed = sign(table["Bob"].keys, "ballot", b"a ballot")
    group = change(table.group, 100, edits.change_member, "Bob", keys=card("Bob").keys)
    assert verify_signature(group, "ballot", signed, 99) == "Bob"
    with pytest.raises(CheckFailed, match="retired"):
        verify_signature(group, "ballot", signed, 100)
    with pytest.raises(InputError, match="retired"):
        Identity(group, table.secrets["Bob"], 100)


def test_an_old_receipt_verifies_after_everything_has_changed():
    table = Table(OWNERS)
    saved = save(table.decide([{"a": 1}, {"a": 2}], dict.fromkeys(OWNERS, (1, 2))))
    later = clock.now() + 1
    group = change(table.group, later, edits.remove_member, "Cara")
    group = change(group, later, edits.change_settings, {"rule": "nash", "ballots": "open"})
    for name in group.at(later).members:
        group = change(group, later, edits.change_member, name, keys=card(name).keys)
    finding = examine(group, saved).finding
    assert finding.weight.attested and finding.decision == {"a": 2}


_NAMES = st.sampled_from([*OWNERS, "Dev"])
_EDITS = st.one_of(
    st.tuples(st.just(edits.remove_member), _NAMES),
    st.tuples(st.just(lambda plan, name: edits.add_member(plan, card(name), ["owner"])), _NAMES),
    st.tuples(st.just(lambda p, name: edits.change_member(p, name, keys=card(name).keys)), _NAMES),
    st.tuples(
        st.just(edits.change_settings), st.sampled_from([{"rule": "nash"}, {"rule": "ranked"}])
    ),
    st.tuples(st.just(edits.set_topic), st.just("t"), st.just({"owners": ("Bob", "Ana")})),
    st.tuples(st.just(edits.remove_topic), st.just("t")),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4), _EDITS), max_size=7))
def test_any_run_of_changes_keeps_the_past_and_follows_the_plan(steps):
    group, follower, now = GROUP, GROUP, 1
    for wait, notice, (edit, *arguments) in steps:
        now += wait
        try:
            plan = edit(plan_from(group, now + notice), *arguments)
            revised = revise(group, plan, now)
        except InputError:
            continue
        for time in range(now + 6):
            due = [wanted for start, wanted in plan.items() if start <= time] or [group]
            assert snapshot(revised, time) == snapshot(due[-1], time)
        group, follower = revised, adopt(follower, revised, now)
        assert group_fingerprint(follower, now) == group_fingerprint(group, now)
