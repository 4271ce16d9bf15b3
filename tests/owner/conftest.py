import pytest

from tests.owner.people import PAIR, Bob


@pytest.fixture
async def bob(network):
    """Every daemon runs but Bob's."""
    net = await network(PAIR)
    await net.start("coordinator", "auditor", "Ana")
    return Bob(net, await net.client())
