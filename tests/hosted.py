"""A hosted group: `run_host` as a task, and members that have only a code and a folder each."""

import asyncio
from contextlib import asynccontextmanager

from parley.client import Joining, invite
from parley.client.changes import Changes
from parley.files.host import HostFolder
from parley.host import run_host
from parley.runtime.tasks import cancel_all


class Hosted:
    def __init__(self, root):
        self.root, self.folder = root, HostFolder(root / "host")

    def invite(self, name, *roles, **settings):
        return invite(self.folder.path, name, roles or ["owner"], **settings)

    async def join(self, name, *roles):
        """Gives the member's folder. It has accepted nothing yet."""
        joining = Joining(self.invite(name, *roles).encode(), self.root / name)
        await joining.look()
        self.offered = (await joining.agree()).offered
        return joining.folder

    async def accept(self, *folders):
        for folder in folders:
            async with Changes(folder) as changes:
                await changes.until_offered(self.offered)
                await changes.accept((await changes.waiting()).fingerprint)


@asynccontextmanager
async def hosted(root, **settings):
    group, ready = Hosted(root), asyncio.Event()
    main = run_host("Oat supply", data=group.folder.path, port=0, ready=ready, **settings)
    tasks = [asyncio.create_task(main), asyncio.create_task(ready.wait())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
        yield group
    finally:
        await cancel_all(tasks)
