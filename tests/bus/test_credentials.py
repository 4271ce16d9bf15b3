"""A server in operator mode, where logins are credentials files that its operator issued."""

import asyncio
import dataclasses
import hashlib
import json
import os
from base64 import b32encode, urlsafe_b64encode
from contextlib import asynccontextmanager

import nats
import nkeys
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from parley import clock
from parley.audit.auditor import run_auditor
from parley.broker.config import render
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Refused
from parley.bus.permissions import accounts
from parley.cli import main
from parley.coordinator import run_coordinator
from parley.files.membership import load_secret, save_group
from parley.owner import run_owner
from parley.protocol.group.revisions import ROLES
from rigs.chaos.brokers import free_ports
from tests.broker.servers import Server
from tests.broker.tools import command

UNLIMITED = {"subs": -1, "data": -1, "payload": -1}
STORAGE = {"disk_storage": -1, "streams": -1, "consumer": -1}


class Key:
    def __init__(self, prefix):
        self.seed = nkeys.encode_seed(os.urandom(32), prefix).decode()
        self._pair = nkeys.from_seed(bytearray(self.seed.encode()))
        self.public = self._pair.public_key.decode()

    def issue(self, subject, kind, **claims):
        """As long as `nsc` makes one with a signing key, an expiry and a name of 40 characters."""
        now = clock.now() // 1000
        body = {"iat": now, "exp": now + 3600, "iss": self.public, "sub": subject.public}
        body |= {"name": f"{kind:40}", "nats": {**claims, "type": kind, "version": 2}}
        body["jti"] = b32encode(hashlib.sha256(repr(body).encode()).digest()).decode().rstrip("=")
        parts = {"typ": "JWT", "alg": "ed25519-nkey"}, body
        texts = (json.dumps(part, separators=(",", ":")).replace(">", r"\u003e") for part in parts)
        signed = ".".join(encode(text.encode()) for text in texts)
        return f"{signed}.{encode(self._pair.sign(signed.encode()))}"


def encode(data):
    return urlsafe_b64encode(data).decode().rstrip("=")


class Operator:
    def __init__(self, folder):
        self._folder, self._key, self._accounts = folder, Key(nkeys.PREFIX_BYTE_OPERATOR), {}
        self._system = self.account()

    def account(self, key=None, limits=(), **claims):
        key = key or Key(nkeys.PREFIX_BYTE_ACCOUNT)
        allowed = {**UNLIMITED, "imports": -1, "exports": -1, "conn": -1, "wildcards": True}
        allowed.update(limits)
        self._accounts[key.public] = self._key.issue(key, "account", limits=allowed, **claims)
        return key

    def user(self, account, permissions=None, newline="\n"):
        key, claims = Key(nkeys.PREFIX_BYTE_USER), {**UNLIMITED, **(permissions or {})}
        claims["issuer_account"] = account.public
        path = self._folder / f"{key.public}.creds"
        blocks = {"NATS USER JWT": account.issue(key, "user", **claims), "USER NKEY SEED": key.seed}
        text = (f"-----BEGIN {k}-----\n{v}\n------END {k}------\n\n" for k, v in blocks.items())
        path.write_text("".join(text), newline=newline)
        return path

    @asynccontextmanager
    async def serve(self):
        (port,) = free_ports(1)
        settings = {
            "listen": f"127.0.0.1:{port}",
            "max_payload": 8 << 20,
            "jetstream": {"store_dir": "data"},
            "operator": self._key.issue(self._key, "operator"),
            "system_account": self._system.public,
            "resolver": "MEMORY",
            "resolver_preload": self._accounts,
        }
        (self._folder / "server.conf").write_text(render(settings))
        async with Server(self._folder, "server.conf"):
            yield f"nats://127.0.0.1:{port}"


def generated(net):
    """The streams' account and each member's, as `parley broker config` prints them."""
    home, *rest = accounts(net.trial.group, "", clock.now()).values()
    logins = {load_secret(net.trial.key(n)).public.login: n for n in net.trial.stems}
    return home, {logins[account["users"][0]["nkey"]]: account for account in rest}


def one_account(net, operator):
    home = operator.account(limits=STORAGE)
    return home, {name: operator.user(home, newline="\r\n") for name in net.trial.stems}


def one_account_with_permissions(net, operator, *flags):
    printed = CliRunner().invoke(
        main, ["broker", "permissions", "--group", str(net.group_path), *flags]
    )
    home, users = operator.account(limits=STORAGE), json.loads(printed.stdout)
    return home, {name: operator.user(home, permissions) for name, permissions in users.items()}


def an_account_each(net, operator):
    def plain(entry):
        kind = "service" if "service" in entry else "stream"
        return kind, entry[kind]

    streams, members = generated(net)
    exports = []
    for entry in streams["exports"]:
        kind, subject = plain(entry)
        replies = {"response_type": entry["response_type"].title()} if kind == "service" else {}
        exports.append({"type": kind, "subject": subject, **replies})
    home, users = operator.account(limits=STORAGE, exports=exports), {}
    for name, account in members.items():
        imports = []
        for entry in account["imports"]:
            kind, source = plain(entry)
            local = {"local_subject": entry["to"]} if kind == "service" else {}
            imports.append({**source, "type": kind, "account": home.public, **local})
        own = operator.account(imports=imports)
        users[name] = operator.user(own)
    return home, users


@pytest.mark.parametrize("layout", [one_account, one_account_with_permissions, an_account_each])
async def test_a_decision_with_credentials_files(network, tmp_path, logged, layout):
    net, operator = await network(broker=False), Operator(tmp_path)
    home, creds = layout(net, operator)
    async with operator.serve() as url:
        flags = "--group", net.group_path, "--server", url, "--creds", operator.user(home)
        created = await command("broker", "streams", *flags)
        assert created.exit_code == 0, created.output
        for name in ("coordinator", "auditor", *net.owners):
            await net.start(name, server=Endpoint(url, creds=creds[name]))
        net.url = Endpoint(url, creds=creds["proposer"])
        assert (await net.decide()).status == "agreed"
        await net.close()
    assert not logged("permission_denied")


@pytest.mark.parametrize("layout", [one_account_with_permissions, an_account_each])
@pytest.mark.parametrize(("ballots", "roles"), [("open", ROLES), ("blind", ("proposer", "owner"))])
async def test_a_member_with_every_role_fits_a_login(
    network, tmp_path, logged, layout, ballots, roles
):
    net, operator = await network(broker=False, ballots=ballots), Operator(tmp_path)
    group, staff = net.trial.group, [name for name in net.trial.stems if name in roles]
    members = [m for m in group.members if m.name not in (*staff, "Ana")]
    members += [replace(m, roles=roles) for m in group.members if m.name == "Ana"]
    save_group(net.group_path, group := replace(group, members=tuple(members)))
    net.trial = dataclasses.replace(net.trial, group=group)
    home, creds = layout(net, operator)
    _, for_a_leaf = one_account_with_permissions(net, operator, "--domain", "a-long-domain")
    async with operator.serve() as url:
        await (
            await nats.connect(url, user_credentials=for_a_leaf["Ana"], allow_reconnect=False)
        ).close()
        flags = "--group", net.group_path, "--server", url, "--creds", operator.user(home)
        assert (await command("broker", "streams", *flags)).exit_code == 0
        for member in members:
            net.url = Endpoint(url, creds=creds[member.name])
            for role in {"owner", "coordinator", "auditor"}.intersection(member.roles):
                await start_as(net, member.name, role)
        client = await net.client("Ana")
        assert (await client.decide("Venue", net.spec.options)).status == "agreed"
        await net.close()
    assert not logged("permission_denied")


async def start_as(net, name, role):
    ready, data = asyncio.Event(), net.trial.data(name) / role
    given = {"server": net.url, "group": net.group_path, "key": net.trial.key(name), "ready": ready}
    if role == "owner":
        daemon = run_owner(sheet=net.trial.sheet(name), data=data, **given)
    else:
        daemon = run_auditor(data=data, **given) if role == "auditor" else run_coordinator(**given)
    await net._start(f"{name} as {role}", daemon, ready)


async def test_credentials_that_are_of_no_use_stop_a_daemon(network, tmp_path):
    net, operator, rival = await network(broker=False), Operator(tmp_path), Operator(tmp_path)
    elsewhere = {"pub": {"allow": ["other.>"]}, "sub": {"allow": ["_INBOX.>"]}}
    too_long = {"pub": {"allow": [f"subject.{number}" for number in range(200)]}}
    cases = {
        "refused these credentials": rival.user(rival.account()),
        "credentials too long": operator.user(operator.account(), too_long),
        "reach no streams": operator.user(operator.account(limits=STORAGE), elsewhere),
    }
    async with operator.serve() as url:
        for cause, creds in cases.items():
            with pytest.raises(Refused, match=cause):
                await net.start("coordinator", server=Endpoint(url, creds=creds))
