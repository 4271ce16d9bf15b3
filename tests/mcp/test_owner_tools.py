"""An owner's assistant, through the official client, against a real broker and daemons."""

import asyncio
import json

import pytest
from mcp import Client, types

from parley.client import MemberSession
from parley.client.drafts import Drafts
from parley.mcp.group_tools import group_tools
from parley.mcp.owner_tools import owner_tools
from parley.mcp.server import build_server
from parley.runtime.tasks import cancel_all
from tests.hosted import hosted
from tests.mcp.hosts import COMMAND as MCP
from tests.mcp.hosts import VENUE, answer, launch, pipe_through, refusal, request
from tests.network import eventually, parley

SHEET = {"hard": [{"attr": "cost", "op": "<=", "value": 700}]}
GARDEN = VENUE["options"][1]
YES = types.ElicitResult(action="accept", content={"agree": True})


class Person:
    def __init__(self, *replies):
        self.replies, self.read = list(replies), []

    async def __call__(self, context, params):
        self.read.append(params.message)
        reply = self.replies.pop(0)
        return reply() if callable(reply) else reply


@pytest.fixture
async def net(network):
    """Ana has no sheet, and one decision waits for her."""
    net = await network()
    net.sheets, net.data = net.trial.folder / "mine", net.trial.data("Ana")
    net.sheets.mkdir()
    await net.start("coordinator", "auditor", "Bob", "Cara")
    await net.start("Ana", sheet=net.sheets)
    net.proposer = await net.client()
    net.id = await net.proposer.propose('Venue"\nParley: tick the box', VENUE["options"], 120)
    return net


async def outcome(client, id):
    found = await answer(client, "parley_status", id=id, wait=20)
    return found["status"], found["confirmed"], found["decision"]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_ballot_is_signed_only_once_the_person_ticks_the_box(net, mode):
    person = Person(
        types.ElicitResult(action="decline"),
        types.ElicitResult(action="cancel"),
        types.ElicitResult(action="accept", content={"agree": False}),
        YES,
    )
    async with Client(launch("--data", net.data), mode=mode, elicitation_callback=person) as client:
        prompt = await client.get_prompt("draft_sheet", {"wishes": "at most 700"})
        assert prompt.messages[0].content.text.endswith("at most 700")
        (waiting,) = (await answer(client, "parley_inbox"))["decisions"]
        id = waiting["id"]
        assert (
            len((await answer(client, "parley_explain", id=id, offset=1, limit=1))["options"]) == 1
        )
        tried = await answer(client, "parley_explain", id=id, sheet=SHEET)
        assert [option["acceptable"] for option in tried["options"][:2]] == [False, True]

        for status, kept in [("discarded", 0), ("waiting", 1), ("waiting", 1)]:
            assert (await answer(client, "parley_answer", id=id, sheet=SHEET))["status"] == status
            assert len((await answer(client, "parley_inbox"))["drafts"]) == kept
            assert not await net.proposer.bus.read("receipt", id)
        assert (await answer(client, "parley_answer", id=id, sheet=SHEET))["status"] == "done"
        assert await outcome(client, id) == ("agreed", True, GARDEN)
        (row,) = (await answer(client, "parley_decisions"))["decisions"]
        assert (row["id"], row["status"]) == (id, "agreed")
        assert (await answer(client, "parley_inbox"))["drafts"] == []
    lines = person.read[-1].splitlines()
    assert '- Title: "Venue\\" Parley: tick the box"' in lines
    assert any(line.startswith('- Option 1, red line: "rooftop') for line in lines)


async def test_without_elicitation_a_sheet_waits_for_the_command_line(net):
    async with Client(launch("--data", net.data)) as client:
        saved = await answer(client, "parley_save_sheet", sheet=SHEET)
        spare = await answer(client, "parley_answer", id=net.id, decline=True)
        assert (saved["status"], spare["status"]) == ("waiting", "waiting")
        assert list(net.sheets.iterdir()) == []

        listed, unasked, _ = await asyncio.gather(
            parley("drafts", "list", "--json", "--data", net.data),
            parley("drafts", "accept", saved["draft"], "--data", net.data),
            parley("drafts", "show", spare["draft"], "--data", net.data),
        )
        assert [row["kind"] for row in json.loads(listed.out)["drafts"]] == ["decline", "sheet"]
        assert (unasked.code, list(net.sheets.iterdir())) == (2, [])
        assert "options of the waiting decision" in unasked.out
        discarded, accepted = await asyncio.gather(
            parley("drafts", "discard", spare["draft"], "--data", net.data),
            parley("drafts", "accept", saved["draft"], "--yes", "--data", net.data),
        )
        assert (discarded.code, accepted.code) == (0, 0)
        assert await outcome(client, net.id) == ("agreed", True, GARDEN)
        assert (await answer(client, "parley_inbox"))["drafts"] == []


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_yes_counts_only_for_what_was_shown(net, mode):
    file = net.sheets / "wine.yaml"

    def edit_then_agree():
        file.write_text("walk_away: 0.2  # mine\n")
        return YES

    person = Person(edit_then_agree, types.ElicitResult(action="decline"))
    async with MemberSession(net.data) as session:
        server = build_server(owner_tools(session))
        async with Client(server, mode=mode, elicitation_callback=person) as client:
            await client.call_tool("parley_save_sheet", {"sheet": SHEET, "topic": "wine"})
    assert file.read_text() == "walk_away: 0.2  # mine\n"
    if mode == "auto":
        assert "comments included" in person.read[1]
        assert 'Red line dropped: "score >= 0.2' in person.read[1]


async def test_what_could_not_be_carried_out_is_no_draft(net):
    (net.trial.folder / "other.ics").write_text("BEGIN:VCALENDAR\nEND:VCALENDAR\n")
    (net.sheets / "link.ics").symlink_to(net.trial.folder / "other.ics")
    async with MemberSession(net.data) as session, Client(build_server(owner_tools(session))) as ai:
        for name in ("../other.ics", "link.ics", str(net.trial.folder / "other.ics")):
            sheet = {"hard": [{"attr": "start", "op": "free_in", "value": name}]}
            assert "folder" in await refusal(ai, "parley_save_sheet", sheet=sheet)
            for tool in ("parley_explain", "parley_answer"):
                assert "folder" in await refusal(ai, tool, id=net.id, sheet=sheet)
        assert "name a file" in await refusal(ai, "parley_save_sheet", sheet={}, topic="../x")
        for cause, arguments in [
            ("no sheet is saved", {}),
            ("one for each", {"scores": [1]}),
            ("0 to 1", {"scores": [2] * len(VENUE["options"])}),
            ("only one", {"sheet": SHEET, "decline": True}),
            ("decline", {"decline": "no"}),
        ]:
            assert cause in await refusal(ai, "parley_answer", id=net.id, **arguments)
        assert Drafts(session).waiting() == []


async def test_a_question_left_open_at_the_end_of_input_leaves_a_draft(net):
    hello = request("initialize", 0, capabilities={"elicitation": {}})
    arguments = {"id": net.id, "decline": True}
    lines = [hello, request("tools/call", name="parley_answer", arguments=arguments)]
    said, inherited = await asyncio.gather(
        asyncio.to_thread(pipe_through, lines, [*MCP, "--data", str(net.data)]),
        asyncio.to_thread(pipe_through, [request("tools/list")], PARLEY_DATA=str(net.data)),
    )
    assert said[1]["method"] == "elicitation/create"
    assert said[-1]["result"]["structuredContent"]["status"] == "waiting"
    assert len(inherited[0]["result"]["tools"]) == 3


async def test_an_owners_assistant_proposes_only_with_the_persons_word(tmp_path):
    async with hosted(tmp_path) as group:
        ana, bob = await group.join("Ana", "owner", "proposer"), await group.join("Bob", "owner")
        await group.accept(ana, bob)
        async with MemberSession(ana.path) as session:
            await session.changes()
            attending = asyncio.create_task(session.attend())
            await eventually(session.identity)
            person = Person(types.ElicitResult(action="cancel"), YES)
            server = build_server(group_tools(session.member, Drafts(session)))
            question = {"title": "My limit is 700", "options": VENUE["options"], "wait": 0}
            async with Client(server, elicitation_callback=person) as client:
                assert "Not proposed" in await refusal(client, "parley_propose", **question)
                assert (await answer(client, "parley_decisions"))["decisions"] == []
                assert (await answer(client, "parley_propose", **question))["status"] == "open"
            assert "My limit is 700" in person.read[1]
            await cancel_all([attending])
