import gc
import json
import os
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every tool that a test needs, so there a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI skips no test. {report.longrepr[2]}"
    return report


def pytest_collection_finish():
    """Keeps every test and its imports out of garbage collections, which stall the daemons."""
    gc.freeze()
