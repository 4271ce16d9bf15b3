"""Simulated time, and processes that can be killed between any two steps.

A handler is a generator. It yields milliseconds to sleep, or a `Signal` and the longest wait.
"""

import heapq
from collections import Counter
from itertools import count

START = 1_900_000_000_000


class Lost(Exception):
    """A request, its reply or the process that made it. The caller cannot tell which."""


class Violation(AssertionError):
    pass


class World:
    def __init__(self, random, plan, trace=None):
        self.random, self.plan, self._trace = random, plan, trace
        self.now, self.calm_at = START, START + plan.faulty_for
        self.struck = Counter()
        self._events, self._order = [], count()

    def at(self, delay, action, *arguments):
        heapq.heappush(self._events, (self.now + delay, next(self._order), action, arguments))

    def run(self, until):
        while self._events and self._events[0][0] <= until:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)

    def strikes(self, fault):
        if self.now >= self.calm_at or self.random.random() >= self.plan.chances[fault]:
            return False
        self.struck[fault] += 1
        return True

    def latency(self):
        """Each message has its own, which is what reorders them."""
        return 1 + int(self.random.random() * (1200 if self.strikes("delay") else 8))

    def note(self, *what):
        if self._trace:
            self._trace(f"{self.now - START:>7} ms ", *what)


class Signal:
    def __init__(self, world):
        self._world, self.is_set, self.waiting = world, False, []

    def set(self):
        self.is_set, waiting, self.waiting = True, self.waiting, []
        for task, step in waiting:
            self._world.at(0, task.resume, step, True)


class Task:
    """One running handler. `ended` is given what it returns, or `Lost`."""

    def __init__(self, process, handler, ended):
        self._process, self._handler, self._ended, self._step = process, handler, ended, 0

    def resume(self, step, value=None):
        process, world = self._process, self._process.world
        if step != self._step:
            return  # it was woken already, or has ended
        if world.strikes("crash"):
            process.crash()
            return
        self._step += 1
        try:
            wait = self._handler.send(value)
        except StopIteration as stop:
            self.end(stop.value)
        except Lost:
            self.end(Lost)
        except Exception as error:
            raise Violation(f"alarm: {process.name} met {error!r}") from error
        else:
            self._sleep(*wait if isinstance(wait, tuple) else (None, wait))

    def _sleep(self, signal, longest):
        is_set = bool(signal and signal.is_set)
        if signal and not is_set:
            signal.waiting.append((self, self._step))
        self._process.world.at(0 if is_set else longest, self.resume, self._step, is_set)

    def end(self, result):
        self._step = None
        self._process.tasks.remove(self)
        self._ended(result)


class Process:
    """A crash ends its handlers and empties `memory`. Other attributes stand for its disk."""

    def __init__(self, world, identity):
        self.world, self.identity, self.name = world, identity, identity.name
        self.tasks, self.memory, self._down_until = [], {}, 0
        self._skew = world.random.randint(-4000, 4000) if world.strikes("skew") else 0

    def clock(self):
        return self.world.now + (self._skew if self.world.now < self.world.calm_at else 0)

    def start(self, handler, ended):
        if self.world.now < self._down_until:
            ended(Lost)
            return
        self.tasks.append(task := Task(self, handler, ended))
        task.resume(0)

    def crash(self):
        self.world.note(self.name, "crashes")
        self.memory, self._down_until = {}, self.world.now + self.world.random.randint(0, 2000)
        for task in list(self.tasks):
            task.end(Lost)
