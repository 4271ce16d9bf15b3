"""Proposing from a form, and the list of decisions."""

import pytest

from parley.files.typed_options import as_typed, parse_grid, parse_pasted
from parley.protocol.choice.options import Options
from parley.protocol.errors import InputError
from tests.hosted import hosted
from tests.network import eventually
from tests.web.consoles import field, words


@pytest.fixture
async def cedar(tmp_path):
    async with hosted(tmp_path) as group:
        folders = [await group.join("Cedar", "owner", "proposer"), await group.join("Dale")]
        await group.accept(*folders)
        yield group, *folders


async def test_a_file_is_kept_until_it_reads_and_is_sent_once(cedar, console):
    group, *folders = cedar
    for folder in reversed(folders):
        (folder.sheets / "default.json").write_text("{}")
        ui = await console(folder.path)

    async def is_let_in():
        return (await ui.get("/propose")).is_success

    await eventually(is_let_in)
    form = {"source": "file", "timeout": "1 hour"}
    table = "name,cost\nCafé,4\nBar,7\nTotal,11\n".encode("windows-1252")
    refused = await ui.post("/propose", form, {"file": ("Lunch.csv", table)})
    assert refused.status_code == 400
    assert "encoding" in refused.text
    preview = await ui.post(
        "/propose", form | {"form": field(refused, "form"), "encoding": "cp1252"}
    )
    assert "2 options for Cedar" in words(preview)
    assert "Left out row 4" in words(preview)
    assert "Who can read the options: you, " in words(preview)
    assert "No decisions yet" in words(await ui.get("/decisions"))

    path = str(preview.url).removeprefix(ui.url)
    sent, again = await ui.post(path), await ui.post(path)
    assert sent.url == again.url
    decision = str(sent.url).removeprefix(ui.url)

    async def is_agreed():
        return "Agreed" in words(await ui.get("/decisions"))

    await eventually(is_agreed)
    assert "Options ruled out" not in (await ui.get(f"{decision}/report")).text
    assert "Options ruled out" in (await ui.get(f"{decision}/report?verdicts")).text

    assert "no host's folder" in words(await ui.post("/group/invite", {"name": "Eve"}))
    host = await console(group.folder.path)
    await host.post("/group/invite", {"name": "Elm", "role": "owner", "expires": "1 day"})
    assert "Cancel the code" in words(await host.get("/group"))
    assert "Cancel the code" not in words(await host.post("/group/cancel", {"name": "Elm"}))
    assert "no proposer role" in words(await host.get("/propose"))


async def test_decisions_are_paged_with_the_newest_first(net, ana):
    client = await net.client()
    for number in range(1, 23):
        await client.propose(f"Question {number}.", net.spec.options, 60)

    async def checked(page):
        text = words(await ana.get(f"/decisions?page={page}"))
        return "Checking" not in text and text

    first, last = await eventually(lambda: checked(1)), await eventually(lambda: checked(99))
    assert first.index("Question 22.") < first.index("Question 3.")
    assert "Question 2." not in first
    assert last.count("Question") == 2


def test_a_grid_is_read_as_a_table_is():
    axes = [("price", "10 to 20 by 5"), ("", ""), ("size ", "1,200.5\r\n\r\n7"), ("at", "9 to 5")]
    axes += [("start", "09:00 to 10:00 by 30 min"), ("who", 'Ana, "Bo"\nCy')]
    assert parse_grid(axes).options.to_document()["grid"] == {
        "price": [10, 15, 20],
        "size": [1200.5, 7],
        "at": ["9 to 5"],
        "start": ["09:00", "09:30", "10:00"],
        "who": ['Ana, "Bo"', "Cy"],
    }
    for wrong, cause in [([], "empty"), ([("a", "")], "needs values"), (axes[:1] * 2, "twice")]:
        with pytest.raises(InputError, match=cause):
            parse_grid(wrong)


@pytest.mark.parametrize(
    "source",
    [
        [{"venue": "A, B", "cost": 1.5, "open": True}, {"venue": "C", "cost": 2, "open": False}],
        [{"code": "13"}, {"code": "14", "more": {"a": [1]}}],
        {"grid": {"price": [1, 2], "day": ["Mon", "Tue"]}},
        {"grid": {"price": ["1", "2"], "text": ["1 to 5 by 1"]}},
    ],
)
def test_a_next_round_starts_from_the_very_same_options(source):
    typed = as_typed(options := Options.parse(source))
    assert (parse_pasted(typed) if isinstance(typed, str) else parse_grid(typed)).options == options
