"""A daemon that is logged in, but cannot serve decisions, is not healthy."""

import sqlite3

import pytest

from tests.broker.tools import admin, http_get
from tests.network import eventually


@pytest.fixture
async def ana(network, logged, monkeypatch):
    """A network in which Ana runs, and a way to wait for what her /healthz says."""
    monkeypatch.setattr("parley.daemon.health._TROUBLE_LASTS", 1.5)
    net = await network()
    await net.start("Ana", metrics="0")
    port = logged("metrics")[0]["port"]

    async def says(status, words):
        async def matches():
            found, text = await http_get(port, "/healthz")
            return found == status and words in text

        await eventually(matches)
        assert "parley_connected 1" in (await http_get(port, "/metrics"))[1]

    await says(200, "OK")
    return net, says


async def test_without_a_stream(ana):
    net, says = ana
    async with admin(net) as boss:
        await boss.call(boss.names.api("STREAM.DELETE", "confirm"))
    await says(503, "does not serve this group's streams")


async def test_without_its_consumer(ana):
    net, says = ana
    async with admin(net) as boss:
        name = boss.names.consumer("proposal", "owner", "Ana").name
        await boss.call(f"{boss.names.api('CONSUMER.DELETE', 'proposal')}.{name}")
    await says(503, "refuses this member's pulls")


async def test_while_its_own_disk_takes_no_write(ana, monkeypatch):
    net, says = ana

    def full(_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("parley.runtime.database.transaction", full)
        await (await net.client()).propose(net.spec.title, net.spec.options, 600)
        await says(503, "cannot be stored")
    await says(200, "OK")
