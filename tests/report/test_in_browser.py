"""The page as Chromium lays it out."""

from tests.groups import Table
from tests.report.test_report import report, scores

OWNERS = [
    *(f"Regional purchasing committee of the northern district {n}" for n in range(17)),
    "山田太郎・東京本社購買部",
    "🎉 Party 🍕",
    "W" * 60,
]


def crowded(owners=OWNERS):
    options = [{"name": f"Hall {n}", "start": "2030-06-01T09:00:00+02:00"} for n in range(30)]
    verdicts = {
        owner: scores(*(None if n == at + 1 else (n * 37 + at * 11) % 101 for n in range(30)))
        for at, owner in enumerate(owners)
    }
    return report(verdicts, options, table=Table(owners)).html


_FAULTY_HEADINGS = """names => names.filter(name => {
    const text = document.createRange();
    text.selectNodeContents(name);
    const inner = text.getBoundingClientRect(), cell = name.parentElement.getBoundingClientRect();
    return inner.left < cell.left - 2 || inner.right > cell.right + 2 || inner.top < cell.top - 4
        || inner.bottom > cell.bottom + 4 || getComputedStyle(name).rotate != "none";
}).map(name => name.textContent)"""


async def test_headings_are_whole_and_stay_in_view_on_screen_and_paper(page):
    for owners in (OWNERS[-4:], OWNERS):
        await page.set_content(crowded(owners))
        for width in (360, 1200):
            await page.set_viewport_size({"width": width, "height": 640})
            assert await page.locator("thead bdi:visible").evaluate_all(_FAULTY_HEADINGS) == []
            assert await page.evaluate("document.documentElement.scrollWidth") <= width
            frame = page.locator(".scroll").first
            assert await frame.evaluate("frame => (frame.scrollTop = 300, frame.scrollTop)") > 0
            heading = await frame.locator("thead").bounding_box()
            assert abs(heading["y"] - (await frame.bounding_box())["y"]) < 2

    await page.set_viewport_size({"width": 670, "height": 1000})
    await page.emulate_media(media="print")
    assert sorted(await page.locator("thead bdi:visible").all_inner_texts()) == sorted(OWNERS)
    assert await page.evaluate("document.documentElement.scrollWidth") <= 670
    size = "cell => parseFloat(getComputedStyle(cell).fontSize)"
    assert await page.locator("td.red:visible").first.evaluate(size) > 8
