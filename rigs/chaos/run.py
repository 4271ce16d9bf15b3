"""Proposes in rounds, with one fault in the middle of each, and then checks the books."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from parley.bus.errors import Unreachable
from parley.client import Client
from parley.protocol.checks import Check
from parley.protocol.errors import ParleyError
from parley.protocol.group.modes import ModeName
from rigs.chaos.faults import ROLES, Fault, Saboteur, plan
from rigs.chaos.ledger import (
    Decision,
    check,
    check_archived,
    check_copy,
    check_daemons,
    check_streams,
)
from rigs.chaos.restores import Restores
from rigs.chaos.rig import SPEC, draw_options, running_rig
from rigs.chaos.skewed import skewed_by

_DAY = 86_400
_HURRIED_SHARE = 0.1
_ROUND_SECONDS = 0.5
_IN_FLIGHT = 150  # past this, the next round waits for the group to recover
_PATIENCE = 90


@dataclass(frozen=True)
class Settings:
    decisions: int = 10_000
    faults: int = 208
    restores: int = 10
    servers: int = 1
    workers: int = 3
    seed: int = 1
    roles: tuple[str, ...] = ROLES
    longest_fault: float = 8
    keep: str | None = None
    ballots: ModeName = "sealed"


class Proposer:
    def __init__(self, client: Client, tasks: asyncio.TaskGroup, chance: random.Random) -> None:
        self._client, self._tasks, self._chance = client, tasks, chance
        self._room = asyncio.Semaphore(_IN_FLIGHT)
        self.decisions: list[Decision] = []
        self.failures: list[str] = []
        self.slowest = 0.0

    async def propose(self, numbers: range, seconds: float) -> None:
        for number in numbers:
            await self._room.acquire()
            is_hurried = self._chance.random() < _HURRIED_SHARE
            timeout = 0.01 + self._chance.random() ** 3 if is_hurried else _DAY
            self._tasks.create_task(self._decide(number, draw_options(self._chance), timeout))
            await asyncio.sleep(seconds / len(numbers))

    async def _decide(self, number: int, options: list[dict[str, int]], timeout: float) -> None:
        started, finding = time.monotonic(), None
        try:
            async with asyncio.timeout(_PATIENCE):
                while finding is None:
                    with suppress(Unreachable):  # a user would repeat the command, with its --id
                        finding = await self._client.decide(
                            SPEC.title, options, timeout, id=str(number), patience=_PATIENCE
                        )
        except (ParleyError, TimeoutError) as error:
            self.failures.append(f"decision {number}: {error!r}")
        else:
            seen = (finding.transcript_sha256, finding.winner)
            self.decisions.append(Decision(finding.id, options, timeout < _DAY, *seen))
            self.slowest = max(self.slowest, time.monotonic() - started)
        finally:
            self._room.release()


async def run_chaos(
    folder: Path, settings: Settings, on_fault: Callable[[Fault, int], None] = lambda *_: None
) -> list[Check]:
    """`on_fault` hears of each fault as it begins, and of the decisions confirmed so far."""
    chance = random.Random(settings.seed)
    group = running_rig(
        folder,
        servers=settings.servers,
        workers=settings.workers,
        proxied=True,
        keep=settings.keep,
        ballots=settings.ballots,
    )
    async with group as rig, rig.connect("proposer") as client, AsyncExitStack() as stack:
        stack.enter_context(skewed_by(rig.skews["proposer"]))
        faults = plan(rig, settings.faults, settings.roles, settings.longest_fault, chance)
        async with asyncio.TaskGroup() as tasks:
            proposer, saboteur = Proposer(client, tasks, chance), Saboteur(rig, tasks)
            halves = 2 * len(faults)
            starts = [settings.decisions * half // halves for half in range(halves + 1)]
            for index, fault in enumerate(faults):
                first, middle, end = starts[2 * index : 2 * index + 3]
                await saboteur.until_free(fault)
                await proposer.propose(range(first, middle), _ROUND_SECONDS / 2)
                await saboteur.inflict(fault)
                on_fault(fault, len(proposer.decisions))
                await proposer.propose(range(middle, end), _ROUND_SECONDS / 2)
        async with rig.connect("auditor") as auditor:
            in_streams = [await check_archived(rig)] if settings.keep else []
            in_streams += await check_streams(auditor, proposer.decisions)
        confirmed = f"{len(proposer.decisions):,}, the slowest after {proposer.slowest:.1f} s"
        checks = [
            check("every decision confirmed", proposer.failures, confirmed),
            *in_streams,
            await check_copy(rig),
            *check_daemons(rig),
        ]
        if not settings.restores:
            return checks
        # Last, since a restore loses messages that the checks above count.
        restores = Restores(rig, client, chance)
        for _ in range(settings.restores):
            await restores.run()
        return [*checks, *restores.checks(), *check_daemons(rig, restored=True)]
