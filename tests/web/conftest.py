import asyncio
from contextlib import AsyncExitStack

import pytest

from parley.runtime.tasks import cancel_all
from parley.web.server import run_console
from tests.network import eventually
from tests.web.consoles import Console


@pytest.fixture
async def console():
    """`ui = await console(data)` serves a member's folder. Name this fixture after the group's."""
    async with AsyncExitStack() as stack:

        async def start(data, **settings):
            links = []
            task = asyncio.create_task(run_console(data, links.append, **settings))
            stack.push_async_callback(cancel_all, [task])
            await eventually(lambda: links or (task.done() and task.result()))
            ui = Console(links, task)
            stack.push_async_callback(ui.http.aclose)
            await ui.log_in()
            return ui

        yield start


@pytest.fixture
async def net(network):
    """The venue group with its staff up. Ana has a folder with no sheet in it, and no daemon."""
    net = await network()
    net.sheets = net.trial.folder / "Ana's sheets"
    net.sheets.mkdir()
    await net.start(*net.trial.names("coordinator"), *net.trial.names("auditor"), "Bob", "Cara")
    await net.start("Ana", sheet=net.sheets)
    await net.stop("Ana")
    return net


@pytest.fixture
async def ana(net, console):
    """Ana's console, which runs her daemon."""
    return await console(net.trial.data("Ana"))
