"""Topics and names in the group file. The files in released/ were written by the first release."""

import json
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from parley.files import load_sheet
from parley.files.membership import load_group
from parley.owner.sheet_store import SheetStore, require_own
from parley.protocol.decision.saved import examine, parse_saved
from parley.protocol.errors import InputError
from parley.protocol.group.revisions import group_fingerprint
from parley.protocol.group.roster import Topic
from parley.protocol.group.topics import admit_topic, kept_topic, option_readers
from tests.group.test_commands import folder, group, names, parley, shown  # noqa: F401

RELEASED = Path(__file__).parent / "released"
FINGERPRINT = "19696 11750 90593 07898 55231 70837 95630 90339"
MEMBERS = {"Ana": None, "Bob": None}


def test_a_new_group_has_the_relative_rule_and_says_so():
    assert "relative" in parley("group new Trial")
    assert shown()["rule"] == "relative"


@pytest.mark.usefixtures("group")
def test_a_topic_lists_outside_proposers():
    parley("group add Cara.card --role owner --role proposer")
    parley("group topic deal --owner Ana --owner Bob")
    before = shown()["fingerprint"]
    assert "who is no proposer" in parley("group topic deal --proposer D", 2)
    assert "outside proposers: none -> 'Cara'" in parley("group topic deal --proposer cara")
    assert shown()["topics"][0]["proposers"] == ["Cara"] and shown()["fingerprint"] != before
    parley("group topic deal --no-proposers")
    assert shown()["fingerprint"] == before
    parley("group topic deal --proposer Cara")
    parley("group remove Cara")
    assert shown()["topics"][0]["proposers"] is None


@pytest.mark.usefixtures("group")
def test_an_invisible_character_makes_no_new_member_or_topic():
    parley("keygen Bob\u200b --key twin.key")
    assert "a member already" in parley("group add twin.card --role owner", 2)
    parley("group topic deal --rule nash")
    parley("group topic \ufeffDeal\u200b --rule ranked")
    assert [(t["name"], t["rule"]) for t in shown()["topics"]] == [("deal", "ranked")]


def test_released_receipts_verify_though_their_proposals_would_now_be_refused():
    stored = load_group(RELEASED / "group.toml")
    assert group_fingerprint(stored, 0) == FINGERPRINT
    receipts = json.loads((RELEASED / "receipts.json").read_bytes())
    findings = [examine(stored, parse_saved(receipt)).finding for receipt in receipts]
    assert [(f.proposal.proposer, f.proposal.body.topic, f.confirmed) for f in findings] == [
        ("Buyer", "dael", True),
        ("Buyer", "deal\u200b", True),
        ("Rival", "deal", True),
    ]


def test_released_names_that_fold_alike_are_told_apart_by_their_exact_spelling():
    shutil.copy(RELEASED / "group.toml", "group.toml")
    roster = load_group("group.toml").at(0)
    spelt = [admit_topic(roster, topic, "Buyer") for topic in ("rent", "RENT", "rent\u200b")]
    assert spelt == ["rent", "rent", "rent\u200b"]
    parley("group remove Rival\u200b")
    parley("group topic rent\u200b --remove")
    assert "Rival" in names() and "Rival\u200b" not in names()
    assert [topic["name"] for topic in shown()["topics"]] == ["deal", "rent"]


@pytest.mark.parametrize("stem", ["Bob", "bob", "BOB ", "Bob\u200b"])
def test_another_members_sheet_is_refused_however_its_file_is_spelt(stem):
    Path(f"{stem}.json").write_text("{}")
    sheet = load_sheet(f"{stem}.json")
    require_own(sheet, "Bob", MEMBERS)
    with pytest.raises(InputError, match="but the key of 'Ana'"):
        require_own(sheet, "Ana", MEMBERS)


async def test_a_sheet_in_a_folder_is_named_after_its_topic_and_not_a_member(tmp_path):
    Path("Bob\u200b.json").write_text("{}")
    Path("lunch.json").write_text('{"owner": "bob"}')
    require_own(await SheetStore(tmp_path).sheet_for("bob"), "Ana", MEMBERS)
    with pytest.raises(InputError, match="the sheet of 'bob'"):
        require_own(await SheetStore(tmp_path).sheet_for("Lunch\u200b"), "Ana", MEMBERS)


def roster_with(*topics):
    return replace(load_group(RELEASED / "group.toml"), topics=topics).at(0)


def test_a_later_round_does_not_go_to_everyone_once_its_topic_is_removed():
    then = roster_with(Topic("deal", ("Buyer", "Seller")))
    assert kept_topic("deal", then, then) == "deal"
    with pytest.raises(InputError, match="no longer lists"):
        kept_topic("deal", then, roster_with())


def test_no_topic_is_the_topic_default():
    roster = roster_with(Topic("default", ("Buyer", "Seller")))
    assert option_readers(roster, None, "Buyer") == ["Seller", "coordinator", "auditor"]
    with pytest.raises(InputError, match="outside the topic 'default'"):
        admit_topic(roster, None, "Rival")


def test_any_topic_is_taken_while_none_limits_its_owners():
    assert admit_topic(roster_with(Topic("deal", rule="nash")), "lunch", "Rival") == "lunch"
