"""A group's audit stream on the test's own broker, with the administrator's power to rewrite it."""

import asyncio
import json
import os
from contextlib import asynccontextmanager

import msgspec
from click.testing import CliRunner

from parley import clock
from parley.audit_log.comparison import compare_with_broker
from parley.audit_log.copy import LogCopy
from parley.audit_log.mirror import catch_up
from parley.audit_log.recheck import recheck
from parley.broker.server import admin_keys
from parley.bus import api
from parley.bus.bus import open_bus
from parley.bus.connection import Connection
from parley.bus.endpoint import Endpoint
from parley.bus.names import JETSTREAM_API, Names
from parley.bus.stored import signature_headers
from parley.bus.streams import stream_config
from parley.cli import main
from parley.files.membership import Membership
from parley.protocol.group.identity import Identity
from parley.protocol.log.evidence import parse_evidence
from parley.protocol.messages.shapes import AuditRecord
from parley.protocol.messages.signing import sign
from parley.protocol.times import to_instant


def make_record(coordinator, id=None, status="agreed", time=None):
    """An id, and the audit record that `coordinator` signs for it."""
    id, time = id or os.urandom(16).hex(), to_instant(time or clock.now())
    body = AuditRecord(1, coordinator.group.id, id, status, time, os.urandom(32).hex())
    return id, sign(coordinator.keys, "audit", msgspec.json.encode(body))


class Log:
    def __init__(self, net, admin):
        self.net, self._admin = net, admin
        self.coordinator = net.identity("coordinator")
        self.group = self.coordinator.group
        self._names = Names(self.group.id, JETSTREAM_API)

    @classmethod
    @asynccontextmanager
    async def on(cls, net):
        login = admin_keys(net.trial.folder / "broker" / "admin.key").login_seed
        admin = Connection(Endpoint(net.url), lambda: [login], "_INBOX")
        await admin.open(persist=False)
        try:
            yield cls(net, admin)
        finally:
            await admin.close()

    def records(self, count, **fields):
        return [make_record(self.coordinator, **fields) for _ in range(count)]

    async def publish(self, records):
        """Each is an id with a signed record, or with bare bytes."""
        for id, message in records:
            bare = isinstance(message, bytes)
            sent = (message, None) if bare else (message.body, signature_headers(message))
            await api.call(self._admin, f"{self._names.root}.audit.{id}", *sent)
        return records

    async def rewrite(self, records):
        """Replace the stream by one that holds `records`, and has none of its protections."""
        await self.administer("STREAM.DELETE")
        config = stream_config(self._names, "audit") | {"max_msgs_per_subject": -1}
        config |= dict.fromkeys(["discard_new_per_subject", "deny_delete", "deny_purge"], False)
        await self.administer("STREAM.CREATE", **config)
        return await self.publish(records)

    async def administer(self, operation, **request):
        body = json.dumps(request).encode() if request else b""
        return await api.call(self._admin, self._names.api(operation, "audit"), body)

    def membership(self, name):
        return Membership(self.net.group_path, self.net.trial.key(name))

    def connect(self, name):
        return open_bus(Endpoint(self.net.url), self.membership(name))

    def copy(self, name):
        return LogCopy.open(self.net.trial.data(name), self.net.identity(name))

    def head(self, name):
        with self.copy(name) as copy:
            tree = copy.tree()
            return tree.size, tree.root()

    async def sync(self, name):
        """Gives the codes of the alarms."""
        alarms = []
        async with self.connect(name) as bus:
            with self.copy(name) as copy:
                await catch_up(bus, copy, self.group, alarms.append)
        return [alarm.code for alarm in alarms]

    async def verify(self, name, grace=60):
        """Gives the codes of the faults, once their evidence has convinced a third member."""
        identity = Identity(self.group, self.net.identity(name).secret, clock.now())
        async with self.connect(name) as bus:
            with self.copy(name) as copy:
                found = await compare_with_broker(bus, copy, identity, grace)
                self.checks = found.checks
                if found.faults.kept:
                    self.evidence = json.loads(
                        found.faults.save_evidence(identity, None).read_bytes()
                    )
                    assert set(await self.recheck(self.evidence)) == {"passed"}
        return sorted(found.faults.counts)

    async def recheck(self, document, *, online=True):
        connect = (lambda: self.connect("Cara")) if online else None
        checks = await recheck(self.group, parse_evidence(document), connect)
        return [check.state for check in checks]

    async def cli(self, name, *arguments, stdin=None):
        """In a thread, since the command runs an event loop of its own."""
        words, env = list(map(str, arguments)), self.net.env(name or "Cara")
        if name is None:
            env["PARLEY_KEY"] = None
        elif words[0] == "audit" and words[1] != "recheck" and "--data" not in words:
            words += ["--data", str(self.net.trial.data(name))]
        invoke = CliRunner(catch_exceptions=False).invoke
        return await asyncio.to_thread(invoke, main, words, input=stdin, env=env)
