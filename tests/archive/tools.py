from contextlib import asynccontextmanager, closing, suppress

from parley.broker.archive.store import Store
from parley.broker.archive.streams import describe
from parley.broker.server import admin_keys
from parley.bus.bus import Bus
from parley.bus.connection import Connection
from parley.bus.endpoint import Endpoint
from parley.bus.names import JETSTREAM_API, Names
from tests.network import eventually

KEEP = 0.1


@asynccontextmanager
async def admin_bus(net):
    login = admin_keys(net.trial.folder / "broker/admin.key").login_seed
    connection = Connection(Endpoint(net.url), lambda: [login], "_INBOX")
    await connection.open(persist=False)
    try:
        yield Bus(connection, Names(net.identity("auditor").group.id, JETSTREAM_API), "")
    finally:
        await connection.close()


async def until_left(net, **counts):
    """Wait until the streams themselves hold so many messages; by default, none.

    The newest does not count once it is archived, or if it is a stamp.
    """
    counts = counts or {"proposal": 0, "ballot": 0, "receipt": 0, "confirm": 0}
    async with admin_bus(net) as bus:

        async def count(kind):
            state = (await describe(bus, kind)).state
            newest = await bus.get(kind, {"seq": state.last_seq or 1})
            with closing(Store(net.trial.folder / "broker/archive", bus.names.group_id)) as store:
                is_done = newest and (newest.kind != kind or store.read_seq(kind, newest.seq))
            return state.messages - bool(is_done)

        async def are_left():
            found.update({kind: await count(kind) for kind in counts})
            return found == counts

        found = {}
        with suppress(TimeoutError):
            await eventually(are_left)
        assert found == counts


async def restart_broker(net, **settings):
    await net.stop("broker")
    await net.start_broker(**settings)
