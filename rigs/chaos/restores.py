"""Backs the brokers up and restores them in the midst of decisions, and then retries every id."""

import asyncio
import random
import shutil
import signal
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from parley.bus.errors import Unreachable
from parley.client import Client, Superseded
from parley.protocol.checks import Check
from parley.protocol.errors import ParleyError
from parley.protocol.faults import UnknownDecision
from rigs.chaos.ledger import check
from rigs.chaos.rig import SPEC, Rig, draw_options, local_outcome

_BATCH = 8
_DAY = 86_400
_PATIENCE = 90


class Restores:
    def __init__(self, rig: Rig, client: Client, chance: random.Random) -> None:
        self._rig, self._client, self._chance = rig, client, chance
        self._options: dict[str, list[dict[str, int]]] = {}  # by retry key
        self._hashes: dict[str, set[str]] = defaultdict(set)
        self._ends = Counter[str]()
        self._failures: list[str] = []

    async def run(self) -> None:
        """A daemon is frozen across each step, which cuts its batch short at that daemon's part."""
        data, backup = self._rig.trial.folder / "broker", self._rig.trial.folder / "backup"
        known = len(self._options)
        async with asyncio.TaskGroup() as tasks:
            async with self._outage(tasks):
                shutil.copytree(data, backup)
            async with self._outage(tasks):
                shutil.rmtree(data)
                backup.rename(data)
        self._ends.update(await asyncio.gather(*map(self._decide, list(self._options)[known:])))

    def checks(self) -> list[Check]:
        ends = ", ".join(f"{count:,} {end}" for end, count in sorted(self._ends.items()))
        doubled = (key for key, hashes in self._hashes.items() if len(hashes) > 1)
        return [
            check("the rule's outcome after each restore", self._failures, ends),
            check("one outcome across restores", doubled, f"for {len(self._hashes):,} ids"),
        ]

    @asynccontextmanager
    async def _outage(self, tasks: asyncio.TaskGroup) -> AsyncIterator[None]:
        rig, nodes = self._rig, [*self._rig.brokers.nodes, *self._rig.brokers.archivers]
        frozen = self._chance.choice([rig.workers, *([each] for each in rig.daemons.values())])
        await asyncio.wait(self._propose(tasks))
        for daemon in frozen:
            daemon.send(signal.SIGSTOP)
        self._propose(tasks)
        await asyncio.sleep(self._chance.random() ** 2 / 2)
        await asyncio.gather(*(node.end(signal.SIGTERM) for node in nodes))
        yield
        await asyncio.gather(*(node.start() for node in nodes))
        for daemon in frozen:
            daemon.send(signal.SIGCONT)

    def _propose(self, tasks: asyncio.TaskGroup) -> list[asyncio.Task[str]]:
        keys = [f"restore-{len(self._options) + number}" for number in range(_BATCH)]
        self._options |= {key: draw_options(self._chance) for key in keys}
        return [tasks.create_task(self._decide(key)) for key in keys]

    async def _decide(self, key: str) -> str:
        """Repeat the command until it has an outcome, as a user would."""
        options, finding = self._options[key], None
        status, winner = local_outcome(options)
        try:
            async with asyncio.timeout(_PATIENCE):
                while finding is None:
                    with suppress(Unreachable, UnknownDecision):
                        finding = await self._client.decide(
                            SPEC.title, options, _DAY, id=key, patience=_PATIENCE
                        )
        except Superseded as first:
            self._hashes[key].add(first.transcript_sha256)
            if first.status != status:
                self._failures.append(f"{key} was {first.status}")
            return "kept the first outcome"
        except (ParleyError, TimeoutError) as error:
            self._failures.append(f"{key}: {error!r}")
            return "failed"
        self._hashes[key].add(finding.transcript_sha256)
        if finding.status == "declined" and self._has_garbled(finding.id, finding.missing):
            return "declined by an owner that had voted blind"
        if (finding.status, finding.winner) != (status, winner):
            self._failures.append(f"{key} is {finding.status}, naming {finding.missing}")
        return "confirmed"

    def _has_garbled(self, id: str, owners: list[str]) -> bool:
        """An id gets one blind ballot, so these owners were right to decline its new proposal."""
        declined = {"event": "proposed_again", "id": id, "response": "decline"}.items()
        return self._rig.trial.group.is_ever_blind and any(
            declined <= event.items()
            for owner in owners
            for event in self._rig.daemons[owner].events()
        )
