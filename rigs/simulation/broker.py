"""Write-once slots with the broker's clock, at-least-once delivery and at-most-once news."""

from collections import defaultdict
from typing import NamedTuple

from parley.protocol.decision.slots import SECOND_LOOK, Slot
from parley.protocol.messages.shapes import Signed
from rigs.simulation.world import Lost

_ACK_WAIT = 1500
_STALEST = round(SECOND_LOOK * 1000) - 1  # all that a second look is meant to cover


class Stored(NamedTuple):
    slot: Slot
    time: int
    data: bytes | Signed

    @property
    def signed(self):
        return self.data


class Broker:
    def __init__(self, world):
        self._world, self.slots = world, {}
        self.consumers = defaultdict(list)  # by kind: the processes that share each consumer
        self.listeners = []

    def read(self, slots):
        return self._request(lambda: [self._shown(slot) for slot in slots])

    def store(self, slot, data):
        """Gives what the slot held already."""
        return self._request(lambda: self._write(slot, data))

    def next_seed(self, past):
        return self._request(lambda: self._next_seed(past))

    def stamp(self):
        return self._request(lambda: self._world.now)

    def _request(self, serve):
        """A request that is on its way is served even if its sender dies."""
        world, replies = self._world, []
        there, back = world.latency(), world.latency()
        if not world.strikes("drop"):
            world.at(there, lambda: replies.append(serve()))
        yield there + back
        if not replies or world.strikes("drop"):
            raise Lost
        return replies[0]

    def _shown(self, slot):
        world, stored = self._world, self.slots.get(slot)
        if stored and world.now - stored.time < _STALEST and world.strikes("stale"):
            world.note("broker calls a full slot empty:", *slot)
            return None
        return stored

    def _next_seed(self, past):
        """A leader that is behind shows the start of the stream, and skips nothing."""
        seeds = [slot for slot in self.slots if slot.kind == "seed"]
        stored = self._shown(seeds[past]) if past < len(seeds) else None
        return stored and (past + 1, stored.slot, stored)

    def _write(self, slot, data):
        if earlier := self.slots.get(slot):
            return earlier
        world = self._world
        stored = self.slots[slot] = Stored(slot, world.now, data)
        world.note("broker stores", *slot)
        for processes in self.consumers[slot.kind]:
            for _ in range(1 + world.strikes("repeat")):
                world.at(world.latency(), self._deliver, processes, stored, 1)
        for listener in self.listeners if slot.kind in ("receipt", "confirm") else ():
            if not world.strikes("drop"):
                world.at(world.latency(), listener, stored)
        return None

    def _deliver(self, processes, stored, deliveries):
        """A handler returns None to acknowledge, or the milliseconds until it wants it again."""
        world, process = self._world, self._world.random.choice(processes)

        def ended(delay):
            if delay is Lost or world.strikes("drop"):
                delay = _ACK_WAIT
            if delay is not None:
                world.at(delay + world.latency(), self._deliver, processes, stored, deliveries + 1)

        if world.strikes("drop"):
            ended(Lost)
            return
        world.note(process.name, "is handed", *stored.slot)
        process.start(getattr(process, f"on_{stored.slot.kind}")(stored, deliveries), ended)
