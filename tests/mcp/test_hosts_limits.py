"""What hosts ask of a tool beyond the protocol: `items` on every array, and a short head."""

import json
from unittest.mock import Mock

import pytest

from parley.client import Member
from parley.mcp.group_tools import group_tools
from parley.mcp.local_tools import local_tools
from parley.mcp.outcomes import Outcome
from parley.mcp.owner_tools import owner_tools
from tests.mcp.hosts import VENUE, call, pipe_through


def arrays(node, place):
    if isinstance(node, dict):
        types = node.get("type")
        if types == "array" or (isinstance(types, list) and "array" in types):
            yield place, node
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from arrays(child, f"{place}/{key}")


@pytest.mark.parametrize("side", ["input_schema", "output_schema"])
async def test_every_array_declares_its_items(network, side):
    net = await network(broker=False)
    member = Member(group=net.group_path, key=net.trial.key("proposer"))
    tools = [*local_tools(), *group_tools(member), *owner_tools(Mock(data=net.trial.folder))]
    found = dict(arrays({tool.name: getattr(tool.listing(), side) for tool in tools}, side))
    assert found
    assert [place for place, schema in found.items() if "items" not in schema] == []


def test_the_hash_and_warnings_come_before_what_can_be_long():
    misspelt = {"owner": "Dan", "utility": [{"attr": "cots", "prefer": 1}]}
    spec = VENUE | {"parties": [*VENUE["parties"], misspelt]}
    (reply,) = pipe_through([call("parley_decide", spec=spec)])
    text, structured = reply["result"]["content"][0]["text"], reply["result"]["structuredContent"]
    for keys in (list(json.loads(text)), list(structured), Outcome.__struct_fields__):
        assert {"transcript_sha256", "warnings"} <= set(keys[: keys.index("decision")])
        assert keys.index("decision") < keys.index("transcript")
