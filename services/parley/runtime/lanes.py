"""Shares a daemon among decisions by what each costs, so that none starves another.

A piece of work calls `take_turn` once it knows its cost. Small work goes straight on. Large work
takes one of a few places in the lane for its size, and work that can hang takes a place in a lane
of its own name. When that lane is full, the work is given up, so that it holds no memory, and is
begun again once it has a place. So call it before anything that must not happen twice.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from parley.protocol.messages.proposals import AuthenticProposal, VerifiedProposal

SMALL = 20_000  # in verdicts: a few milliseconds of work

_BYTES_A_VERDICT = 16
_GARBLED_VERDICT = 64  # what one costs, in plain ones
_SIZE_STEP = 4  # the work in one lane differs by at most this factor
_SMALL_PLACES = 64
_LARGE_PLACES = 3
_NAMED_LANES = 32  # further names share a lane, since a proposer can make names up
_QUIET = 0.05  # after so long without small work, large work need not leave it time
_SHORTEST_GAP = 0.002  # between two large steps

_Key = tuple[str | None, int]  # a lane's name, and its class of size


def cost(*, verdicts: int = 0, size: int = 0) -> int:
    """Of handling so many verdicts, and a message of `size` bytes."""
    return verdicts + size // _BYTES_A_VERDICT


def cost_of(proposal: AuthenticProposal, *, owners: int | None = None) -> int:
    """Of handling a proposal, and the verdicts of so many of its `owners`, or of all."""
    verdicts = 0
    if isinstance(proposal, VerifiedProposal):
        verdicts = proposal.count * (owners or len(proposal.owners))
        if proposal.body.terms.circuit:  # each owner garbles every owner's part
            verdicts = proposal.count * len(proposal.owners) * _GARBLED_VERDICT
    return cost(verdicts=verdicts, size=proposal.signed.size)


class LaneFull(Exception):
    def __init__(self, key: _Key) -> None:
        self.key = key


@dataclass(slots=True)
class _Lane:
    """Its places go to decisions in order of arrival. All work on one decision shares a place."""

    places: int
    holders: Counter[str] = field(default_factory=Counter)
    waiting: dict[str, list[asyncio.Future[None]]] = field(default_factory=dict)

    def has_place(self, id: str) -> bool:
        return id in self.holders or len(self.holders) < self.places

    def leave(self, id: str) -> None:
        self.holders -= Counter([id])
        while self.waiting and self.has_place(first := next(iter(self.waiting))):
            for turn in self.waiting.pop(first):
                if not turn.cancelled():
                    self.holders[first] += 1
                    turn.set_result(None)


Lanes = dict[_Key, _Lane]


class Place:
    """Where one piece of work stands: in one of `lanes`, or in none."""

    def __init__(self, lanes: Lanes, id: str, on_enter: Callable[[], None]) -> None:
        self._lanes, self._id, self._on_enter = lanes, id, on_enter
        self._key: _Key | None = None

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Within this, `take_turn` moves this place."""
        token = _place.set(self)
        try:
            yield
        finally:
            _place.reset(token)
            self._leave()

    def enter(self, name: str | None, size: int) -> None:
        if self._key in ((name, size), ("", size) if name else ()):
            return
        if name and (name, size) not in self._lanes and len(self._lanes) >= _NAMED_LANES:
            name = ""
        self._leave()
        if not self._take((name, size)):
            raise LaneFull((name, size))
        self._on_enter()

    async def wait(self, full: _Key) -> None:
        """Until this has a place in the lane that was full."""
        if self._take(full):
            return
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._lanes[full].waiting.setdefault(self._id, []).append(turn)
        try:
            await turn
        finally:
            if not turn.cancelled():
                self._key = full

    def _take(self, key: _Key) -> bool:
        lane = self._lanes.setdefault(key, _Lane(_LARGE_PLACES if key[1] else _SMALL_PLACES))
        if has_place := lane.has_place(self._id):
            lane.holders[self._id] += 1
            self._key = key
        return has_place

    def _leave(self) -> None:
        if key := self._key:
            self._key = None
            self._lanes[key].leave(self._id)
            if not self._lanes[key].holders:
                del self._lanes[key]


@dataclass(slots=True)
class _Processor:
    """One event loop's. Large steps use it one at a time, and leave small work half of it."""

    small_at: float = -math.inf
    turn: asyncio.Future[None] | None = None


_place: ContextVar[Place] = ContextVar("place")
_processors: WeakKeyDictionary[asyncio.AbstractEventLoop, _Processor] = WeakKeyDictionary()


async def take_turn(cost: int, lane: str | None = None) -> None:
    """Raises `LaneFull`, for whoever keeps the `Place`. Name a `lane` for work that can hang."""
    size = 0 if cost <= SMALL else math.ceil(math.log(cost / SMALL, _SIZE_STEP))
    if (size or lane) and (place := _place.get(None)):
        place.enter(lane, size)
    await pace(cost)


async def pace(cost: int) -> None:
    """Call just before a step that keeps the event loop busy for as long as `cost` says."""
    loop = asyncio.get_running_loop()
    if (processor := _processors.get(loop)) is None:
        processor = _processors[loop] = _Processor()
    if cost <= SMALL:
        processor.small_at = loop.time()
        return
    earlier, turn = processor.turn, loop.create_future()
    processor.turn = turn

    def pass_on(latest: float) -> None:
        if loop.time() < min(processor.small_at + _QUIET, latest):
            loop.call_later(_SHORTEST_GAP, pass_on, latest)
            return
        turn.set_result(None)
        if processor.turn is turn:
            processor.turn = None

    def after_step(began: float) -> None:
        loop.call_later(_SHORTEST_GAP, pass_on, 2 * loop.time() - began)

    try:
        if earlier:
            await asyncio.shield(earlier)
    finally:
        loop.call_soon(after_step, loop.time())
