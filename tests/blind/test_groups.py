"""What a blind group's file allows, and what the other modes are spared."""

import json
import subprocess
import sys

import msgspec
import pytest
from msgspec.structs import replace

from parley import clock
from parley.files.membership import load_group, save_group
from parley.protocol import garbling
from parley.protocol.errors import InputError
from parley.protocol.group import edits, revisions
from parley.protocol.group.modes import MODES
from parley.protocol.group.roster import parse_group
from parley.protocol.group.topics import option_readers
from tests.blind.board import Board
from tests.groups import Table
from tests.owner.people import invoke, write


def revised(group, edit, *given, after=0, **fields):
    now = clock.now() + after
    return revisions.revise(group, edit(revisions.plan_from(group, now), *given, **fields), now)


def test_the_mode_names_the_circuits_that_there_are():
    assert (MODES["blind"].circuit, MODES["blind"].rules) == (garbling.VERSION, garbling.RULES)


def test_a_new_blind_group_is_ranked_and_refuses_a_rule_with_no_circuit(tmp_path):
    new = ("group", "new", "Deal", "--ballots", "blind", "--group", tmp_path / "group.toml")
    refused = invoke(*new, "--rule", "nash")
    assert refused.exit_code == 2 and "or a sealed group" in refused.output
    assert invoke(*new).exit_code == 0
    assert load_group(tmp_path / "group.toml").rule == "ranked"


def test_no_change_gives_a_blind_group_a_rule_with_no_circuit():
    with pytest.raises(InputError, match="cannot use the relative rule"):
        revised(Table(rule="relative").group, edits.change_settings, {"ballots": "blind"})
    with pytest.raises(InputError, match="cannot use the nash rule"):
        revised(Board().group, edits.set_topic, "price", {"rule": "nash"})


@pytest.mark.parametrize(("name", "role"), [("Cara", "auditor"), ("auditor", "proposer")])
def test_no_name_ever_changes_sides(name, role):
    blind, refusal = Board(auditors=2).group, pytest.raises(InputError, match="could read every")
    with refusal:
        revised(blind, edits.change_member, name, roles=(role,))

    # Not by way of another mode either, in whichever order.
    sealed = revised(blind, edits.change_settings, {"ballots": "sealed"})
    with refusal:
        revised(sealed, edits.change_member, name, roles=(role,), after=1000)
    moved = revised(replace(blind, ballots="sealed"), edits.change_member, name, roles=(role,))
    with refusal:
        revised(moved, edits.change_settings, {"ballots": "blind"}, after=1000)
    with refusal:
        parse_group(msgspec.to_builtins(replace(moved, ballots="blind")))


def test_only_participants_are_said_to_read_the_options():
    assert option_readers(Board()["proposer"].roster, None, "proposer") == ["Ana", "Bob", "Cara"]


@pytest.mark.parametrize(
    ("rule", "options", "owners"),
    [("egalitarian", 1001, 2), ("ranked", 501, 2), ("ranked", 500, 21)],
)
def test_past_a_limit_the_proposer_is_pointed_to_sealed_groups(rule, options, owners):
    table = Table([f"Owner {n}" for n in range(owners)], ballots="blind", rule=rule)
    with pytest.raises(InputError, match="sealed group"):
        table.propose({"grid": {"n": list(range(options))}})


def test_only_garbling_and_evaluating_load_numpy():
    code = """
import sys, parley.client.owner, parley.coordinator, parley.audit.auditor, parley.owner.daemon
import parley.protocol.decision.blind
from tests.groups import Table
assert Table().decide([{"n": 1}], {"Ana": [1], "Bob": [1]}).winner == 0
Table(ballots="blind").propose([{"n": 1}])
sys.exit("numpy" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_trial_past_a_limit_is_refused_before_anything_is_written(tmp_path):
    spec = {"grid": {"n": list(range(1001))}, "parties": [{"owner": "Ana"}, {"owner": "Bob"}]}
    (path := tmp_path / "spec.json").write_text(json.dumps(spec))
    refused = invoke("init", tmp_path / "trial", "--spec", path, "--ballots", "blind")
    assert refused.exit_code == 2 and "sealed group" in refused.output
    assert not (tmp_path / "trial").exists()


@pytest.mark.parametrize(("count", "code"), [(500, 0), (501, 2)])
def test_a_dry_run_refuses_what_is_past_a_limit(tmp_path, count, code):
    save_group(group := tmp_path / "group.toml", Table(ballots="blind", rule="ranked").group)
    options = write(tmp_path / "options.json", {"title": "Many", "grid": {"n": list(range(count))}})
    ran = invoke("propose", options, "--dry-run", "--group", group)
    assert (ran.exit_code, "a sealed group takes more" in ran.stderr) == (code, bool(code))
