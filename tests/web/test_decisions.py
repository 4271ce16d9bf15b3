"""A blind group with a budget, from a drafted proposal to the pages of its outcome."""

import html
import json
import re

import pytest

from parley.client import MemberSession
from parley.client.drafts import Drafts
from parley.files.drafts import ProposalDraft, SheetDraft
from parley.protocol.choice.labels import Labels
from parley.protocol.choice.options import Options
from parley.protocol.choice.ranking import Ranking
from parley.report.heat_map import heat_map
from tests.hosted import hosted
from tests.network import eventually
from tests.web.consoles import field, words

LOTS = [{"name": f"Lot {number}", "cost": 10 * number} for number in range(1, 121)]


@pytest.fixture
async def blind(tmp_path):
    async with hosted(tmp_path, ballots="blind") as group:
        folders = [await group.join("Cedar", "owner", "proposer"), await group.join("Dale")]
        await group.accept(*folders)
        yield group, *folders


async def shown(ui, path, text):
    async def page():
        return text in words(response := await ui.get(path)) and response

    return await eventually(page)


async def test_a_blind_decision_is_drafted_answered_within_a_budget_and_paged(blind, console):
    group, cedars, dales = blind
    dearest = {"utility": [{"attr": "cost", "direction": "higher", "lo": 0, "hi": 1200}]}
    (cedars.sheets / "default.json").write_text(json.dumps(dearest))
    budget = {"budget": {"attr": "cost", "limit": 500, "per": "year"}}
    (dales.sheets / "thrift.json").write_text(json.dumps(budget))
    cedar, dale = await console(cedars.path), await console(dales.path)
    for ui in (cedar, dale):
        await shown(ui, "/", "Nothing waits for you")

    async with MemberSession(cedars.path) as session:
        draft = ProposalDraft("Which\u200b\ufe01 lot?", {"options": LOTS}, 600)
        review = await Drafts(session).add(draft)
    for read in ("\n".join(review.lines()), words(await cedar.get(f"/drafts/{review.id}"))):
        assert r"Which\u200b\ufe01 lot?" in read
    await cedar.post(f"/drafts/{review.id}", {"accept": review.digest})

    id = re.search(r'/inbox/(\w+)"', (await shown(dale, "/", "lot?")).text)[1]
    async with MemberSession(dales.path) as session:
        review = await Drafts(session).add(SheetDraft(None, budget))
    assert "It accepts 50 of 120 options" in "\n".join(review.lines())
    form = {"how": "sheet", "sheet": "thrift", "step": "preview"}
    preview = await dale.post(f"/inbox/{id}", form)
    assert "You accept 50 of 120 options" in words(preview)
    assert "Who can read your verdicts: nobody" in words(preview)
    assert "An owner together with the coordinator or an auditor can" in words(preview)
    await dale.post(f"/inbox/{id}", form | {"step": "send", "digest": field(preview, "digest")})

    listed = []
    for page in (1, 2, 3):
        response = await shown(dale, f"/decisions/{id}?page={page}", "Confirmed.")
        assert "of 120" in words(response)
        listed += re.findall(r"<b><bdi>(Lot \d+)</bdi></b>", response.text)
    assert listed == ["Lot 50", *(lot["name"] for lot in LOTS if lot["cost"] != 500)]
    assert "is sealed" not in words(response)
    link = re.search(
        r'(/sheets/edit.*)">Try your sheet', (await cedar.get(f"/decisions/{id}")).text
    )
    assert "Accepts 120 of 120 options" in words(await cedar.get(html.unescape(link[1])))

    host = await console(group.folder.path)
    for path in ("/decisions", f"/decisions/{id}", f"/decisions/{id}/report?verdicts"):
        assert not re.search(r"lot\?|Lot \d", (await shown(host, path, "Agreed")).text)


@pytest.mark.parametrize("rule", ["egalitarian", "relative", "ranked", "nash"])
def test_the_pages_of_a_ranking_hold_each_option_once(rule):
    verdicts = {"a": [i * 7 % 5 - 1 for i in range(120)], "b": [i % 7 - 1 for i in range(120)]}
    ranking, labels = Ranking(rule, verdicts, None), Labels(Options.parse(LOTS))
    pages = [range(start, start + 20) for start in range(0, 120, 20)]
    rows = [r for page in pages for r in heat_map(120, labels, verdicts, None, ranking, page).first]
    assert [row.number - 1 for row in rows] == ranking.table(120)
    assert len({row.number for row in rows}) == 120
