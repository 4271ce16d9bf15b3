"""Charges each write to a member, and says whose writes the server must refuse."""

import asyncio
import shutil
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from parley import clock
from parley.broker.quotas.allowances import Allowances, Hold, Quota
from parley.broker.quotas.floods import watch_arrivals
from parley.broker.quotas.meter import Meter, Write
from parley.bus.connection import Connection
from parley.bus.endpoint import Endpoint
from parley.bus.errors import BusError
from parley.bus.names import JETSTREAM_API, Names, kinds_of
from parley.bus.quotas import COUNTED, PAUSED
from parley.protocol.errors import ParleyError
from parley.protocol.group.roster import Group
from parley.protocol.messages.shapes import Kind
from parley.protocol.times import to_instant
from parley.runtime.logs import Complaint, log
from parley.runtime.recent import Recent
from parley.runtime.tasks import cancel_all, is_set_within, together

_INTERVAL = 0.2
_OVERDUE = 0.1
_AT_ONCE = 128
_DECISIONS = 2_048
_UNJUDGED = 65_536
_MINUTE = 60_000
_CAUSES: dict[Quota, str] = {
    "junk": "it wrote proposals that the coordinator cannot read, or answers to no proposal",
    "disk": "it has lately stored more than the disk has left",
}


@dataclass(slots=True)
class _Decision:
    proposer: str
    ballots: int = 0
    last_size: int = 0


class Quotas:
    """It outlives the server, so that a restart for a full disk forgives nobody."""

    def __init__(self, group: Callable[[], Group], disk: Path, apply: Callable[[], None]) -> None:
        """`apply` is called whenever `held` has changed."""
        self._group, self._disk, self._apply = group, disk, apply
        self._allowances = Allowances(clock.now())
        self._decisions: Recent[_Decision] = Recent(_DECISIONS)
        self._unjudged: Recent[Write] = Recent(_UNJUDGED)  # proposals, by sequence
        self._named_at: dict[str, int] = {}
        self._notices: dict[str, str] = {}
        self._released_at = 0
        self._over: dict[str, Hold] = {}
        self._paused: set[str] = set()  # until the stream that they flooded has been counted
        self._notices_changed = asyncio.Event()
        self.held: set[str] = set()  # tokens

    async def start(self, endpoint: Endpoint, admin_login: str, stack: AsyncExitStack) -> None:
        """Call before members are told of the server. `stack` closes the connection."""
        self._endpoint, self._login = endpoint, admin_login
        self._names = Names(self._group().id, JETSTREAM_API)
        self._meter = Meter(await self._connect(stack), self._names)
        await self._meter.listen()
        await self._count()
        self._hold_back()
        self._notices_changed.set()

    async def run(self) -> None:
        """Until cancelled."""
        await together(self._keep_counting(), self._keep_posting())

    async def _connect(self, stack: AsyncExitStack) -> Connection:
        connection = Connection(self._endpoint, lambda: [self._login], "_INBOX")
        stack.push_async_callback(connection.close)
        await connection.open(persist=False)
        return connection

    async def _keep_counting(self) -> None:
        stalled = Complaint("error", "quotas_stalled")
        while True:
            await asyncio.sleep(_INTERVAL)
            paused, counted = set(self._paused), asyncio.Event()
            watching = asyncio.create_task(self._watch_while_overdue(counted))
            try:
                await self._count()
                self._paused -= paused
                self._hold_back()
                counted.set()
                await watching
                stalled.cause = ""
            except (ParleyError, OSError) as error:  # TLS files that are half renewed, too
                stalled.tell(error)
                self._meter.start_again()
            finally:
                await cancel_all([watching])

    async def _watch_while_overdue(self, counted: asyncio.Event) -> None:
        if not await is_set_within(counted, _OVERDUE):
            async with AsyncExitStack() as stack:
                await watch_arrivals(await self._connect(stack), self._names, self._pause)
                await counted.wait()

    def _pause(self, token: str) -> None:
        if token not in self.held:
            log().warning("writes_paused", culprit=self._name(token))
            self._paused.add(token)
            self._hold_back()

    async def _keep_posting(self) -> None:
        """On its own, so that no hold waits for a busy stream."""
        while await self._notices_changed.wait():
            self._notices_changed.clear()
            try:
                await self._meter.post(self._notices)
            except BusError:
                self._notices_changed.set()
                await asyncio.sleep(_INTERVAL)

    async def _count(self) -> None:
        # Proposals are fetched last, so that every one that the rest refer to is known.
        verdicts, kinds = self._meter.verdicts(), kinds_of(self._group())
        writes = {kind: await self._meter.writes(kind) for kind in COUNTED if kind in kinds}
        for write in writes.pop("proposal"):
            self._allowances.stored(write.writer, write.size)
            self._decisions.put(write.id[:64], _Decision(write.writer))
            self._unjudged.put(str(write.seq), write._replace(id=""))
        for seq, is_junk in verdicts:
            if (judged := self._unjudged.pop(str(seq))) and is_junk:
                self._charge_junk("proposal", judged)
        for kind, answers in writes.items():
            for start in range(0, len(answers), _AT_ONCE):
                await self._charge_answers(kind, answers[start : start + _AT_ONCE])

    async def _charge_answers(self, kind: Kind, writes: list[Write]) -> None:
        unknown = []
        for write in writes:
            self._allowances.stored(write.writer, write.size)
            if decision := self._decisions.get(write.id):
                if kind == "ballot":
                    self._charge_proposer(decision, write.size)
            elif (hold := self._over.get(write.writer)) and hold.quota == "junk":
                self._charge_junk(kind, write)  # a flood's tail is not worth looking up
            else:
                unknown.append(write)
        if unknown:
            found = await asyncio.gather(*(self._is_known(kind, it.id) for it in unknown))
            for write, is_known in zip(unknown, found, strict=True):
                if not is_known:
                    self._charge_junk(kind, write)
            self._hold_back()

    async def _is_known(self, kind: Kind, id: str) -> bool:
        """A slow auditor can confirm a decision that is in the archive. Its audit record stays."""
        has = self._meter.has
        return await has("proposal", id) or (kind == "confirm" and await has("audit", id))

    def _charge_proposer(self, decision: _Decision, size: int) -> None:
        """A proposer also pays for the ballots that it calls for, so it runs out before owners do.

        Honest ballots are of one size. Only what two owners' have in common is charged, so that no
        owner can run up the proposer's bill alone.
        """
        decision.ballots += 1
        common, decision.last_size = min(size, decision.last_size), size
        self._allowances.stored(decision.proposer, common * (2 if decision.ballots == 2 else 1))

    def _charge_junk(self, kind: Kind, write: Write) -> None:
        self._allowances.junk(write.writer, write.size)
        if (now := clock.now()) > self._named_at.get(write.writer, 0) + _MINUTE:
            self._named_at[write.writer] = now
            log().warning("junk_stored", kind=kind, culprit=self._name(write.writer))

    def _hold_back(self) -> None:
        now, before = clock.now(), self._over
        self._over = self._allowances.holds(now, shutil.disk_usage(self._disk).free)
        self._over.pop("", None)
        notices = dict.fromkeys(self._paused, PAUSED)
        notices |= {token: _notice(hold) for token, hold in self._over.items()}
        for token in self._over.keys() - before.keys():
            facts = {"quota": self._over[token].quota, "cause": notices[token]}
            log().error("over_quota", culprit=self._name(token), **facts)
        for token in before.keys() - self._over.keys():
            log().info("within_quota", member=self._name(token))
        if self.held - notices.keys():
            self._released_at = now
        if self.held != notices.keys():
            self.held = set(notices)
            self._apply()
        if now < self._released_at + _MINUTE:  # until the server has surely stopped refusing them
            notices = self._notices | notices
        if notices != self._notices:
            self._notices = notices
            self._notices_changed.set()

    def _name(self, token: str) -> str | None:
        return self._group().names_by_token.get(token)


def _notice(hold: Hold) -> str:
    until = to_instant(hold.until + _MINUTE)
    return f"{_CAUSES[hold.quota]}; it can write again by {until:%Y-%m-%d %H:%M} UTC"
