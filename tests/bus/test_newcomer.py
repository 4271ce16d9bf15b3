"""A newcomer's connection to the host."""

import asyncio

from parley.bus.connection import Connection
from parley.client import Joining
from tests.hosted import hosted


async def test_a_link_lost_at_login_leaves_no_task_behind(tmp_path, monkeypatch):
    opened, really_open = [], Connection.open

    async def open_and_lose(connection, *, persist):
        await really_open(connection, persist=persist)
        if asyncio.current_task() is newcomer:
            opened.append(connection._keeper)
            if len(opened) == 1:
                await connection.link.close()  # as a broker's reload can

    newcomer = asyncio.current_task()
    async with hosted(tmp_path) as group:
        joining = Joining(group.invite("Ana").encode(), tmp_path / "Ana")
        monkeypatch.setattr(Connection, "open", open_and_lose)
        assert (await joining.look()).card.name == "Ana"
        assert {keeper.done() for keeper in opened} == {True}
