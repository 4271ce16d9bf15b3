import json
from contextlib import AsyncExitStack
from itertools import count

import pytest

from tests.browser import page  # noqa: F401
from tests.network import Network


@pytest.fixture
async def network(tmp_path):
    """`net = await network(spec=None, ballots="open")` starts a broker, and no daemon yet."""
    numbers = count()
    async with AsyncExitStack() as stack:

        async def make(spec=None, *, broker=True, **settings):
            net = Network(tmp_path / f"group{next(numbers)}", spec, **settings)
            stack.push_async_callback(net.close)
            if broker:
                await net.start_broker()
            return net

        yield make


@pytest.fixture
def logged(capsys):
    """`logged("ready")` gives every such event so far, from daemons in this process."""
    events = []

    def find(name):
        lines = capsys.readouterr().err.splitlines()
        events.extend(json.loads(line) for line in lines if line.startswith("{"))
        return [event for event in events if event["event"] == name]

    return find
