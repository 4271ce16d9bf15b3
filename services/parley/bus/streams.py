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
from parley.bus.names import ANNOUNCED, CONSUMES, Names, jetstream_api, kinds_of
from parley.bus.permissions import present_members
from parley.protocol.errors import InputError
from parley.protocol.garbling import MAX_SHARE_BYTES
from parley.protocol.group.roster import Group, Role
from parley.protocol.limits import MAX_MESSAGE_BYTES, MAX_PROPOSAL_BYTES, MIB
from parley.protocol.messages.shapes import Kind

# Older ones cannot sync each write, let replicas differ, or let an account purge others' streams.
OLDEST_SERVER = (2, 10, 27)

MAX_BLIND_BALLOT_BYTES = MAX_SHARE_BYTES + MIB // 2

SMALLEST_PAYLOAD = 64 * 1024
# Below any usual limit for a proposal, so that members can tell when all limits are lowered.
LOWERED_AT_MOST = 4 * MIB
_REPLY_FIELDS = 2048
_AT_ONCE = 32  # consumers to create. Requests that wait in a longer queue would be repeated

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
    max_stream_bytes: int | None = None,
) -> None:
    """Make the broker match the group. Safe to repeat; a setting left out stays as it is."""
    names = Names(group.id, jetstream_api(endpoint.domain))
    connection = Connection(endpoint, lambda: [admin_login], "_INBOX")
    await connection.open(persist=False)
    try:
        link = connection.link
        version = link.connected_server_version
        require_version((version.major, version.minor, version.patch), f"the broker at {endpoint}")
        await link.flush()  # the account's own limit follows the login
        if link.max_payload < SMALLEST_PAYLOAD:
            raise InputError(
                f"set a max_payload of at least {SMALLEST_PAYLOAD} on the broker at {endpoint}"
                f" and in its accounts' limits; it is {link.max_payload}"
            )
        if replicas not in (None, 1) and not link.is_clustered:
            raise InputError(f"the broker at {endpoint} is not in a cluster, so it keeps one copy")
        lowered = largest_message(link.max_payload) or MAX_MESSAGE_BYTES
        # A stream that is added to a group in use gets the copies and the cap that the others have.
        ballots = await _config(connection, names, names.stream("ballot"))
        usual = {"num_replicas": 3 if link.is_clustered else 1, "max_bytes": -1}
        usual = {
            name: msgspec.convert(ballots.get(name, value), int) for name, value in usual.items()
        }
        for_all = {"num_replicas": replicas, "max_bytes": max_stream_bytes}
        for kind in kinds_of(group):
            is_blind = kind == "ballot" and group.is_ever_blind
            largest = MAX_BLIND_BALLOT_BYTES if is_blind else _LARGEST[kind]
            settings = for_all | {"max_msg_size": min(largest, lowered)}
            if kind == "proposal" and max_proposal_bytes:
                settings["max_bytes"] = max_proposal_bytes
            await _put_stream(connection, names, stream_config(names, kind) | usual, settings)
            await _put_consumers(connection, names, kind, group)
        await _put_stream(connection, names, ChangeNames(names).config() | usual, for_all)
    finally:
        await connection.close()


def largest_message(max_payload: int) -> int | None:
    """The lowered limit on a stored message, or None if the usual ones hold.

    The leader returns a message in base64, and that reply too must pass between servers.
    """
    if max_payload >= MAX_MESSAGE_BYTES:
        return None
    return min(max_payload * 3 // 4 - _REPLY_FIELDS, LOWERED_AT_MOST)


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


async def _config(connection: Connection, names: Names, stream: str) -> dict[str, object]:
    """Empty if there is no such stream."""
    info = f"{names.api_prefix}.STREAM.INFO.{stream}"
    return (await api.call(connection, info, expect=(api.NO_STREAM,))).config


async def _put_stream(
    connection: Connection, names: Names, new: dict[str, object], settings: dict[str, int | None]
) -> None:
    stream = str(new["name"])
    found = await _config(connection, names, stream)
    # With a cap, a stream would by default drop its oldest messages.
    given = {name: value for name, value in settings.items() if value} | {"discard": "new"}
    if (config := (found or new) | given) == found:
        return
    subject = f"{names.api_prefix}.STREAM.{'UPDATE' if found else 'CREATE'}.{stream}"
    expect = (*api.NO_ROOM, api.CAP_REQUIRED)
    error = (await api.call(connection, subject, msgspec.json.encode(config), expect=expect)).error
    if error and error.err_code == api.CAP_REQUIRED:
        raise InputError("this account requires a cap on each stream; give --max-stream-bytes")
    if error:
        kind = stream.rpartition("-")[2]
        raise Full(f"the broker has no room for the {kind} stream: {error.description}")


def _start(group: Group, role: Role, member: str) -> dict[str, object]:
    """What was stored before a member joined is not for it. Coordinators share their consumers."""
    joined = [entry.since for entry in group.members if entry.name == member]
    if role == "coordinator" or None in joined:
        return {}
    return {"deliver_policy": "by_start_time", "opt_start_time": min(filter(None, joined))}


async def consumer_names(connection: Connection, names: Names, stream: str) -> set[str]:
    found: list[str] = []
    while True:
        query = msgspec.json.encode({"offset": len(found)})
        page = await api.call(connection, f"{names.api_prefix}.CONSUMER.NAMES.{stream}", query)
        found += page.consumers or ()
        if not page.consumers or len(found) >= page.total:
            return set(found)


async def _put_consumers(connection: Connection, names: Names, kind: Kind, group: Group) -> None:
    now = await read_time(connection, names)
    wanted = {
        names.consumer(kind, role, member).name: _start(group, role, member)
        for member, (roles, _) in present_members(group, now).items()
        for role in roles
        if kind in CONSUMES.get(role, ())
    }
    existing = await consumer_names(connection, names, names.stream(kind))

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

    new = list(wanted.keys() - existing)
    for start in range(0, len(new), _AT_ONCE):
        await asyncio.gather(*map(create, new[start : start + _AT_ONCE]))
    for name in existing - wanted.keys():
        if name.startswith(("owner-", "auditor-")):
            await api.call(connection, f"{names.api('CONSUMER.DELETE', kind)}.{name}")
