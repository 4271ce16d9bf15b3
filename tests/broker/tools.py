"""Plain NATS logins, for what Parley's own client never sends, and an operator's chores."""

import asyncio
import json
from contextlib import asynccontextmanager, closing
from http.client import HTTPConnection

import nats
from click.testing import CliRunner

from parley.broker.server import admin_keys
from parley.bus.names import JETSTREAM_API, KINDS, Names
from parley.cli import main
from parley.files.membership import load_secret

ID = "ab" * 16


class Login:
    def __init__(self):
        self.complaints = []

    async def complain(self, error):
        self.complaints.append(str(error).lower())

    async def ask(self, subject, body=b"", headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return await self.nats.request(subject, data, timeout=5, headers=headers)

    async def call(self, subject, body=b"", headers=None):
        return json.loads((await self.ask(subject, body, headers)).data)

    async def may_publish(self, subject):
        self.complaints.clear()
        await self.nats.publish(subject, b"{}")
        return await self._is_allowed()

    async def may_subscribe(self, subject):
        self.complaints.clear()
        await self.nats.subscribe(subject)
        return await self._is_allowed()

    async def _is_allowed(self):
        await self.settle()
        return not any("permissions violation" in text for text in self.complaints)

    async def settle(self):
        """Until the server has handled all that was sent. One flush can overtake the buffer."""
        await self.nats.flush()
        await self.nats.flush()


class Admin(Login):
    names: Names

    async def info(self, kind):
        return await self.call(self.names.api("STREAM.INFO", kind), {"subjects_filter": ">"})

    async def consumers(self, kind):
        found = (await self.call(self.names.api("CONSUMER.LIST", kind)))["consumers"]
        return {it["name"]: it for it in found or () if "durable_name" in it["config"]}

    async def snapshot(self):
        """Every stream's settings, filled slots and consumers."""
        found = {}
        for kind in KINDS:
            info, consumers = await self.info(kind), await self.consumers(kind)
            settings = {name: consumer["config"] for name, consumer in consumers.items()}
            found[kind] = info["created"], info["config"], info["state"].get("subjects"), settings
        return found


@asynccontextmanager
async def _logged_in(login, url, seed, **options):
    login.nats = await nats.connect(
        url, nkeys_seed_str=seed, error_cb=login.complain, allow_reconnect=False, **options
    )
    try:
        yield login
    finally:
        await login.nats.close()


def member(net, name, **options):
    inbox = Names(net.trial.group.id).inbox(name)
    seed = load_secret(net.trial.key(name)).keys[0].login_seed
    return _logged_in(Login(), net.url, seed, inbox_prefix=inbox, **options)


def admin(net, key=None, **options):
    login = Admin()
    login.names = Names(net.trial.group.id, JETSTREAM_API)
    seed = admin_keys(key or net.trial.folder / "broker/admin.key").login_seed
    return _logged_in(login, net.url, seed, **options)


async def command(*arguments):
    """Run `parley` in a thread, so that a broker in this event loop goes on working."""
    return await asyncio.to_thread(CliRunner().invoke, main, list(map(str, arguments)))


def _edit(*arguments):
    """Not in a thread: the runner takes over stderr, and would swallow the broker's log."""
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output


def change_group(net, *arguments):
    _edit("group", *arguments, "--group", net.group_path)


def add_owner(net, name):
    """With Ana's sheet, under its own name."""
    net.trial.stems[name] = name
    key, sheet = net.trial.key(name), json.loads(net.trial.sheet("Ana").read_text())
    net.trial.sheet(name).write_text(json.dumps({**sheet, "owner": name}))
    _edit("keygen", name, "--key", key)
    change_group(net, "add", key.with_suffix(".card"), "--role", "owner")
    net.owners.append(name)


async def http_get(port, path):
    def get():
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    return await asyncio.to_thread(get)
