"""What a daemon does between proposals: it checks its files, and moves held decisions on."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

from parley.files.membership import Membership
from parley.owner.notices import Notices
from parley.owner.policy import Policy
from parley.owner.records import Records
from parley.owner.shelf import Shelf
from parley.owner.voter import Voter
from parley.protocol.choice.values import suggestion
from parley.protocol.errors import CheckFailed, InputError, ParleyError
from parley.protocol.wire.group import name_key
from parley.runtime.logs import log

_INTERVAL = 0.25


class Upkeep:
    def __init__(
        self,
        voter: Voter,
        membership: Membership,
        records: Records,
        shelf: Shelf,
        policy: Callable[[], Awaitable[Policy]],
        notices: Notices,
    ) -> None:
        self._voter, self._seat, self._records = voter, membership.seat, records
        self._shelf, self._policy, self._notices = shelf, policy, notices
        self._faults: set[tuple[str, str, str]] = set()

    async def run(self) -> None:
        known_files: object = None
        known_answers, told = None, ""
        while True:
            try:
                files = (self._shelf.version(), await self._policy_or_fault(), self._seat().roster)
                answers = self._records.changes_by_others()
                if files != known_files:
                    await self._report_faults(files[1])
                if (files, answers) != (known_files, known_answers):
                    await self._revisit(waiting_too=files != known_files)
                known_files, known_answers, told = files, answers, ""
            except ParleyError as error:
                if str(error) != told:
                    log().error("will_retry", kind="held", cause=(told := str(error)))
            await asyncio.sleep(_INTERVAL)

    async def _revisit(self, *, waiting_too: bool) -> None:
        for entry in self._records.held():
            if waiting_too or entry.state != "waiting":
                try:
                    await self._voter.revisit(entry)
                except CheckFailed as error:
                    log().warning("message_dropped", kind="held", id=entry.id, check=error.code)
                    await self._records.release(entry.id)

    async def _policy_or_fault(self) -> Policy | str:
        try:
            return await self._policy()
        except InputError as error:
            return str(error)

    async def _report_faults(self, policy: Policy | str) -> None:
        """Each once, for as long as it lasts."""
        faults = set()
        for topic in self._shelf.topics():
            try:
                await self._shelf.sheet_for(topic)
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
        roster = self._seat().roster
        proposers = set(map(name_key, roster.names("proposer")))
        for name in policy.names():
            if name_key(name) not in proposers:
                why = f"the policy lets {name!r} ask, who is no proposer in the group"
                yield "unknown_proposer", name, why
        # A topic may well have no sheet, but a misspelt one would limit nothing.
        topics = {*map(name_key, self._shelf.topics()), *roster.topics}
        for name in policy.topics:
            if name_key(name) not in topics and (hint := suggestion(name, topics)):
                yield "unknown_topic", name, f"the policy's topic {name!r} has no sheet{hint}"
