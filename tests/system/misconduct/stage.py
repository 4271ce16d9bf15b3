"""Plays scenes on a real broker, each message under the login of the member who sends it."""

import asyncio
import os
from collections import defaultdict
from functools import cache

from msgspec.structs import replace

from parley import clock
from parley.files.membership import save_group, save_secret
from parley.protocol.errors import CheckFailed
from parley.protocol.group.keys import Secret
from parley.protocol.group.roster import Member
from parley.protocol.messages.attestations import verify_confirmation
from tests.decision.scenes import OBSERVER, Scene
from tests.network import eventually


class Stage:
    def __init__(self, net, confirmations):
        self.net, self.identity = net, cache(net.identity)
        self._clients, self._connecting = {}, defaultdict(asyncio.Lock)
        group, secret = net.trial.group, Secret([os.urandom(32)])
        members = (*group.members, Member(OBSERVER, ("observer",), secret.public))
        save_group(net.group_path, replace(group, members=members, confirmations=confirmations))
        net.trial.stems[OBSERVER] = "observer"
        save_secret(net.trial.key(OBSERVER), secret)

    async def client(self, name):
        async with self._connecting[name]:
            if name not in self._clients:
                self._clients[name] = await self.net.client(name)
        return self._clients[name]

    async def read(self, kind, id, member=None):
        """Wait for a slot to be filled."""
        bus = (await self.client("coordinator")).bus
        return await eventually(lambda: bus.read(kind, id, member))

    def scene(self, **settings):
        return Scene(self.identity, os.urandom, clock.now(), **settings)

    async def play(self, scene):
        """Store what the scene has written since the last call, each message at its time."""
        while scene.sent:
            sent = scene.sent.pop(0)
            await asyncio.sleep((sent.time - clock.now()) / 1000)
            bus = (await self.client(sent.sender)).bus
            assert await bus.store(sent.kind, scene.id, sent.message, sent.member) is None

    async def auditors_word(self, id, auditor="auditor"):
        stored = await self.read("confirm", id, auditor)
        return verify_confirmation(
            self.identity(auditor).group, id, stored.signed, stored.time
        ).body

    async def complaint(self, name, id):
        """The check that fails when this member looks the decision up, and its culprit."""
        try:
            return await (await self.client(name)).look_up(id)
        except CheckFailed as error:
            return error.code, error.culprit
