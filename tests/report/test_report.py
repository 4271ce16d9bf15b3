"""The HTML page, read the way a browser would parse it."""

import json
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from parley.cli import main
from parley.files import load_spec
from parley.files.membership import save_group
from parley.protocol.choice.ranking import Ranking
from parley.protocol.choice.rules import RULES, SCALE, pick_winner
from parley.protocol.decision.saved import save
from parley.protocol.local import decide_spec
from parley.protocol.local.record import local_record
from parley.protocol.messages.attestations import make_confirmation
from parley.report import render_receipt, render_record
from tests.groups import Table

VENUE = Path(__file__).parents[2] / "examples/venue.json"
OPTIONS = [{"venue": "rooftop"}, {"venue": "garden"}, {"venue": "diner"}]


def scores(*hundredths):
    return [-1 if score is None else score * SCALE // 100 for score in hundredths]


VERDICTS = {"Ana": scores(93, 61, 27), "Bob": scores(None, 44, 78)}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes, self.style, self._words = html, [], [], "", []
        self.feed(html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        self._words.append(" " * (tag in ("td", "th", "dd")))

    def handle_data(self, data):
        if self.cdata_elem == "style":
            self.style += data
        else:
            self._words.append(data)


def report(verdicts=VERDICTS, options=OPTIONS, *, table=None, **how):
    table = table or Table()
    return Page(render_receipt(table.group, save(table.decide(options, verdicts, **how))))


def test_a_reader_sees_every_verdict_and_the_margin():
    text = report().text
    assert "garden Winner 0.61 0.44 diner 0.27 0.78 rooftop 0.93 ✕" in text
    assert "worst score was 0.44, from Bob. For the runner-up, “diner”, it was 0.27." in text
    assert "Confirmed." in text and "Share with care" in text


def test_a_sealed_owner_sees_only_its_own_verdicts():
    text = report(seen_by="Ana").text
    assert "garden Winner 0.61 rooftop 0.93 diner 0.27" in text
    assert "0.44" not in text and "attested" in text
    assert "Owners Ana and Bob Yes Own only Own only" in text
    assert "Proposer proposer Yes No No" in text


def test_an_open_group_shows_that_owners_read_verdicts():
    text = report(table=Table(ballots="open"), seen_by="Ana").text
    assert "Owners Ana and Bob Yes Yes Own only" in text and "Share with care" not in text


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [
        (
            {"Ana": scores(None, 1, None), "Bob": scores(None, None, 1)},
            "2 options came equally near, each ruled out by one owner: “garden” by Bob;",
        ),
        ({"Ana": scores(None, 1, None), "Bob": scores(1, 1, 1)}, "the only option"),
        ({"Ana": scores(1, 1, 1)}, "No answer in time from Bob"),
        ({"Ana": None}, "No valid ballot from Ana"),
    ],
)
def test_each_ending_is_explained(verdicts, words):
    assert words in report(verdicts).text


@pytest.mark.parametrize(
    ("rule", "ana", "bob", "words"),
    [
        ("egalitarian", (50, 50, 0), (60, 70, 0), "Its total was higher: 1.20, against 1.10."),
        ("egalitarian", (50, 50, 0), (60, 60, 0), "the earlier option wins"),
        ("egalitarian", (50, 50.01, 0), (60, 60, 0), "was 0.5001, from Ana"),
        ("nash", (90, 50, 0), (40, 50, 0), "was 0.60. For the runner-up, “garden”, it was 0.50"),
        ("relative", (0, 1, 4), (100, 50, 0), "worst score was 0.25, from Ana"),
        ("ranked", (0, 1, 4), (100, 50, 0), "worst rank was 2, from Ana and Bob"),
        ("ranked", (0, 1, 4), (100, 0, 50), "worst rank was 2, from Bob"),
        ("relative", (0, 0, 4), (100, 50, 0), "the earlier option wins"),
    ],
)
def test_the_margin_is_told_in_the_terms_of_the_rule(rule, ana, bob, words):
    verdicts = {"Ana": list(map(int, scores(*ana))), "Bob": scores(*bob)}
    assert words in report(verdicts, table=Table(rule=rule)).text


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.sampled_from(RULES),
    st.lists(st.lists(st.integers(-1, 4), min_size=5, max_size=5), min_size=1, max_size=4),
)
def test_the_standings_are_led_by_the_winner_of_the_rule(rule, rows):
    leaders = Ranking(rule, dict(enumerate(rows)), None).best(1)
    assert next(iter(leaders), None) == pick_winner(rule, rows)


def test_a_failed_receipt_shows_nothing_that_it_claims():
    table = Table()
    finding = table.decide(OPTIONS, VERDICTS, title="Lunch")
    saved = save(finding)
    refutation = make_confirmation(table["auditor"], finding.receipt, "wrong_winner")
    for group, receipt in [
        (table.group, replace(saved, decision=OPTIONS[0])),
        (table.group, replace(saved, confirmations=[refutation])),
        (Table().group, saved),
    ]:
        text = Page(render_receipt(group, receipt)).text
        assert "failed its checks" in text
        assert not any(word in text for word in ("Lunch", "garden", "rooftop", "Agreed", "Passed"))


def test_an_unconfirmed_outcome_does_not_look_settled():
    table = Table()
    saved = save(table.decide(OPTIONS, VERDICTS, seen_by="proposer"))
    page = Page(render_receipt(table.group, replace(saved, confirmations=[])))
    assert "Do not act on this yet" in page.text and "Winner" not in page.text
    assert ("class", "outcome wary") in page.attributes


def test_all_text_stays_text_and_nothing_is_loaded():
    odd = '</title></style><script>x</script><img src=x onerror="x">{{ 7*7 }}\u202e\0'
    table = Table([f"a{odd}", f"b{odd}"], name=odd)
    options = [{odd: f"{n}{odd}", "more": [odd, {odd: odd}]} for n in range(3)]
    verdicts = dict(zip((f"a{odd}", f"b{odd}"), VERDICTS.values(), strict=True))
    page = report(verdicts, options, table=table, title=odd, topic=odd)
    assert odd[:-2] in page.text and "\u202e" not in page.html and "\0" not in page.html
    assert not {"script", "img", "link", "a"} & set(page.tags)
    assert not {"src", "href", "style", "onerror"} & {name for name, _ in page.attributes}
    assert "url(" not in page.style and "@import" not in page.style
    digest = b64encode(sha256(page.style.encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{digest}'" in page.html


def test_a_thousand_options_are_all_listed():
    grid = {"grid": {"a": list(range(40)), "b": list(range(25))}}
    page = report(dict.fromkeys(VERDICTS, range(-1, 999)), grid)
    assert page.tags.count("small") >= 1000 and "further options" not in page.text


def test_the_largest_decision_makes_a_small_page_with_its_winner():
    table = Table()
    grid = {"grid": {"a": [f"{n}" + "x" * 5000 for n in range(500)], "b": list(range(500))}}
    saved = save(table.decide(grid, dict.fromkeys(VERDICTS, range(250_000))))
    html = render_receipt(table.group, saved)
    assert len(html) < 500_000
    assert "Option 250,000" in html and "249,000 further options" in html


def test_a_local_record_is_marked_unsigned_and_checked():
    record = local_record(decide_spec(load_spec(VENUE)))
    text = Page(render_record(record)).text
    assert "Agreed · unsigned garden" in text and "Confirmed" not in text
    record["transcript"]["result"]["decision"] = record["transcript"]["entries"][0]["option"]
    assert "failed its checks" in Page(render_record(record)).text


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = Table()
    save_group("group.toml", table.group)
    saved = save(table.decide(OPTIONS, VERDICTS, seen_by="Ana"))

    def run(*arguments, **changes):
        Path("receipt.json").write_bytes(msgspec.json.encode(replace(saved, **changes)))
        return CliRunner().invoke(main, ["report", *arguments], catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({}, 0, "Confirmed."),
        ({"title": "Other"}, 1, "failed its checks"),
        ({"confirmations": []}, 5, "Not confirmed"),
    ],
)
def test_the_exit_code_says_what_the_page_says(run, changes, code, words):
    assert run("receipt.json", "--out", "page.html", **changes).exit_code == code
    assert words in Path("page.html").read_text(encoding="utf-8")
    assert Path("page.html").stat().st_mode & 0o777 == 0o600


def test_verdicts_can_be_left_out(run):
    assert "0.61" in Page(run("receipt.json", "--out", "-").stdout).text
    text = Page(run("receipt.json", "--out", "-", "--no-verdicts").stdout).text
    assert "garden Winner rooftop diner" in text and "0.61" not in text


@pytest.mark.parametrize("out", ["receipt.json", "group.toml"])
def test_the_inputs_are_not_overwritten(run, out):
    assert run("receipt.json", "--out", out).exit_code == 2
    assert "<html" not in Path(out).read_text()


@pytest.mark.parametrize("document", [[], {}, {"format": "parley-receipt/1"}, {"format": 7}])
def test_another_kind_of_file_is_bad_input(run, document):
    Path("other.json").write_text(json.dumps(document))
    result = run("other.json", "--out", "page.html")
    assert result.exit_code == 2 and "other.json" in result.stderr
    assert not Path("page.html").exists()
