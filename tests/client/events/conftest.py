import pytest

from tests.client.events.stage import Stage


@pytest.fixture
async def stage(network):
    async def make(confirmations=None, **settings):
        stage = Stage(await network(broker=False, **settings), confirmations)
        await stage.net.start_broker()
        return stage

    return make
