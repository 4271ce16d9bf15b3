"""What a reader is told: names, ties, times, next steps, and what a file may not get away with."""

import json
import string
from pathlib import Path

import msgspec
import pytest

from parley.client.verifying import Verification
from parley.protocol.choice.labels import Labels
from parley.protocol.choice.options import Options
from parley.protocol.choice.spec import parse_spec
from parley.protocol.decision.saved import parse_saved, save
from parley.protocol.errors import InputError
from parley.protocol.local import decide_spec
from parley.protocol.local.record import record_chunks, verify_record
from parley.protocol.log.notes import from_base64
from parley.report import render_record
from parley.report.facts import facts_of
from parley.report.page import render_body
from tests.groups import Table
from tests.owner.people import invoke
from tests.report.test_report import OPTIONS, VERDICTS, Page, report, scores

QUOTES = {
    "title": "Who supplies us?",
    "options": [
        {"supplier": "Acme", "email": "sales@acme.example", "city": "Oslo", "rating": 4.0},
        {"supplier": "Bolt", "email": "hello@bolt.example", "city": "Rome", "rating": 3.5},
    ],
    "parties": [{"owner": "Ana"}],
}


def record():
    return json.loads(b"".join(record_chunks(decide_spec(parse_spec(QUOTES)))))


def names(*options):
    labels = Labels(Options.parse(list(options)))
    return [labels.label(index, 8, 80).name for index in range(len(options))]


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [
        ({"Ana": scores(None, None, None), "Bob": scores(1, 1, 1)}, "whether a red line can move"),
        ({"Ana": scores(1, 1, 1)}, "Ask Bob to start their daemon"),
        ({"Ana": None}, "Ask Ana what would let them answer"),
    ],
)
def test_a_decision_without_a_winner_gives_a_next_step(verdicts, words):
    text = report(verdicts).text
    assert words in text and "parley propose FILE --after " in text
    assert "What to do next" not in report().text


def test_a_tie_singles_out_no_option_or_owner():
    options = [{"name": f"hall {n}"} for n in range(10)]
    text = report({"Ana": [-1, 1] * 5, "Bob": [1, -1] * 5}, options).text
    assert "10 options came equally near" in text and "came from Ana and Bob." in text
    text = report({"Ana": [-1] * 10, "Bob": [-1] * 9 + [1]}, options).text
    assert "The nearest miss was “hall 9”, ruled out by Ana." in text
    assert "a joint runner-up" in report(dict.fromkeys(VERDICTS, scores(9, 5, 5))).text


def test_names_stay_apart():
    repeated = [{"supplier": name, "n": n} for n, name in enumerate(["Acme", "Bolt", "Acme"])]
    assert names(*repeated) == ["Acme (option 1)", "Bolt", "Acme (option 3)"]
    assert names({"name": "Acme"}, {"name": " "}, {"n": 1}) == ["Acme", None, None]
    long = "x" * 300
    for ending in ("", long):
        assert len(set(names({"name": f"{long}1{ending}"}, {"name": f"{long}2{ending}"}))) == 2
    assert names({"email": "a@acme.example", "supplier": "Acme"}) == ["Acme"]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("2030-06-01T09:00:00+02:00", "Sat 1 Jun 2030, 09:00 UTC+02:00"),
        ("2030-06-01T09:00:30Z", "Sat 1 Jun 2030, 09:00:30 UTC"),
        ("2030-06-01 09:00", "Sat 1 Jun 2030, 09:00"),
        ("2030-06-01", "Sat 1 Jun 2030"),
        ("2030-06-01 09:00-10:00", "2030-06-01 09:00-10:00"),
        ("2030-13-45", "2030-13-45"),
    ],
)
def test_times_are_spelt_out(given, shown):
    assert names({"start": given}) == [shown]


def test_a_record_keeps_its_question_its_naming_column_and_its_hash():
    saved = json.loads(json.dumps(record()).replace("4.0", "4"))
    text = Page(render_record(saved)).text
    assert "Who supplies us?" in text and "Agreed · unsigned Acme" in text
    assert saved["transcript_sha256"] in text.partition("Transcript SHA-256")[2]


def test_a_record_without_columns_gets_no_guessed_headline():
    saved = record()
    del saved["title"], saved["columns"]
    assert "Agreed · option 1 · unsigned" in Page(render_record(saved)).text


@pytest.mark.parametrize("key", ["format", "status", "decision", "transcript_sha256", "transcript"])
def test_a_misspelt_key_is_refused(key):
    saved = record()
    saved[key[:-1]] = saved.pop(key)
    with pytest.raises(InputError, match=f"did you mean .{key}"):
        verify_record(saved)


def test_altered_padding_bits_are_refused():
    alphabet = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
    text = msgspec.json.encode(save(Table().decide(OPTIONS, VERDICTS))).decode()
    places = [at for at in range(len(text) - 1) if text[at] != "=" == text[at + 1]]
    assert len(places) > 6 and parse_saved(json.loads(text))
    for at in places:
        altered = text[:at] + alphabet[alphabet.index(text[at]) + 1] + text[at + 1 :]
        with pytest.raises(InputError, match="base64"):
            parse_saved(json.loads(altered))
    with pytest.raises(InputError, match="base64"):
        from_base64("QR==", "a hash")


def test_an_unreadable_receipt_withdraws_an_earlier_page_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.html").write_text(report().html, encoding="utf-8")
    Path("notes.html").write_text("mine")
    Path("receipt.json").write_text('{"format": "parley-rec')
    for out in ("page.html", "notes.html"):
        assert invoke("report", "receipt.json", "--out", out).exit_code == 2
    text = Page(Path("page.html").read_text(encoding="utf-8")).text
    assert "Do not act on it" in text and "Confirmed" not in text
    assert Path("notes.html").read_text() == "mine"


def test_the_body_can_be_included_under_a_strict_policy():
    table = Table()
    found = Verification.of_receipt(table.group, save(table.decide(OPTIONS, VERDICTS)))
    body = Page(str(render_body(facts_of(found))))
    assert "garden Winner" in body.text
    assert not {"html", "title", "main", "style", "script"} & set(body.tags)
    assert "style" not in dict(body.attributes)


@pytest.mark.parametrize("flags", [[], ["--verdicts"]])
def test_the_demo_writes_sealed_verdicts_only_when_asked(tmp_path, flags):
    result = invoke("demo", "--report", tmp_path / "page.html", *flags)
    assert "sealed verdicts" in result.stderr
    assert ('<td class="red"' in (tmp_path / "page.html").read_text("utf-8")) == bool(flags)
