"""Where a member finds the JetStream API when someone else runs the servers.

With an account of its own, a member imports the API under the group's prefix. In the account that
holds the streams, only the plain API is served. The login does not say which it is.
"""

import asyncio

from parley.bus import api
from parley.bus.connection import Connection
from parley.bus.errors import BusError, Refused, Unreachable
from parley.bus.names import Names, jetstream_api
from parley.runtime.tasks import cancel_all


async def locate_streams(connection: Connection, group_id: str) -> Names:
    """Ask under both names at once, and take the first that answers."""

    async def ask(names: Names) -> Names:
        await api.call(connection, names.api("STREAM.INFO", "proposal"))
        return names

    layouts = (Names(group_id), Names(group_id, jetstream_api(connection.endpoint.domain)))
    questions = [asyncio.create_task(ask(names)) for names in layouts]
    failures: list[BusError] = []
    try:
        for answer in asyncio.as_completed(questions):
            try:
                return await answer
            except BusError as failure:
                failures.append(failure)
    finally:
        await cancel_all(questions)
    error = Refused if all(isinstance(failure, Refused) for failure in failures) else Unreachable
    raise error(f"these credentials reach no streams of this group: {failures[0]}")
