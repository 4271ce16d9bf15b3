"""A group with each member in its own process, and questions with known answers."""

import asyncio
import random
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path

from parley.client import Client, connect
from parley.protocol.choice.options import Options
from parley.protocol.choice.spec import Spec, parse_spec
from parley.protocol.group.modes import ModeName
from parley.protocol.local import decide_spec
from parley.sandbox.folder import Trial, write_trial
from rigs.chaos import skewed
from rigs.chaos.brokers import Brokers
from rigs.chaos.process import PARLEY, Process
from rigs.chaos.proxy import Proxy, open_proxy

OWNERS = ("Ana", "Bob", "Cara")


def draw_options(chance: random.Random) -> list[dict[str, int]]:
    """Each option has a price for each owner. About one question in thirty is a deadlock."""
    return [{owner: chance.randrange(100) for owner in OWNERS} for _ in range(5)]


SPEC = parse_spec(
    {
        "title": "Split the bill",
        "options": draw_options(random.Random(0)),
        "parties": [
            {
                "owner": owner,
                "hard": [{"attr": owner, "op": "<", "value": 80}],
                "utility": [{"attr": owner, "direction": "lower", "lo": 0, "hi": 100}],
            }
            for owner in OWNERS
        ],
    }
)


def local_outcome(options: list[dict[str, int]]) -> tuple[str, int | None]:
    result = decide_spec(Spec(SPEC.title, Options.parse(options), SPEC.sheets))
    return result.status, result.winner


def member_process(
    trial: Trial, member: str, url: str, label: str | None = None, skew: Path | None = None
) -> Process:
    role = "owner" if member in trial.names("owner") else member
    arguments = ["--group", trial.group_path, "--key", trial.key(member), "--server", url]
    if role != "coordinator":
        arguments += ["--data", trial.data(member)]
    if role == "owner":
        arguments += ["--sheet", trial.sheet(member), "--per-hour", 100_000_000]
    program = (sys.executable, "-P", skewed.__file__, skew) if skew else PARLEY
    return Process(trial.folder / f"{label or member}.log", *program, role, *arguments)


class Rig:
    def __init__(self, folder: Path, servers: int, keep: str | None, ballots: ModeName) -> None:
        self.trial = write_trial(folder, SPEC, ballots=ballots)
        self.brokers = Brokers(self.trial, servers, keep)
        self.workers: list[Process] = []
        self.daemons: dict[str, Process] = {}  # the workers too
        self.proxies: dict[str, Proxy] = {}
        self.skews: dict[str, Path] = {}  # the file that sets each member's clock

    @property
    def processes(self) -> list[Process]:
        return [*self.daemons.values(), *self.brokers.archivers, *self.brokers.nodes]

    def url_for(self, label: str) -> str:
        return self.proxies[label].url if label in self.proxies else self.brokers.url

    def connect(self, member: str) -> AbstractAsyncContextManager[Client]:
        files = {"group": self.trial.group_path, "key": self.trial.key(member)}
        return connect(self.url_for(member), persist=True, **files)


@asynccontextmanager
async def running_rig(
    folder: Path,
    *,
    servers: int = 1,
    workers: int = 2,
    proxied: bool = False,
    keep: str | None = None,
    ballots: ModeName = "sealed",
) -> AsyncIterator[Rig]:
    rig = Rig(folder, servers, keep, ballots)
    members = {f"worker-{number + 1}": "coordinator" for number in range(workers)}
    members |= {name: name for name in (*OWNERS, "auditor")}
    async with AsyncExitStack() as stack:
        for label in (*members, "proposer") if proxied else ():
            rig.proxies[label] = await stack.enter_async_context(open_proxy(rig.brokers.ports))
            rig.skews[label] = folder / f"{label}.skew"
            skewed.set_skew(rig.skews[label], 0)
        for label, member in members.items():
            url, skew = rig.url_for(label), rig.skews.get(label)
            rig.daemons[label] = member_process(rig.trial, member, url, label, skew)
        rig.workers = list(rig.daemons.values())[:workers]
        for process in rig.processes:
            stack.callback(process.destroy)
        await rig.brokers.start()
        await asyncio.gather(*(daemon.start() for daemon in rig.daemons.values()))
        yield rig
