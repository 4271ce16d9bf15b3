"""The person behind a daemon: their commands, and what their hook hears."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner

from parley.cli import main
from tests.network import eventually

VENUES = [
    {"venue": "rooftop", "cost": 900},
    {"venue": "garden", "cost": 600},
    {"venue": "diner", "cost": 300},
]


def prefers(venue, at_most=None):
    hard = [] if at_most is None else [{"attr": "cost", "op": "<=", "value": at_most}]
    return {"hard": hard, "utility": [{"attr": "venue", "prefer": venue}]}


# Ana is indifferent, so the outcome shows which sheet Bob used.
PAIR = {
    "title": "Pick a venue",
    "options": VENUES,
    "parties": [{"owner": "Ana"}, {"owner": "Bob", **prefers("garden", at_most=700)}],
}


def write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def invoke(*words, env=None):
    unset = dict.fromkeys(("PARLEY_GROUP", "PARLEY_KEY", "NATS_URL"))
    return CliRunner().invoke(
        main, list(map(str, words)), env=unset | (env or {}), catch_exceptions=False
    )


async def command(*words, env=None):
    """On a thread, since a command has an event loop of its own."""
    with ThreadPoolExecutor(1) as thread:
        return await asyncio.wrap_future(thread.submit(invoke, *words, env=env))


class Bob:
    def __init__(self, net, client):
        self.net, self.client, self.data = net, client, net.trial.data("Bob")
        self.notices = []

    async def start(self, **settings):
        await self.net.start("Bob", **{"notify": self._hear, **settings})

    async def stop(self):
        await self.net.stop("Bob")

    async def _hear(self, notice):
        self.notices.append(notice)

    async def told(self, event, **facts):
        wanted = {"event": event, **facts}.items()
        return await eventually(
            lambda: next((n for n in self.notices if wanted <= n.items()), None)
        )

    async def ask(self, timeout=60, **question):
        """Propose, and wait until the decision is in the inbox."""
        id = await self.client.propose("Pick a venue", VENUES, timeout, **question)
        await self.told("waiting", id=id)
        return id

    async def decide(self, **question):
        """The winning venue, or else the status."""
        return _result(await self.client.decide("Pick a venue", VENUES, 20, **question))

    async def outcome(self, id):
        return _result((await self.client.wait(id)).finding)

    async def run(self, *words, env=None):
        return await command(*words, "--data", self.data, env=env)

    async def listed(self, *words):
        return json.loads((await self.run(*words, "--json")).stdout)["decisions"]


def _result(finding):
    return finding.decision["venue"] if finding.decision else finding.status
