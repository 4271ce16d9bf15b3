"""Looks again at held decisions, a queue for each topic, so that no topic waits for another."""

import asyncio
from collections import OrderedDict

from parley.owner.records import Entry, Records
from parley.owner.voter import Voter
from parley.protocol.errors import CheckFailed, ParleyError
from parley.protocol.group.topics import topic_key
from parley.runtime.lanes import cost, pace
from parley.runtime.logs import log

_QUEUES = 32  # further topics share one, since a proposer can make topics up
_RETRY_DELAY = 0.25
_ANSWERED = None  # the queue of decisions whose ballot only needs sending


class Revisits:
    def __init__(self, voter: Voter, records: Records) -> None:
        self._voter, self._records = voter, records
        self._queues: dict[str | None, OrderedDict[str, None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, entry: Entry) -> None:
        name = topic_key(entry.topic) if entry.state == "waiting" else _ANSWERED
        if name and name not in self._queues and len(self._queues) >= _QUEUES:
            name = ""
        if name not in self._queues:
            self._queues[name] = OrderedDict()
            self._tasks.add(asyncio.create_task(self._work_through(name)))
        self._queues[name][entry.id] = None

    def check(self) -> None:
        """Raises what a queue died of."""
        for task in [task for task in self._tasks if task.done()]:
            self._tasks.remove(task)
            task.result()

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _work_through(self, name: str | None) -> None:
        queue, told = self._queues[name], ""
        while queue:
            id, _ = queue.popitem(last=False)
            try:
                await self._revisit(id)
                await asyncio.sleep(0)  # one that still waits has given nothing else a turn
            except ParleyError as error:
                if str(error) != told:
                    log().error("will_retry", kind="held", cause=(told := str(error)))
                queue[id] = None
                await asyncio.sleep(_RETRY_DELAY)
        del self._queues[name]

    async def _revisit(self, id: str) -> None:
        await pace(cost(verdicts=self._records.find(id).options))
        try:
            await self._voter.revisit(self._records.find(id))
        except CheckFailed as error:
            log().warning("message_dropped", kind="held", id=id, check=error.code)
            await self._records.release(id)
