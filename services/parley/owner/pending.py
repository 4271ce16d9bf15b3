"""What a daemon does between proposals: it checks its files, and moves held decisions on."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from parley.owner.policy import Policy
from parley.owner.records import HistoryEntry
from parley.owner.voter import Voter
from parley.protocol.choice.sheets import Sheet
from parley.protocol.choice.values import fold, suggestion
from parley.protocol.errors import CheckFailed, InputError, ParleyError
from parley.protocol.group.topics import topic_key
from parley.runtime.lanes import cost, pace
from parley.runtime.logs import Complaint, log
from parley.runtime.tasks import until_next

_INTERVAL = 0.25
_QUEUES = 32  # further topics share one, since a proposer can make topics up
_ANSWERED = None  # the queue of decisions whose ballot only needs sending


class PendingRetrier:
    """Looks again at held decisions when a sheet, the policy, the group or an answer changes.

    It also does so when a check that raised is due to be tried again.
    Each topic has a queue of its own, so that no topic waits for another.
    """

    def __init__(self, voter: Voter) -> None:
        self._voter, self._records, self._sheets = voter, voter.records, voter.sheets
        self._queues: dict[str | None, OrderedDict[str, None]] = {}
        self._tasks = asyncio.TaskGroup()
        self._faults: set[tuple[str, str, str]] = set()

    async def run(self) -> None:
        async with self._tasks:
            await self._watch()

    async def _watch(self) -> None:
        known_rules: object = None
        known_sheets: dict[Path, object] = {}
        known_answers, failure = None, Complaint("error", "will_retry", kind="held")
        while True:
            try:
                sheets, policy = self._sheets.versions(), await self._policy_or_fault()
                rules = (policy, self._voter.membership.identity().roster)
                answers = self._records.changes_by_others()
                edited = {fold(path.stem) for path, _ in sheets.items() ^ known_sheets.items()}
                every_topic = rules != known_rules or bool(edited and not self._sheets.is_folder)
                if every_topic or edited:
                    await self._report_faults(policy)
                if every_topic or edited or answers != known_answers:
                    await self._queue_held(None if every_topic else edited)
                for id in self._voter.due_retries():
                    self._queue(self._records.find(id))
                known_rules, known_sheets, known_answers, failure.cause = rules, sheets, answers, ""
            except ParleyError as error:
                failure.tell(error)
            await asyncio.sleep(until_next(_INTERVAL))

    async def _queue_held(self, topics: set[str] | None) -> None:
        """Every answered decision, and those that wait under `topics`, or under any."""
        is_affected = cache(lambda topic: topics is None or topic_key(topic) in topics)
        for page in self._records.held_pages():
            for entry in page:
                if entry.state != "waiting" or is_affected(entry.topic):
                    self._queue(entry)
            await asyncio.sleep(0)

    def _queue(self, entry: HistoryEntry) -> None:
        name = topic_key(entry.topic) if entry.state == "waiting" else _ANSWERED
        if name and name not in self._queues and len(self._queues) >= _QUEUES:
            name = ""
        if name not in self._queues:
            self._queues[name] = OrderedDict()
            self._tasks.create_task(self._work_through(name))
        self._queues[name][entry.id] = None

    async def _work_through(self, name: str | None) -> None:
        queue, failure = self._queues[name], Complaint("error", "will_retry", kind="held")
        while queue:
            id, _ = queue.popitem(last=False)
            try:
                await self._revisit(id)
                await asyncio.sleep(0)  # let other work run, since `_revisit` may never wait
            except ParleyError as error:
                failure.tell(error)
                queue[id] = None
                await asyncio.sleep(_INTERVAL)
        del self._queues[name]

    async def _revisit(self, id: str) -> None:
        await pace(cost(verdicts=self._records.find(id).options))
        try:
            await self._voter.revisit(self._records.find(id))
        except CheckFailed as error:
            log().warning("message_dropped", kind="held", id=id, check=error.code)
            await self._records.release(id)

    async def _policy_or_fault(self) -> Policy | str:
        try:
            return await self._voter.policy()
        except InputError as error:
            return str(error)

    async def _report_faults(self, policy: Policy | str) -> None:
        """Each once, for as long as it lasts."""
        faults: set[tuple[str, str, str]] = set()
        for topic in self._sheets.topics():
            try:
                if isinstance(sheet := await self._sheets.sheet_for(topic), Sheet):
                    faults.update(("sheet_warning", topic, why) for why in sheet.warnings)
            except InputError as error:
                faults.add(("broken_sheet", topic, str(error)))
        if isinstance(policy, str):
            faults.add(("broken_policy", "", policy))
        else:
            faults.update(self._unknown_names(policy))
        for event, name, why in sorted(faults - self._faults):
            self._voter.notices.tell(event, {"why": why}, **({"name": name} if name else {}))
        self._faults = faults

    def _unknown_names(self, policy: Policy) -> Iterator[tuple[str, str, str]]:
        roster = self._voter.membership.identity().roster
        proposers = set(map(fold, roster.names("proposer")))
        for name in policy.names():
            if fold(name) not in proposers:
                why = f"the policy lets {name!r} ask, who is no proposer in the group"
                yield "unknown_proposer", name, why
        # A topic may well have no sheet, but a misspelt one would limit nothing.
        topics = {*map(fold, self._sheets.topics()), *map(fold, roster.topics)}
        for name in policy.topics:
            if fold(name) not in topics and (hint := suggestion(name, topics)):
                yield "unknown_topic", name, f"the policy's topic {name!r} has no sheet{hint}"
