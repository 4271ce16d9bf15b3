"""`parley keygen` and `parley group`, as a person types them."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from parley import clock
from parley.cli import main
from parley.files.cards import load_card
from parley.files.membership import load_group, load_secret
from parley.protocol.group.cards import card_fingerprint, make_card
from parley.protocol.group.keys import Keys


def parley(line, code=0, input=None):
    result = CliRunner().invoke(main, shlex.split(line), input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def shown(path="group.toml"):
    return json.loads(parley(f"group show --json --group {path}"))


def names(path="group.toml"):
    return [member["name"] for member in shown(path)["members"]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ticks = iter(range(1_900_000_000_000, 2_000_000_000_000, 1000))
    monkeypatch.setattr(clock, "now", lambda: next(ticks))


@pytest.fixture
def group():
    parley("group new Trial")
    for name, role in {"C": "coordinator", "D": "auditor", "Ana": "owner", "Bob": "owner"}.items():
        parley(f"keygen {name} --key {name}.key")
        parley(f"group add {name}.card --role {role}")
    parley("keygen Cara --key Cara.key")


def test_keygen_writes_a_private_key_and_its_card():
    output = parley("keygen ' Ana ' --key ana.key")
    card = load_card("ana.card")
    assert (card.name, card.keys) == ("Ana", load_secret("ana.key").public)
    assert card_fingerprint(card.name, card.keys) in output
    assert Path("ana.key").stat().st_mode & 0o777 == 0o600
    assert json.loads(Path("ana.key").read_text())["seeds"][0] not in output


def test_a_fingerprint_never_changes():
    card = make_card("Zoë", Keys(bytes(32)))
    assert card_fingerprint(card.name, card.keys) == "78561 60138 23801 39887 44355 27157"


@pytest.mark.parametrize(
    "line",
    [
        "keygen Ana --key ana.key",
        "keygen Bob --key bob.key --card ana.key",
        "keygen Bob --key bob.key --card ana.card",
        "keygen Bob --key bob.card",
        "keygen --key ana.key --rotate --card ana.key",
        "keygen Bob --key bob.key --rotate",
        "keygen ' ' --key bob.key",
        "keygen --key bob.key",
    ],
)
def test_a_refused_keygen_touches_no_file(line):
    parley("keygen Ana --key ana.key")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    parley(line, 2)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_rotating_keeps_the_old_key_and_the_name():
    parley("keygen Ana --key ana.key")
    old = load_card("ana.card")
    parley("keygen --key ana.key --rotate")
    new = load_card("ana.card")
    assert [keys.public for keys in load_secret("ana.key").keys] == [new.keys, old.keys]
    assert new.name == "Ana"


def test_a_lost_card_is_written_again():
    parley("keygen Ana --key ana.key")
    lost = Path("ana.card").rename("lost")
    parley("keygen Ana --key ana.key --card-only")
    assert Path("ana.card").read_bytes() == lost.read_bytes()


def test_a_group_has_no_dates_until_it_can_decide(group):
    assert load_group("group.toml").changes == []
    parley("group add Cara.card --role owner")
    assert len(load_group("group.toml").changes) == 1
    assert "+ member 'Cara'" in parley("group show --history")


def test_everything_can_be_set(group):
    parley("group add Cara.card --role owner")
    parley("group roles ana --role owner --role proposer")
    parley("group set --rule nash --ballots open --confirmations 1")
    parley("group topic Releases --owner bob --owner Ana --owner cara")
    parley("group topic releases --rule ranked")
    parley("group remove Cara")
    now = shown()
    assert (now["rule"], now["ballots"], now["confirmations"]) == ("nash", "open", 1)
    assert now["members"][0]["roles"] == ["proposer", "owner"]
    assert now["topics"] == [
        {"name": "Releases", "owners": ["Ana", "Bob"], "rule": "ranked", "proposers": None}
    ]
    parley("group topic releases --all-owners --rule group")
    parley("group set --confirmations all")
    assert shown()["topics"] == [
        {"name": "Releases", "owners": None, "rule": None, "proposers": None}
    ]
    assert shown()["confirmations"] is None
    parley("group topic releases --remove")
    assert shown()["topics"] == []


def test_the_coordinator_is_replaced_in_one_step(group):
    parley("group add Cara.card --role coordinator --replace C")
    assert names() == ["Ana", "Bob", "Cara", "D"]


def test_a_change_can_be_scheduled(group):
    parley("group add Cara.card --role owner --from 2030-06-01T11:00+02:00")
    (scheduled,) = shown()["scheduled"]
    assert scheduled["from"] == "2030-06-01T09:00:00+00:00"
    assert "Cara" not in names()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("group new Other", "never overwritten"),
        ("group add Ana.card --role owner", "member already"),
        ("group add Cara.key --role owner", "secret key file"),
        ("group add Cara.card --role auditor --role owner", "no other role"),
        ("group add Cara.card --role coordinator", "one coordinator"),
        ("group add Cara.card --role owner --fingerprint 12345", "all 30 digits"),
        ("group add Cara.card --role owner --from 2020-06-01T09:00Z", "in the past"),
        ("group add Cara.card --role owner --from 999999999d", "limit"),
        ("group add Cara.card --role owner --from soon", "such as"),
        ("group remove Anna", "did you mean 'Ana'"),
        ("group remove Ana", "two owners"),
        ("group rotate Cara.card", "no member 'Cara'"),
        ("group set --confirmations 2", "majority"),
        ("group topic t --owner Ana", "two owners"),
        ("group topic t --owner Ana --owner D", "no owner"),
        ("group adopt Ana.card", "Ana.card"),
    ],
)
def test_a_refused_change_names_its_cause_and_changes_nothing(group, line, cause):
    before = Path("group.toml").read_bytes()
    assert cause in parley(line, 2)
    assert Path("group.toml").read_bytes() == before


def test_a_card_is_checked_against_its_signature_and_fingerprint(group):
    Path("edited.card").write_text(Path("Cara.card").read_text().replace('"Cara"', '"Dev"'))
    assert "changed after it was signed" in parley("group add edited.card --role owner", 2)
    other = shown()["members"][0]["fingerprint"]
    parley(f"group add Cara.card --role owner --fingerprint '{other}'", 1)
    card = load_card("Cara.card")
    heard = card_fingerprint(card.name, card.keys).replace(" ", "-")
    parley(f"group add Cara.card --role owner --fingerprint {heard}")
    assert "Cara" in names()


def test_adopt_shows_what_differs_and_waits_for_consent(group):
    stale = shown()["fingerprint"]
    parley(f"group adopt group.toml --group mine.toml --fingerprint '{stale}'")
    parley("group add Cara.card --role owner")
    parley("group set --ballots open")
    for refusal in ({"input": "n\n"}, {"input": ""}):
        output = parley("group adopt group.toml --group mine.toml", 1, **refusal)
        assert "+ member 'Cara'" in output and "ballots: sealed -> open" in output
    parley(f"group adopt group.toml --group mine.toml --fingerprint '{stale}'", 1)
    assert shown("mine.toml")["fingerprint"] == stale
    parley("group adopt group.toml --group mine.toml", input="y\n")
    assert shown("mine.toml") == shown()
    assert load_group("mine.toml").changes[0] > load_group("group.toml").changes[-1]
    assert "same already" in parley("group adopt group.toml --group mine.toml")


def test_adopt_refuses_another_group(group):
    shutil.move("group.toml", "other.toml")
    parley("group new Trial")
    assert "another group" in parley("group adopt other.toml", 2, input="y\n")


def test_names_are_free_text(group):
    name = 'Müller & Söhne "Nord" [red] 株式会社.>*\x1b[2J\nid = 1'
    output = parley(f"keygen {shlex.quote(name)} --key odd.key")
    output += parley("group add odd.card --role owner") + parley("group show")
    assert name in names()
    assert "\x1b" not in output and "Müller & Söhne" in output


def test_a_time_without_an_offset_is_in_utc(group):
    assert "09:00:00+00:00" in parley("group add Cara.card --role owner --from 2030-06-01T09:00")
