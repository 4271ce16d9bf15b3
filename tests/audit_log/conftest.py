import pytest

from parley.audit_log import mirror, reading
from tests.audit_log.logs import Log


@pytest.fixture
async def log(network, monkeypatch):
    monkeypatch.setattr(reading, "SECOND_LOOK_SECONDS", 0)
    monkeypatch.setattr(mirror, "POLL_SECONDS", 0.02)
    async with Log.on(await network()) as log:
        yield log
