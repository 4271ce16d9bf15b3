"""Applies the group file to servers that someone else runs, and checks that each has taken it.

A reload is a signal, which gets no reply. So the accounts file also holds a new login that can do
nothing, and a server has loaded the file once that login works there.
"""

import asyncio
import copy
import os
import time
from collections.abc import Sequence
from pathlib import Path

from parley.broker.config import accounts_config, render
from parley.bus.connection import PATIENCE, RETRY_PAUSE, Connection
from parley.bus.endpoint import Endpoint, Server
from parley.bus.errors import BusError, Refused
from parley.bus.streams import provision
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.keys import SEED_BYTES, Keys, Secret
from parley.protocol.group.roster import Group
from parley.runtime.programs import Program

_RELOAD_TIMEOUT = 120
_NOTHING = {"publish": {"deny": [">"]}, "subscribe": {"allow": ["_INBOX.>"]}}


async def apply_group(
    endpoint: Endpoint, admin: Keys, group: Group, files: Sequence[Path], reloads: Sequence[str]
) -> None:
    """A server or command that fails holds up no other, and is named at the end."""
    if endpoint.creds:
        raise InputError("servers in operator mode read no accounts file; use `broker streams`")
    programs = {command: Program(command) for command in reloads}
    servers, failures = endpoint.servers, dict[str, str]()
    for _ in range(2):  # a new account's imports work only after a second reload
        marker = Secret([os.urandom(SEED_BYTES)]).keys[0]
        login = {"users": [{"nkey": marker.public.login, "permissions": _NOTHING}]}
        text = accounts_config(group, admin.public.login)
        _write(files, text + render({f"parley-{group.id}-loaded": login}))
        for command, program in programs.items():
            if failure := await program.run(b"", _RELOAD_TIMEOUT):
                failures[command] = f"{command!r} failed: {failure}"
        causes = await asyncio.gather(*(_why_behind(endpoint, each, marker) for each in servers))
        failures |= {each.name: why for each, why in zip(servers, causes, strict=True) if why}
        servers = [each for each in servers if each.name not in failures]
    if servers:
        await provision(_only(endpoint, servers), admin.login_seed, group)
    if failures:
        raise ParleyError(
            f"{'; '.join(failures.values())}. A server that has not reloaded still lets the old"
            " members in, so run this again"
        )


def _write(files: Sequence[Path], text: str) -> None:
    for path in files:
        try:
            path.write_text(text)  # in place, since a container that mounts it keeps the old inode
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


async def _why_behind(endpoint: Endpoint, server: Server, marker: Keys) -> str | None:
    connection = Connection(_only(endpoint, [server]), lambda: [marker.login_seed], "_INBOX")
    give_up = time.monotonic() + PATIENCE
    while True:
        try:
            await connection.open(persist=False)
            await connection.close()
            return None
        except BusError as error:
            if time.monotonic() > give_up:
                is_old = isinstance(error, Refused) and "refused this key" in str(error)
                return f"{server.name} has not loaded the accounts" if is_old else str(error)
        await asyncio.sleep(RETRY_PAUSE)


def _only(endpoint: Endpoint, servers: list[Server]) -> Endpoint:
    part = copy.copy(endpoint)
    part.servers = servers
    return part
