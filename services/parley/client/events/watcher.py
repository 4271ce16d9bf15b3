"""Turns audit records and confirmations into events.

Each of those messages is only a reason to look at its decision, with the checks that
`Client.look_up` makes. So nothing waits for a silent auditor: its confirmation, whenever it comes,
is the reason to look again, and so is a refutation that comes after the outcome was told.
"""

import asyncio
import hashlib
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing

import msgspec

from parley.bus.bus import Bus
from parley.bus.driver import Driver
from parley.bus.errors import Unreachable
from parley.bus.names import is_id
from parley.bus.retry_keys import retry_key_of
from parley.bus.stored import Stored
from parley.client.events.cursor import Cursor, Known, Told
from parley.client.events.event import Event, confirmed_event, refuted_event
from parley.client.events.feed import STREAMS, WINDOW, read_batch
from parley.client.events.read_ahead import ReadAhead
from parley.client.standing import Standing
from parley.files.membership import Membership
from parley.protocol.decision.procedure import Decision
from parley.protocol.decision.trust import Refuted
from parley.protocol.errors import CheckFailed
from parley.protocol.faults import NewerVersion, UnknownDecision
from parley.protocol.messages.shapes import Confirmation, decode
from parley.runtime import counters
from parley.runtime.logs import log
from parley.runtime.tasks import all_of, cancel_all, is_set_within

_POLL = 1.0  # announcements are sent at most once
_LOOKS = 10  # at doubling pauses from a second, so for a quarter of an hour
_LONGEST_DOUBLING = 12
_UNTIL_UPGRADED = 60_000

_Result = tuple[Known, Event | None]


class Watcher:
    def __init__(self, bus: Bus, membership: Membership, cursor: Cursor) -> None:
        self._bus, self._membership, self._cursor = bus, membership, cursor
        self._ahead = ReadAhead(bus)
        self.caught_up = asyncio.Event()

    async def events(self, follow: bool) -> AsyncGenerator[Event]:
        """An event counts as taken once the next is asked for. `follow` waits out any outage."""
        news = asyncio.Event()
        with ExitStack() as stack:
            for kind in STREAMS:
                stack.callback(await self._bus.listen(kind, lambda _: news.set()))
            while True:
                news.clear()
                try:
                    async with aclosing(self._catch_up()) as events:
                        async for event in events:
                            counters.add("events", event["type"].rpartition(".")[2])
                            yield event
                    self.caught_up.set()
                except Unreachable:
                    if not follow:
                        raise
                if not follow:
                    return
                await is_set_within(news, _POLL)

    async def _catch_up(self) -> AsyncGenerator[Event]:
        bus, cursor = self._bus, self._cursor
        places, reading = cursor.places(), None
        try:
            while True:
                group = self._membership.identity().group
                cursor.judge_by(hashlib.sha256(msgspec.json.encode(group)).digest())
                due = cursor.due(self._membership.now(), WINDOW)
                batch = await (reading or read_batch(bus, places, cursor.since))
                places, reading = places | batch.places, None
                if not batch.is_last:  # the next batch travels while this one is checked
                    reading = asyncio.create_task(read_batch(bus, places, cursor.since))
                reasons: dict[str, list[Stored]] = {id: [] for id in due}
                for stored in batch.messages:
                    if is_id(stored.id):
                        reasons.setdefault(stored.id, []).append(stored)
                for known, event in await self._look_at_all(reasons):
                    if event:
                        yield event
                    cursor.record(known)
                cursor.save(batch.places, batch.messages[-1].time if batch.messages else None)
                if batch.is_last and len(due) < WINDOW:
                    return
        finally:
            await cancel_all([reading] if reading else [])

    async def _look_at_all(self, reasons: dict[str, list[Stored]]) -> list[_Result]:
        news = [
            known
            for known in map(self._cursor.known, reasons)
            if known.due is not None or not _is_old_news(known, reasons[known.id])
        ]
        results: list[_Result] = []
        while some := news[len(results) : len(results) + self._ahead.count]:
            if found := await self._ahead.read(self._membership.identity(), [k.id for k in some]):
                results += await all_of(
                    self._look_at(known, reasons[known.id], found[known.id]) for known in some
                )
        return results

    async def _look_at(self, known: Known, messages: list[Stored], slots: list[Stored]) -> _Result:
        id, group_id = known.id, self._bus.names.group_id
        time = max([known.time, *(stored.time for stored in messages)])
        heard = {*known.heard.split(), *(m.member for m in messages if m.kind == "confirm")}
        known = known._replace(time=time, heard=" ".join(heard))
        # The proposal is read here if it was missed before, since the driver does not keep it.
        asked = next((stored for stored in slots if stored.kind == "proposal"), None)
        if asked is None and (asked := await self._bus.read("proposal", id)):
            slots = [asked, *slots]
        driver = Driver(self._bus, self._membership, "follow", id)
        for stored in (*messages, *slots):
            driver.offer(stored)
        try:
            await driver.run()
            standing = Standing.reached_by(driver.decision)
        except NewerVersion as error:
            log().error("will_retry", kind="event", id=id, cause=str(error))
            return known._replace(due=self._membership.now() + _UNTIL_UPGRADED), None
        except UnknownDecision:
            standing = Standing(id)
        except CheckFailed as fault:
            told: Told = "refuted" if isinstance(fault, Refuted) else "failed"
            event = None if known.told == "failed" else refuted_event(group_id, id, fault, time)
            return Known(id, time, told), self._with_retry_key(event, driver.decision, asked)
        if standing.confirmed:
            outcome = f"{standing.status} {standing.transcript_sha256}"
            event = None if known.told == "confirmed" else confirmed_event(group_id, standing)
            # A dissent that did not verify may do so under the next group file.
            doubted = known.told == "confirmed" and known.outcome is None
            settled = not doubted and _all_agree(messages, outcome)
            event = self._with_retry_key(event, driver.decision, asked)
            return Known(id, time, "confirmed", outcome if settled else None), event
        # It has closed, so a broker that shows it open may just have changed its leader.
        unsure = standing.status == "open" and known.looks < _LOOKS
        unsure = unsure or self._read_stale(driver.decision, heard)
        pause = 1000 * 2 ** min(known.looks, _LONGEST_DOUBLING)
        due = self._membership.now() + pause if unsure else None
        return known._replace(due=due, looks=known.looks + unsure), None

    def _read_stale(self, decision: Decision, heard: set[str]) -> bool:
        """Whether a slot was called empty whose confirmation the stream has already shown."""
        empty = decision.slots.empty.keys() - decision.slots.full.keys()
        auditors = (slot.member for slot in empty if slot.kind == "confirm")
        return any(name and self._bus.names.token(name) in heard for name in auditors)

    def _with_retry_key(
        self, event: Event | None, decision: Decision, asked: Stored | None
    ) -> Event | None:
        if event and asked and decision.proposal and decision.proposal.proposer == self._bus.member:
            event["data"]["retry_key"] = retry_key_of(self._membership.identity(), asked)
        return event


def _is_old_news(known: Known, messages: list[Stored]) -> bool:
    """A message that agrees with what was told changes nothing, whoever signed it."""
    if known.told != "confirmed":
        return known.told == "refuted"
    return known.outcome is not None and _all_agree(messages, known.outcome)


def _all_agree(messages: list[Stored], outcome: str) -> bool:
    return all(stored.kind == "audit" or _confirms(stored) == outcome for stored in messages)


def _confirms(stored: Stored) -> str | None:
    try:
        body = decode(stored.data, Confirmation, "the confirmation", None, json=True)
    except (CheckFailed, NewerVersion):
        return None
    return f"{body.status} {body.transcript_sha256}" if body.result == "confirmed" else None
