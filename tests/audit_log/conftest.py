import pytest

from parley.audit_log import mirror
from parley.bus import following
from tests.audit_log.logs import Log


@pytest.fixture
async def log(network, monkeypatch):
    monkeypatch.setattr(following, "PAUSE", 0)
    monkeypatch.setattr(mirror, "POLL_SECONDS", 0.02)
    async with Log.on(await network()) as log:
        yield log
