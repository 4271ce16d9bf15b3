from contextlib import AsyncExitStack

import pytest

from rigs.chaos.proxy import open_proxy
from rigs.chaos.rig import member_process


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def net(stack, network):
    """It closes before `stack` does, so its daemons can drain through a proxy."""
    return await network()


@pytest.fixture
async def proxy(net, stack):
    return await stack.enter_async_context(open_proxy([net.port]))


@pytest.fixture
def spawn(net, proxy, stack):
    """`await spawn("Ana")` runs a daemon in a process of its own, behind the proxy."""

    async def start(member):
        process = member_process(net.trial, member, proxy.url)
        stack.callback(process.destroy)
        await process.start()
        return process

    return start
