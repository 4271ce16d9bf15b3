import pytest

from tests.archive.tools import KEEP
from tests.owner.people import PAIR
from tests.system.released.conftest import folder, released  # noqa: F401


@pytest.fixture(autouse=True)
def no_notice(monkeypatch):
    """Here every member connects after the broker has been told to archive."""
    monkeypatch.setattr("parley.broker.archive.archiver.NOTICE", 0)
    monkeypatch.setattr("parley.owner.review._SHORTEST_PAUSE", KEEP)


@pytest.fixture
async def archiving(network):
    """A running group whose broker archives at once."""

    async def make(keep=KEEP, **settings):
        net = await network(PAIR, broker=False, **settings)
        await net.start_broker(keep=keep)
        await net.start()
        return net

    return make
