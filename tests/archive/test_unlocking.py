"""Streams that the first release made are readied for archiving, and lose nothing by it."""

import json

import pytest

from parley.backup import back_up
from parley.broker.archive import streams, unlocking
from parley.bus import api
from parley.bus.names import KINDS
from parley.protocol.errors import InputError
from tests.archive.tools import KEEP, admin_bus, restart_broker, until_left


async def contents(net):
    async with admin_bus(net) as bus:
        found = {kind: await streams.read(bus, kind, range(1, 30)) for kind in KINDS}
        for kind in KINDS:
            subject = bus.names.api("CONSUMER.NAMES", kind)
            found[kind] += sorted((await api.call(bus.connection, subject)).consumers or ())
        return found


async def test_the_server_refuses_to_unlock_a_stream_in_place(released):
    async with admin_bus(released) as bus:
        config = (await streams.describe(bus, "receipt")).config
        for flag in ("deny_delete", "deny_purge"):
            body, subject = (
                json.dumps(config | {flag: False}),
                bus.names.api("STREAM.UPDATE", "receipt"),
            )
            assert (
                b"can not cancel deny"
                in (await bus.connection.request(subject, body.encode())).data
            )


async def test_old_decisions_are_archived_and_open_ones_finish(released):
    net, ids = released, released.ids
    await restart_broker(net, keep=KEEP)
    await until_left(net, proposal=2, receipt=0, confirm=0)
    await net.start("coordinator", "auditor", "Ana", "Cara")
    client = await net.client("Ana")
    for name, status in [
        *((s, s) for s in ("agreed", "deadlock", "timeout")),
        ("overdue", "timeout"),
    ]:
        assert (await client.wait(ids[name])).status == status
    await until_left(net, proposal=1, ballot=2, receipt=0, confirm=0)  # and no stamp


class Killed(Exception):
    pass


@pytest.mark.parametrize(
    ("step", "when"),
    [
        ("_save", "before"),
        ("_save", "after"),
        ("restore_snapshot", "before"),
        ("restore_snapshot", "after"),
    ],
)
async def test_a_kill_at_any_step_loses_nothing(released, monkeypatch, step, when):
    net, real = released, getattr(unlocking, step)
    before = await contents(net)

    async def killed(*arguments):
        if when == "after":
            await real(*arguments)
        raise Killed

    with monkeypatch.context() as patched, pytest.raises(Killed):
        patched.setattr(unlocking, step, killed)
        await restart_broker(net, keep=10**10)
    await net.start_broker(**({"keep": 10**10} if when == "after" else {}))

    assert await contents(net) == before
    assert not list(net.trial.folder.glob("broker/archive/*.snapshot"))
    await net.start("coordinator", "auditor", "Ana", "Bob", "Cara")
    assert (await net.decide()).status == "agreed"


async def test_no_backup_is_taken_while_a_stream_is_missing(released, monkeypatch, tmp_path):
    real, data, refusals = unlocking.restore_snapshot, released.trial.folder / "broker", []

    async def backing_up_first(*arguments):
        with pytest.raises(InputError, match="still starting") as refusal:
            await back_up(data, tmp_path / "backup.zip")
        refusals.append(refusal)
        await real(*arguments)

    monkeypatch.setattr(unlocking, "restore_snapshot", backing_up_first)
    await restart_broker(released, keep=10**10, archive=tmp_path / "elsewhere")
    assert len(refusals) == 4
    assert (await back_up(data, tmp_path / "backup.zip")).streams
