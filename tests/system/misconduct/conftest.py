import pytest

from tests.system.misconduct.stage import Stage


@pytest.fixture
def stage(network):
    """`await stage(ballots="open")` is the venue group with an observer, and no daemon."""

    async def make(spec=None, confirmations=None, **settings):
        staged = Stage(await network(spec, broker=False, **settings), confirmations)
        await staged.net.start_broker()
        return staged

    return make
