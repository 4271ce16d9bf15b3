"""The sheet builder and the drafts page."""

import random

import pytest

from parley.client import MemberSession
from parley.client.drafts import Drafts
from parley.files import load_document, load_sheet
from parley.files.drafts import BallotDraft
from parley.files.formats import parse_document
from parley.files.sheet_writer import has_comments, sheet_text
from parley.protocol import InputError
from parley.web import sheet_form
from tests.network import eventually

CALENDAR = b"""BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:1
DTSTART:20300603T080000Z
DTEND:20300603T120000Z
END:VEVENT
END:VCALENDAR
"""
EVERYTHING = {
    "zone": "Europe/Oslo",
    "define": {"total": '"Price (EUR)" * qty'},
    "hard": [
        {"any": [{"attr": "certs", "op": "has", "value": "ISO #1"}, {"attr": "x", "op": "blank"}]},
        {
            "if": {"not": {"attr": "code", "op": "in", "value": ["007", 7, "no", True, "1,250"]}},
            "then": {"all": [{"attr": "v", "op": ">=", "value": "1.10"}]},
        },
        {"attr": "start", "op": "within", "until": "end", "value": ["Sat,Sun", "22:30-01:30"]},
        {"attr": "start", "op": "free_in", "value": "work.ics"},
    ],
    "utility": [
        {"attr": "at", "direction": "lower", "lo": "09:00", "hi": "12:30", "weight": 0},
        {"attr": "way", "scores": {"a = b": 1, "true": 0.5}},
        {"attr": "way", "prefer": False, "weight": 2.5},
        {"when": {"attr": "total", "op": "<", "value": 1e-07}},
    ],
    "walk_away": 0.4,
    "budget": {"attr": "total", "limit": 500, "per": "year"},
}
ROOMS = [
    {"room": "Loft <b>", "cost": 900, "start": "2030-06-04T09:00Z", "kit": ["screen", "wifi"]},
    {"room": "Garden", "cost": 600, "start": "2030-06-03T09:00Z", "kit": ["wifi"]},
    {"room": "Cellar", "cost": 400, "start": "2030-06-05T09:00Z", "kit": ["screen"]},
]


def test_any_text_survives_the_form_and_each_format():
    rng = random.Random(16)
    pieces = [*"019.,:-#=\"'[{ \n\\é\u202e", "no", "nUll", "true", "e3", "~", "2030-01-01"]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 4)))
        document = {
            "hard": [{"attr": text, "op": "in", "value": [text]}],
            "utility": [{"attr": "a", "prefer": text}, {"attr": "a", "scores": {text: 1}}],
        }
        assert sheet_form.to_document(sheet_form.to_rows(document)) == document
        for name in ("a.yaml", "a.toml", "a.json"):
            written = sheet_text(document, name).encode()
            assert parse_document(written, name) == document
            assert not has_comments(written, name)


@pytest.mark.parametrize("typed", ["eggs, nuts", "eggs\ufffd", "“eggs”", ""])
def test_a_ban_that_would_catch_nothing_is_refused(typed):
    rows = sheet_form.to_rows({"hard": [{"attr": "food", "op": "not_in", "value": ["eggs"]}]})
    rows.at("s.0.0").fields["values"] = typed
    with pytest.raises(InputError, match="Red line 1"):
        sheet_form.to_document(rows)


@pytest.mark.parametrize("name", ["a.yaml", "a.toml"])
def test_a_comment_is_told_from_a_hash_in_text(name):
    assert has_comments(f"{sheet_text(EVERYTHING, name)}# why".encode(), name)


async def test_a_person_builds_a_sheet_from_a_proposal_and_it_answers(net, ana, page):
    client, complaints = await net.client(), []
    page.on("console", lambda message: complaints.append(message.text))
    id = await client.propose("Where do we meet?", ROOMS, 120)
    await eventually(lambda: page_says(ana, "/sheets", "Build one"))
    await ana.open(page, "/sheets")
    await page.get_by_text("Build one").click()
    await page.get_by_label("Red line on cost").click()
    await page.wait_for_selector("[name='s.0.0:value']:focus")
    await page.keyboard.type("500")
    await page.get_by_text("Accepts 1 of 3 options").wait_for()
    await page.get_by_role("button", name="Or…").click()
    await page.wait_for_selector("[name='s.0.0.1:attr']:focus")
    await page.keyboard.type("start")
    await page.select_option("[name='s.0.0.1:op']", "free_in")
    await page.get_by_text("Red line 1: fill in a calendar").wait_for()
    upload = {"name": "work.ics", "mimeType": "text/calendar", "buffer": CALENDAR}
    await page.set_input_files("[name=calendar]", upload)
    await page.get_by_role("button", name="Upload", exact=True).click()
    await page.get_by_text("Accepts 2 of 3 options").wait_for()
    await page.get_by_label("Preference on cost").click()
    await page.wait_for_selector("[name='s.1.0:lo']:focus")
    assert await page.locator(".tried b").all_inner_texts() == ["Cellar", "Loft <b>", "Garden"]
    assert not (net.sheets / "default.yaml").exists()
    await page.get_by_role("button", name="Save the sheet").click()
    await page.get_by_text("Saved default.yaml").wait_for()
    assert load_document(net.sheets / "default.yaml")["utility"] == [
        {"attr": "cost", "direction": "lower", "lo": 400, "hi": 900}
    ]
    assert (await client.wait(id)).confirmed
    assert complaints == []

    # Every kind of condition comes back from the form, and a hand edit is lost only by consent.
    file = net.sheets / "all.toml"
    file.write_text(sheet_text(EVERYTHING, file.name))
    await page.set_viewport_size({"width": 360, "height": 740})
    await page.emulate_media(color_scheme="dark")
    await page.goto(f"{ana.url}/sheets/edit?topic=ALL")
    assert await page.evaluate("document.documentElement.scrollWidth") <= 360
    for edit in ("# first\n", "# second\n"):
        file.write_text(by_hand := edit + sheet_text(EVERYTHING, file.name))
        await page.get_by_role("button", name="Save the sheet").click()
        await page.locator("pre", has_text=edit.strip()).wait_for()
        assert file.read_text() == by_hand
        await page.get_by_label("Replace the file").check()
    await page.get_by_role("button", name="Save the sheet").click()
    await page.get_by_text("Saved all.toml").wait_for()
    assert load_document(file) == {"owner": "Ana", **EVERYTHING}


async def page_says(ui, path, words):
    return words in (await ui.get(path)).text


async def test_comments_and_broken_files_are_replaced_only_by_consent(net, ana):
    form = {"s:kind": "sheet", "s.0:kind": "hard", "s.1:kind": "utility", "s.2:kind": "define"}
    for text in ("walk_away: 0.1  # the board said so\n", "hrad: []\n"):
        (file := net.sheets / "wine.yaml").write_text(text)
        opened = (await ana.get("/sheets/edit?topic=wine")).text
        version = opened.partition('name="version" value="')[2][:64]
        saving = form | {"topic": "wine", "version": version, "do": "save", "s:walk_away": "0.3"}
        assert (await ana.post("/sheets/edit", saving)).status_code == 409
        assert file.read_text() == text
        await ana.post("/sheets/edit", saving | {"replace": f"version {version}"})
        assert load_sheet(file).walk_away == 0.3
    kept = {path.read_text() for path in net.sheets.glob("wine.yaml.*.bak")}
    assert kept == {"walk_away: 0.1  # the board said so\n", "hrad: []\n"}
    assert ".bak" not in (await ana.get("/sheets")).text

    assert (await ana.post("/sheets/edit", form | {"topic": "../x", "do": "save"})).is_error
    for name, data in [("../a.ics", CALENDAR), ("a.yaml", CALENDAR), ("a.ics", b"no calendar")]:
        assert (await ana.post("/sheets/edit", form, {"calendar": (name, data)})).is_error
    assert [path.name for path in net.sheets.iterdir() if path.suffix != ".bak"] == ["wine.yaml"]


async def test_a_draft_is_signed_from_the_console(net, ana, page):
    client = await net.client()
    id = await client.propose("<i>Venue</i>", net.spec.options, 120)
    scores = [None, 1.0, *[0.2] * (len(net.spec.options) - 2)]
    async with MemberSession(net.trial.data("Ana")) as session:
        review = await Drafts(session).add(BallotDraft(id, scores=scores))
    assert (await ana.post(f"/drafts/{review.id}", {"accept": "stale"})).status_code == 409
    await ana.open(page)
    await page.get_by_text("1 draft from your assistant").click()
    await page.get_by_text("<i>Venue</i>").click()
    await page.get_by_text("Option 1, red line").wait_for()
    await page.get_by_role("button", name="Sign and send").click()
    assert (await client.wait(id)).finding.decision == net.spec.options[1]
    assert await page_says(ana, "/drafts", "No draft waits")


def test_conditions_are_nested_and_taken_apart_row_by_row():
    cheap, near = ({"attr": attr, "op": "<=", "value": 5} for attr in ("cost", "km"))
    rows = sheet_form.to_rows({"hard": [cheap]})

    def fill(path):
        rows.at(path).fields = {"attr": "km", "op": "<=", "value": "5"}

    fill(sheet_form.combine(rows, "s.0.0", "all"))
    sheet_form.combine(rows, "s.0.0.1", "not")
    fill(sheet_form.combine(rows, "s.0.0", "if"))
    both = {"all": [cheap, {"not": near}]}
    assert sheet_form.to_document(rows) == {"hard": [{"if": near, "then": both}]}
    for path, left in [("s.0.0.1.1.0", {"if": near, "then": cheap}), ("s.0.0.0", cheap)]:
        sheet_form.remove(rows, path)
        assert sheet_form.to_document(rows) == {"hard": [left]}
