"""What goes wrong, to whom and for how long. The seed fixes the plan, though not the timing."""

import asyncio
import random
import signal
from collections import defaultdict
from collections.abc import Collection
from typing import Literal, NamedTuple

from rigs.chaos.rig import OWNERS, Rig
from rigs.chaos.skewed import set_skew

Harm = Literal["SIGKILL", "SIGSTOP", "cut", "lost replies", "clock"]

ROLES = ("worker", "owner", "auditor", "broker", "proposer")

_SIGNALS: tuple[Harm, ...] = ("SIGKILL", "SIGSTOP")
_OF_MEMBERS: tuple[Harm, ...] = ("cut", "lost replies", "clock")
_GREATEST_SKEW = 900


class Fault(NamedTuple):
    harm: Harm
    role: str
    victim: str
    seconds: float  # for a clock, how far ahead it is from now on


def plan(
    rig: Rig, count: int, roles: Collection[str], longest: float, chance: random.Random
) -> list[Fault]:
    """Every kind of fault comes once before any comes again."""
    victims = {
        "worker": [worker.name for worker in rig.workers],
        "owner": OWNERS,
        "auditor": ["auditor"],
        "broker": [node.name for node in (*rig.brokers.nodes, *rig.brokers.archivers)],
        "proposer": ["proposer"],
    }
    kinds = [(harm, role) for harm in _SIGNALS for role in victims if role != "proposer"]
    kinds += [(harm, role) for harm in _OF_MEMBERS for role in victims if role != "broker"]
    kinds = [(harm, role) for harm, role in kinds if role in roles]
    faults: list[Fault] = []
    while len(faults) < count:
        for harm, role in chance.sample(kinds, len(kinds)):
            # Most are brief. Some outlast an acknowledgement, a ping, or an election.
            seconds = longest * chance.random() ** (1.5 if role == "broker" else 4)
            if harm == "clock":
                seconds = chance.uniform(-_GREATEST_SKEW, _GREATEST_SKEW)
                if role == "owner" and rig.trial.group.is_ever_blind:
                    seconds = abs(seconds)  # or it would rightly wait for the proposal's date
            faults.append(Fault(harm, role, chance.choice(victims[role]), seconds))
    return faults[:count]


class Saboteur:
    """Faults overlap, except that a victim, and the brokers as a whole, suffer one at a time."""

    def __init__(self, rig: Rig, tasks: asyncio.TaskGroup) -> None:
        self._rig, self._tasks = rig, tasks
        self._processes = {process.name: process for process in rig.processes}
        self._busy: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def until_free(self, fault: Fault) -> None:
        async with self._lock(fault):
            pass

    async def inflict(self, fault: Fault) -> None:
        """Returns as the fault begins. It is repaired in the background."""
        await self._lock(fault).acquire()
        self._tasks.create_task(self._harm_and_repair(fault))

    def _lock(self, fault: Fault) -> asyncio.Lock:
        return self._busy["broker" if fault.role == "broker" else fault.victim]

    async def _harm_and_repair(self, fault: Fault) -> None:
        process, proxy = self._processes.get(fault.victim), self._rig.proxies.get(fault.victim)
        if process and process.exit_code is not None:
            raise RuntimeError(f"{process.name} exited by itself; see {process.log}")
        match fault.harm:
            case "SIGKILL":
                await process.end()
                await asyncio.sleep(fault.seconds)
                await process.start()
            case "SIGSTOP":
                process.send(signal.SIGSTOP)
                await asyncio.sleep(fault.seconds)
                process.send(signal.SIGCONT)
            case "clock":
                set_skew(self._rig.skews[fault.victim], fault.seconds)
            case "cut":
                proxy.cut()
            case "lost replies":
                proxy.drops_replies = True
                await asyncio.sleep(fault.seconds)
                proxy.cut()
        self._lock(fault).release()
