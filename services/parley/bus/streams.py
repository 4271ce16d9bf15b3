"""Creates a group's streams and consumers. Only the broker's administrator may."""

import asyncio

import msgspec

from parley.bus import api
from parley.bus.broker_clock import read_time
from parley.bus.change_names import ChangeNames
from parley.bus.connection import Connection
from parley.bus.consumer import ACK_WAIT
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Full
from parley.bus.names import ANNOUNCED, CONSUMES, JETSTREAM_API, Names, kinds_of
from parley.bus.permissions import present_members
from parley.protocol.errors import InputError
from parley.protocol.garbling import MAX_SHARE_BYTES
from parley.protocol.group.roster import Group, Role
from parley.protocol.limits import MAX_MESSAGE_BYTES, MAX_PROPOSAL_BYTES, MIB
from parley.protocol.messages.shapes import Kind

# Older ones cannot sync each write, let replicas differ, or let an account purge others' streams.
OLDEST_SERVER = (2, 10, 27)

MAX_BLIND_BALLOT_BYTES = MAX_SHARE_BYTES + MIB // 2

_LARGEST: dict[Kind, int] = {
    "proposal": MAX_PROPOSAL_BYTES + MIB,
    "seed": 64 * 1024,
    "ballot": 2 * MIB,
    "receipt": 5 * MIB,
    "audit": 4096,
    "confirm": 4096,
}


async def provision(
    endpoint: Endpoint,
    admin_login: str,
    group: Group,
    *,
    replicas: int | None = None,
    max_proposal_bytes: int | None = None,
) -> None:
    """Make the broker match the group. Safe to repeat; a setting left out stays as it is."""
    names = Names(group.id, JETSTREAM_API)
    connection = Connection(endpoint, lambda: [admin_login], "_INBOX")
    await connection.open(persist=False)
    try:
        link = connection.link
        version = link.connected_server_version
        require_version((version.major, version.minor, version.patch), f"the broker at {endpoint}")
        await link.flush()  # the account's own limit follows the login
        if link.max_payload < MAX_MESSAGE_BYTES:
            # Else a proposal could be stored whose receipt never can.
            raise InputError(
                f"set max_payload: {MAX_MESSAGE_BYTES} on the broker at {endpoint} and in its"
                f" accounts' limits; it is {link.max_payload}"
            )
        if replicas not in (None, 1) and not link.is_clustered:
            raise InputError(f"the broker at {endpoint} is not in a cluster, so it keeps one copy")
        for kind in kinds_of(group):
            # Only proposals are capped, so that a decision that was accepted can always close.
            max_bytes = max_proposal_bytes if kind == "proposal" else None
            settings = {"num_replicas": replicas, "max_bytes": max_bytes}
            if kind == "ballot" and group.is_ever_blind:
                settings["max_msg_size"] = MAX_BLIND_BALLOT_BYTES
            elif kind == "seed" and replicas is None:
                settings["num_replicas"] = await _replicas(connection, names)
            given = {name: value for name, value in settings.items() if value}
            await _put_stream(connection, stream_config(names, kind), given)
            await _put_consumers(connection, names, kind, group)
        copies = {"num_replicas": await _replicas(connection, names)}
        await _put_stream(connection, ChangeNames(names).config(), copies)
    finally:
        await connection.close()


def require_version(version: tuple[int, ...], server: str) -> None:
    if version < OLDEST_SERVER:
        found, needed = dotted(version), dotted(OLDEST_SERVER)
        raise InputError(f"{server} is nats-server {found}, and Parley needs {needed} or later")


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def stream_config(names: Names, kind: Kind) -> dict[str, object]:
    config: dict[str, object] = {
        "name": names.stream(kind),
        "subjects": [names.slots(kind), *([names.clock()] if kind == "ballot" else [])],
        "storage": "file",
        "retention": "limits",
        # Write-once. No max_age, since expiry would reopen a slot.
        "max_msgs_per_subject": 1,
        "discard": "new",
        "discard_new_per_subject": True,
        "deny_delete": True,
        "deny_purge": True,
        "max_msg_size": _LARGEST[kind],
        "allow_direct": True,
    }
    if kind in ANNOUNCED:
        config["republish"] = {"src": f"{names.root}.{kind}.>", "dest": names.announcements(kind)}
    return config


async def _put_stream(
    connection: Connection, new: dict[str, object], settings: dict[str, int]
) -> None:
    stream = str(new["name"])
    info = f"{JETSTREAM_API}.STREAM.INFO.{stream}"
    found = await api.call(connection, info, expect=(api.NO_STREAM,))
    if found.error or any(found.config.get(name) != value for name, value in settings.items()):
        new = new | {"num_replicas": 3 if connection.link.is_clustered else 1}
        config = msgspec.json.encode({**(found.config or new), **settings})
        subject = f"{JETSTREAM_API}.STREAM.{'CREATE' if found.error else 'UPDATE'}.{stream}"
        if error := (await api.call(connection, subject, config, expect=api.NO_ROOM)).error:
            kind = stream.rpartition("-")[2]
            raise Full(f"the broker has no room for the {kind} stream: {error.description}")


async def _replicas(connection: Connection, names: Names) -> int:
    """A stream that is added to a group in use gets as many copies as the others have."""
    found = await api.call(connection, names.api("STREAM.INFO", "ballot"))
    return msgspec.convert(found.config["num_replicas"], int)


def _start(group: Group, role: Role, member: str) -> dict[str, object]:
    """What was stored before a member joined is not for it. Coordinators share their consumers."""
    joined = [entry.since for entry in group.members if entry.name == member]
    if role == "coordinator" or None in joined:
        return {}
    return {"deliver_policy": "by_start_time", "opt_start_time": min(filter(None, joined))}


async def _put_consumers(connection: Connection, names: Names, kind: Kind, group: Group) -> None:
    now = await read_time(connection, names)
    wanted = {
        names.consumer(kind, role, member).name: _start(group, role, member)
        for member, (roles, _) in present_members(group, now).items()
        for role in roles
        if kind in CONSUMES.get(role, ())
    }
    existing = set((await api.call(connection, names.api("CONSUMER.NAMES", kind))).consumers or ())

    async def create(name: str) -> None:
        config = {
            "durable_name": name,
            "ack_policy": "explicit",
            "ack_wait": int(ACK_WAIT * 1e9),
            "max_ack_pending": -1,  # parked proposals count against it
            **({"filter_subject": names.slots(kind)} if kind == "ballot" else {}),
            **wanted[name],
        }
        request = msgspec.json.encode({"stream_name": names.stream(kind), "config": config})
        await api.call(connection, f"{names.api('CONSUMER.DURABLE.CREATE', kind)}.{name}", request)

    await asyncio.gather(*map(create, wanted.keys() - existing))
    for name in existing - wanted.keys():
        if name.startswith(("owner-", "auditor-")):
            await api.call(connection, f"{names.api('CONSUMER.DELETE', kind)}.{name}")
