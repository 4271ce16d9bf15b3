"""What a daemon does between proposals: it checks its files, and moves held decisions on."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import cache
from pathlib import Path

from parley.files.membership import Membership
from parley.owner.notices import Notices
from parley.owner.policy import Policy
from parley.owner.records import Records
from parley.owner.revisits import Revisits
from parley.owner.sheet_store import SheetStore
from parley.owner.voter import Voter
from parley.protocol.choice.values import fold, suggestion
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.topics import topic_key
from parley.runtime.logs import log

_INTERVAL = 0.25


class PendingRetrier:
    def __init__(
        self,
        voter: Voter,
        membership: Membership,
        records: Records,
        sheets: SheetStore,
        policy: Callable[[], Awaitable[Policy]],
        notices: Notices,
    ) -> None:
        self._identity, self._records = membership.identity, records
        self._revisits = Revisits(voter, records)
        self._sheets, self._policy, self._notices = sheets, policy, notices
        self._faults: set[tuple[str, str, str]] = set()

    async def run(self) -> None:
        try:
            await self._watch()
        finally:
            await self._revisits.stop()

    async def _watch(self) -> None:
        known_rules: object = None
        known_sheets: dict[Path, object] = {}
        known_answers, told = None, ""
        while True:
            self._revisits.check()
            try:
                sheets, policy = self._sheets.versions(), await self._policy_or_fault()
                rules, answers = (
                    (policy, self._identity().roster),
                    self._records.changes_by_others(),
                )
                edited = {fold(path.stem) for path, _ in sheets.items() ^ known_sheets.items()}
                every_topic = rules != known_rules or bool(edited and not self._sheets.is_folder)
                if every_topic or edited:
                    await self._report_faults(policy)
                if every_topic or edited or answers != known_answers:
                    await self._revisit(None if every_topic else edited)
                known_rules, known_sheets, known_answers, told = rules, sheets, answers, ""
            except ParleyError as error:
                if str(error) != told:
                    log().error("will_retry", kind="held", cause=(told := str(error)))
            await asyncio.sleep(_INTERVAL)

    async def _revisit(self, topics: set[str] | None) -> None:
        """Every answered decision, and those that wait under `topics`, or under any."""
        is_affected = cache(lambda topic: topics is None or topic_key(topic) in topics)
        for page in self._records.held_pages():
            for entry in page:
                if entry.state != "waiting" or is_affected(entry.topic):
                    self._revisits.add(entry)
            await asyncio.sleep(0)

    async def _policy_or_fault(self) -> Policy | str:
        try:
            return await self._policy()
        except InputError as error:
            return str(error)

    async def _report_faults(self, policy: Policy | str) -> None:
        """Each once, for as long as it lasts."""
        faults = set()
        for topic in self._sheets.topics():
            try:
                await self._sheets.sheet_for(topic)
            except InputError as error:
                faults.add(("broken_sheet", topic, str(error)))
        if isinstance(policy, str):
            faults.add(("broken_policy", "", policy))
        else:
            faults.update(self._strays(policy))
        for event, name, why in sorted(faults - self._faults):
            self._notices.tell(event, {"why": why}, **({"name": name} if name else {}))
        self._faults = faults

    def _strays(self, policy: Policy) -> Iterator[tuple[str, str, str]]:
        roster = self._identity().roster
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
