"""One member's connection to its group."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

from parley.bus.bus import Bus
from parley.bus.connection import PATIENCE
from parley.bus.driver import Driver
from parley.bus.errors import Unreachable
from parley.bus.names import is_id
from parley.bus.retry_keys import retry_key_headers
from parley.bus.room import store_proposal
from parley.bus.stored import Stored
from parley.client.events import Event, Webhook
from parley.client.events.cursor import Cursor
from parley.client.events.delivery import GIVE_UP_AFTER, Limits, deliver
from parley.client.events.outbox import Outbox
from parley.client.events.read_ahead import ReadAhead
from parley.client.events.watcher import Watcher
from parley.client.standing import Standing, Unconfirmed
from parley.files.disk import StrPath
from parley.files.membership import Membership
from parley.protocol.choice.options import Options
from parley.protocol.decision.finding import Finding
from parley.protocol.decision.trust import Superseded
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.faults import NewerVersion, UnknownDecision
from parley.protocol.group.topics import NO_TOPIC, kept_topic
from parley.protocol.messages.proposals import (
    Question,
    VerifiedProposal,
    decision_id,
    make_proposal,
    retry_label,
    seal_proposal,
)
from parley.protocol.times import to_millis
from parley.runtime.logs import log
from parley.runtime.programs import Program
from parley.runtime.tasks import is_set_within, started

_LONGEST_CHAIN = 50
_PROGRESS_POLL = 0.25
_FIRST_POLL = 1.0  # sooner, it would only add to the load of a broker that is busy
_SLOWEST_POLL = 2.0
_STORED_WITHIN = 1_000  # milliseconds, as is the next
_CLOCK_ERROR = 100
FOLLOWED_BY_A_ROUND = ("deadlock", "timeout", "declined")


@dataclass(frozen=True, slots=True)
class Progress:
    """Which owners of a decision have answered."""

    standing: Standing
    owners: tuple[str, ...]
    answered: list[str]


@dataclass(frozen=True, slots=True)
class Listed:
    """One row of a list of decisions."""

    number: int  # its proposal's sequence
    time: int  # when it was proposed
    summary: dict[str, object]  # empty if the broker no longer holds it


OnProgress = Callable[[Progress], Awaitable[None]]
OnId = Callable[[str], object]  # is told a decision's id before its proposal is sent


class Client:
    """Proposes, looks up and watches decisions, for any number of tasks at once."""

    def __init__(self, bus: Bus, membership: Membership) -> None:
        self.bus, self.membership = bus, membership
        self._drivers: dict[str, list[Driver]] = {}
        self._listening = False

    async def decide(
        self,
        title: str,
        options: object,
        timeout: float = 30,
        *,
        id: str | None = None,
        topic: str | None = None,
        after: str | None = None,
        patience: float = PATIENCE,
        on_progress: OnProgress | None = None,
        on_id: OnId | None = None,
    ) -> Finding:
        """Propose, and return the confirmed outcome, whatever its status.

        Raises `Refuted` or another `CheckFailed` for an outcome that is wrong, and `Unconfirmed`
        when the coordinator or an auditor is silent for `patience` seconds too long.
        """
        await self._listen()
        question = Question(
            title, Options.parse(options), await self.topic_of_round(topic, after), after
        )
        async with self._proposed(question, timeout, id, on_id) as driver:
            standing = await self._until_confirmed(driver, patience, on_progress)
        assert standing.finding is not None
        return standing.finding

    async def propose(
        self,
        title: str,
        options: object,
        timeout: float = 30,
        *,
        id: str | None = None,
        topic: str | None = None,
        after: str | None = None,
        on_id: OnId | None = None,
    ) -> str:
        """Return the decision's id as soon as the broker has stored the proposal."""
        question = Question(
            title, Options.parse(options), await self.topic_of_round(topic, after), after
        )
        async with self._proposed(question, timeout, id, on_id) as driver:
            return driver.id

    async def wait(
        self, id: str, *, patience: float = PATIENCE, on_progress: OnProgress | None = None
    ) -> Standing:
        """Wait until a decision is confirmed. Raises as `decide` does."""
        await self._listen()
        async with self._found(id) as driver:
            return await self._until_confirmed(driver, patience, on_progress)

    async def look_up(self, id: str) -> Standing:
        """How a decision stands now. Raises `CheckFailed` for an outcome that is wrong.

        Here and in `wait`, `id` may also be the retry key under which this member proposed it.
        """
        async with self._found(id) as driver:
            return Standing.reached_by(driver.decision)

    async def watch(
        self, data: StrPath | None = None, *, since: datetime | None = None, follow: bool = True
    ) -> AsyncGenerator[Event]:
        """Each confirmed or refuted outcome as a CloudEvent, at least once. See docs/events.md.

        The cursor in the folder `data` passes an event only when the next one is asked for.
        """
        async with self._watching(data, since) as (watcher, outbox):
            outbox.hand_back()
            async with aclosing(watcher.events(follow)) as events:
                async for event in events:
                    yield event

    async def deliver(
        self,
        receiver: Program | Webhook,
        data: StrPath | None = None,
        *,
        since: datetime | None = None,
        follow: bool = True,
        attempts: int | None = None,
        give_up_after: float = GIVE_UP_AFTER,
        timeout: float | None = None,
    ) -> bool:
        """Give each event of `watch` to a program or a webhook. False if one was not delivered."""
        async with self._watching(data, since) as (watcher, outbox):
            if data is None:
                log().warning("no_folder", effect="events that wait are forgotten at a stop")
            limits = Limits(attempts, give_up_after, timeout)
            return await deliver(watcher, outbox, receiver, limits, follow)

    async def summary(self, id: str) -> dict[str, object]:
        """For a list, as JSON. One bad decision must not hide the others, so it is a row too."""
        return await _summary(id, self.look_up(id))

    async def summaries(self, count: int) -> list[dict[str, object]]:
        """The `summary` of each of the last decisions, the oldest first, in a few round trips."""
        rows = [row async for row in self.listed((await self.numbers())[:count])]
        return [row.summary for row in reversed(rows) if row.summary]

    async def numbers(self) -> range:
        """One for each decision, the newest first."""
        bounds = await self.bus.bounds("proposal")
        return range(bounds.last, bounds.first - 1, -1) if bounds.messages else range(0)

    async def listed(self, numbers: Sequence[int]) -> AsyncGenerator[Listed]:
        """The rows with these numbers. The next ones are read while the last are checked."""
        ahead, found = ReadAhead(self.bus), dict[int, list[Stored]]()
        while numbers or found:
            async with started(self._listed(*each) for each in found.items()) as rows:
                some, identity = numbers[: ahead.count], self.membership.identity()
                found = (await ahead.read_numbered(identity, some) if some else None) or {}
                numbers = numbers[len(found) :]
                for row in rows:
                    yield await row

    async def rounds(self, standing: Standing) -> list[dict[str, object]]:
        """The summaries of the rounds that led to a decision, and last its own."""
        rounds = [standing.summary(transcript=False)]
        while isinstance(after := rounds[0].get("after"), str) and len(rounds) < _LONGEST_CHAIN:
            if any(earlier["id"] == after for earlier in rounds):
                break
            rounds.insert(0, await self.summary(after))
        return rounds

    async def recent(self, count: int) -> list[str]:
        """The ids of the last proposals, the oldest first."""
        numbers = (await self.numbers())[:count]
        first = numbers.stop + 1
        return [stored.id for stored in await self.bus.read_from("proposal", first, len(numbers))]

    async def topic_of_round(self, topic: str | None, after: str | None) -> str | None:
        """The topic that is named, or else that of the round `after`, which must have stopped."""
        if after is None:
            return topic
        earlier = await self.look_up(after)
        if earlier.id != after:
            raise InputError(f"name the earlier round by its id, {earlier.id}, not its retry key")
        if (status := earlier.status) not in FOLLOWED_BY_A_ROUND:
            raise InputError(
                f"a second round follows a deadlock, timeout or decline, but {after} is {status}"
            )
        if topic is not None:
            return topic
        if (asked := earlier.proposal) is None:
            raise InputError(
                f"you cannot read {after}, so its topic is not known; name a topic, or"
                f" {NO_TOPIC!r} for none"
            )
        return kept_topic(asked.body.topic, asked.roster, self.membership.identity().roster)

    async def progress(self, standing: Standing) -> Progress:
        owners = standing.proposal.owners if standing.proposal else ()
        if standing.finding:
            return Progress(standing, owners, list(standing.finding.receipt.ballots))
        answered = await self.bus.answered(standing.id, owners) if owners else []
        return Progress(standing, owners, answered)

    async def _listed(self, number: int, slots: list[Stored]) -> Listed:
        if (asked := slots[0] if slots else await self.bus.read_seq("proposal", number)) is None:
            return Listed(number, 0, {})
        driver = Driver(self.bus, self.membership, "follow", asked.id)
        for stored in slots:
            driver.offer(stored)

        async def look() -> Standing:
            if not is_id(asked.id):
                raise InputError("this proposal's subject holds no decision id")
            await driver.run()
            return Standing.reached_by(driver.decision)

        return Listed(number, asked.time, await _summary(asked.id, look()))

    @asynccontextmanager
    async def _watching(
        self, data: StrPath | None, since: datetime | None
    ) -> AsyncIterator[tuple[Watcher, Outbox]]:
        start = None if since is None else to_millis(since)
        async with Cursor.open(data, self.membership.identity(), start) as cursor:
            log().info("ready", role="watcher", member=self.bus.member)
            yield Watcher(self.bus, self.membership, cursor), Outbox(cursor)

    @asynccontextmanager
    async def _proposed(
        self, question: Question, timeout: float, retry_key: str | None, on_id: OnId | None
    ) -> AsyncIterator[Driver]:
        await self._clear_of_changes()
        identity = self.membership.identity()
        if self.membership.would_unblind(identity.roster):
            raise InputError("the group is blind by this machine's clock, but not by the broker's")
        label = os.urandom(32) if retry_key is None else retry_label(identity.keys, retry_key)
        proposal = make_proposal(
            identity, question, label, self.membership.now(), timeout, os.urandom
        )
        earlier = await self._asked_with_other_key(retry_key) if retry_key else None
        id = earlier.id if earlier else proposal.id
        driver = Driver(self.bus, self.membership, "follow", id, proposal=proposal)
        driver.decision.slots.expect_news(identity.roster.auditors)
        if on_id:
            on_id(driver.id)
        with self._following(driver):
            data = seal_proposal(identity, proposal, os.urandom)
            headers = retry_key_headers(identity, retry_key)
            if earlier := earlier or await self._store(proposal, data, headers):
                driver.start_again()
                driver.offer(earlier)
                await driver.run(until="proposed")
                asked = driver.decision.valid_proposal
                if earlier.data != data and asked and not question.is_asked_by(asked):
                    raise InputError(f"the id {retry_key!r} was used for another question")
            yield driver

    async def _clear_of_changes(self) -> None:
        """A proposal that is made before a change to the group and stored after it is rejected."""
        while True:
            await self.bus.clock.check()
            await self.bus.keep_up()
            now, changes = self.membership.now(), self.membership.identity().group.changes
            near = [time for time in changes if -_CLOCK_ERROR < time - now < _STORED_WITHIN]
            if not near:
                return
            await asyncio.sleep((near[0] + _CLOCK_ERROR - now) / 1000)

    @asynccontextmanager
    async def _found(self, name: str) -> AsyncIterator[Driver]:
        with ExitStack() as stack:
            drivers = [
                stack.enter_context(
                    self._following(Driver(self.bus, self.membership, "follow", id))
                )
                for id in self._ids_for(name)
            ]
            if driver := await _first_known(drivers):
                yield driver
                return
        if is_id(name):
            raise UnknownDecision(f"the broker holds no decision {name}")
        raise UnknownDecision(
            f"{name!r:.80} is not a decision id, which has 32 hexadecimal digits, and the broker"
            " holds no decision that this member proposed with it as a retry key"
        )

    def _ids_for(self, name: str) -> Iterator[str]:
        """A retry key can look like an id, and gives another id with each of a member's keys."""
        if is_id(name):
            yield name
        identity = self.membership.identity()
        with suppress(InputError):  # text that can be no retry key names no decision
            for keys in identity.secret.keys:
                yield decision_id(identity.group.id, keys.public.sign, retry_label(keys, name))

    async def _store(
        self, proposal: VerifiedProposal, data: bytes, headers: dict[str, str] | None
    ) -> Stored | None:
        try:
            return await store_proposal(self.bus, proposal, data, headers)
        except Unreachable as error:
            raise Unreachable(
                f"{error}. The proposal may still have been stored: look up {proposal.id} before"
                " you propose it again"
            ) from None

    async def _asked_with_other_key(self, retry_key: str) -> Stored | None:
        """An id depends on the proposer's key, and a rotation must not repeat a decision."""
        identity = self.membership.identity()
        for keys in identity.secret.keys:
            if keys is not identity.keys:
                id = decision_id(identity.group.id, keys.public.sign, retry_label(keys, retry_key))
                if stored := await self.bus.read("proposal", id):
                    return stored
        return None

    async def _until_confirmed(
        self, driver: Driver, patience: float, on_progress: OnProgress | None
    ) -> Standing:
        standing, closed_seen = Standing.reached_by(driver.decision), None
        pause = _PROGRESS_POLL if on_progress else _FIRST_POLL
        started, cause = self.membership.now(), ""
        while True:
            try:
                await driver.run()
                standing, cause = Standing.reached_by(driver.decision), ""
                if on_progress:
                    await on_progress(await self.progress(standing))
            except Unreachable as error:
                cause = str(error)
            except UnknownDecision:
                raise UnknownDecision(
                    f"the broker no longer holds decision {driver.id}, as after a restore from a"
                    " backup; propose it again"
                ) from None
            if standing.confirmed:
                return standing
            if standing.status == "open":
                due = max(standing.proposal.body.deadline if standing.proposal else 0, started)
                silent = "no coordinator has closed it"
            else:
                due = closed_seen = closed_seen or self.membership.now()
                silent = "an auditor has not confirmed it"
            if (left := patience + (due - self.membership.now()) / 1000) <= 0:
                raise Unconfirmed(standing, cause or silent)
            # Announcements are sent at most once, so silence proves nothing.
            if not await is_set_within(driver.news, min(pause, left)):
                pause = pause if on_progress else _SLOWEST_POLL
                driver.decision.slots.look_again()

    async def _listen(self) -> None:
        if not self._listening:
            self._listening = True
            await self.bus.listen("receipt", self._route)
            await self.bus.listen("confirm", self._route)

    def _route(self, stored: Stored) -> None:
        for driver in self._drivers.get(stored.id, ()):
            driver.offer(stored)

    @contextmanager
    def _following(self, driver: Driver) -> Iterator[Driver]:
        drivers = self._drivers.setdefault(driver.id, [])
        drivers.append(driver)
        try:
            yield driver
        finally:
            drivers.remove(driver)
            if not drivers:
                del self._drivers[driver.id]


async def _first_known(drivers: list[Driver]) -> Driver | None:
    """All look at once, since each takes a second look before it calls its id unknown."""
    async with started(driver.run() for driver in drivers) as looks:
        for driver, look in zip(drivers, looks, strict=True):
            with suppress(UnknownDecision):
                await look
                return driver
    return None


async def _summary(id: str, look: Awaitable[Standing]) -> dict[str, object]:
    try:
        return (await look).summary(transcript=False)
    except Superseded as first:
        return first.summary()
    except (CheckFailed, InputError, NewerVersion) as error:
        status = "unreadable" if isinstance(error, NewerVersion) else "failed"
        return {"id": id[:64], "status": status, "confirmed": False, "reason": str(error)}
