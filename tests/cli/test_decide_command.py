import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from parley.cli import main
from parley.protocol.local.record import verify_record
from tests.choice.specs import VENUE_SHA256

VENUE = Path(__file__).parents[2] / "examples/venue.json"


def decide(*arguments, spec=None):
    text = None if spec is None else json.dumps(spec)
    return CliRunner().invoke(main, ["decide", *map(str, arguments)], input=text)


def test_it_shows_the_winner_the_verdicts_and_the_hash():
    run = decide(VENUE)
    assert run.exit_code == 0
    for words in ("Agreed", "garden", "red line", VENUE_SHA256):
        assert words in run.stdout


def test_the_saved_record_is_the_printed_one_and_private(tmp_path):
    out = tmp_path / "record.json"
    record = json.loads(decide(VENUE, "--json", "--out", out).stdout)
    assert record == json.loads(out.read_bytes()) == json.loads(decide(VENUE, "--out", "-").stdout)
    assert (record["status"], record["transcript_sha256"]) == ("agreed", VENUE_SHA256)
    assert out.stat().st_mode & 0o077 == 0


def test_the_rule_and_the_options_can_be_replaced(tmp_path):
    options = tmp_path / "options.json"
    options.write_text('[{"venue": "barn", "cost": 100}]')
    record = json.loads(decide(VENUE, "--options", options, "--rule", "Nash", "--json").stdout)
    assert record["decision"] == {"venue": "barn", "cost": 100}
    assert record["transcript"]["result"]["rule"] == "nash"


def test_a_deadlock_exits_3_and_warnings_stay_off_stdout():
    party = {"owner": "Ana", "hard": [{"attr": "cots", "op": "<", "value": 5}]}
    run = decide("-", "--json", spec={"options": [{"cost": 1}], "parties": [party]})
    assert (run.exit_code, json.loads(run.stdout)["decision"]) == (3, None)
    assert "Ana: no option has the attribute 'cots'" in run.stderr


def test_a_users_text_cannot_drive_the_terminal():
    text = "é\x1b[2J\x9b\u202e\\\x9b"
    spec = {"title": text, "options": [{text: text}], "parties": [{"owner": text}]}
    plain, as_json = decide("-", spec=spec), decide("-", "--json", spec=spec)
    assert (plain.stdout + as_json.stdout).replace("\n", "").isprintable()
    record = json.loads(as_json.stdout)
    assert record["decision"] == {text: text}
    assert verify_record(record, record["transcript_sha256"])[0].state == "passed"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.json"], "absent.json"),
        (["spec.json", "--rule", "vote"], "egalitarian"),
        (["spec.json", "--out", "absent/record.json"], "cannot write"),
        (["spec.json", "--out", "./spec.json"], "would overwrite"),
    ],
)
def test_bad_input_exits_2_and_loses_nothing(arguments, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.json").write_bytes(VENUE.read_bytes())
    run = decide(*arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    assert words in run.stderr
    assert Path("spec.json").read_bytes() == VENUE.read_bytes()
