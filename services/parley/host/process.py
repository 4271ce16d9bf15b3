"""Runs a group's broker, coordinator and auditor, and starts again whichever of them dies."""

import asyncio
import socket
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from parley.broker.config import Listener
from parley.broker.server import Broker
from parley.bus.endpoint import Endpoint, Server
from parley.client.offering import Offering
from parley.files.disk import StrPath
from parley.files.host import HostFolder, Place
from parley.host.founding import found
from parley.host.reception import Reception
from parley.protocol.choice.rules import Rule
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.modes import ModeName
from parley.runtime.children import start_child, stop_child
from parley.runtime.logs import log, loggable
from parley.runtime.tasks import cancel_all, keeping_cancellation, together

_EVERY_ADDRESS = ("0.0.0.0", "::")
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0


async def run_host(
    name: str,
    *,
    data: StrPath,
    host: str | None = None,
    port: int | None = None,
    address: str | None = None,
    ballots: ModeName | None = None,
    rule: Rule | None = None,
    keep: float | None = None,
    archive: Path | None = None,
    ready: asyncio.Event | None = None,
) -> None:
    """Run until the task is cancelled. A setting that is left out stays as it was last time."""
    folder = HostFolder(data)
    place = _place(folder, host, port, address)
    group = found(folder, name, ballots, rule)
    offering = Offering(folder)
    reception = Reception(folder, offering, group.id)
    listener = Listener(place.host, place.port, folder.pin, folder.tls_key)
    broker = Broker(
        offering.write_logins(),
        folder.broker,
        listener,
        more_accounts=reception.accounts,
        keep=keep,
        archive=archive,
    )
    serving = asyncio.Event()

    def on_serving(url: str) -> None:
        if not serving.is_set():
            folder.save_place(replace(place, port=Server(url).port))
            folder.save(url)
            serving.set()

    async def run_the_rest() -> None:
        await serving.wait()
        endpoint = Endpoint.of_folder(folder)
        jobs: dict[str, Callable[[], Awaitable[None]]] = {
            "coordinator": partial(_run_daemon, "coordinator", folder, folder.coordinator_key),
            "auditor": partial(_run_daemon, "auditor", folder, folder.key),
            "changes": partial(offering.run, endpoint),
            "invitations": partial(reception.follow_invitations, broker.reload),
            "reception": partial(reception.serve, endpoint),
        }
        log().info("ready", role="host", group=group.id, address=str(folder.place()))
        if ready:
            ready.set()
        await together(*(_keep_running(part, job, serving) for part, job in jobs.items()))

    tasks = [
        asyncio.create_task(run_the_rest()),
        asyncio.create_task(_keep_running("broker", partial(broker.run, on_serving), serving)),
    ]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:  # the broker last, so that the daemons can drain
            await cancel_all([task])


def _place(folder: HostFolder, host: str | None, port: int | None, address: str | None) -> Place:
    place = folder.place()
    if host not in (None, place.host):
        known_as = socket.gethostname() if host in _EVERY_ADDRESS else host
        place = replace(place, host=host, address=known_as)
    if port or (port == 0 and not folder.exists()):  # a port that was picked once is kept
        place = replace(place, port=port)
    place = replace(place, address=address or place.address)
    if place.address in _EVERY_ADDRESS or not _is_host(place):
        raise InputError(
            f"members cannot reach {place.address!r}: give a name or an IP address, with no port"
        )
    return place


def _is_host(place: Place) -> bool:
    try:
        return Server(str(place)).host == place.address.lower()
    except InputError:
        return False


async def _keep_running(
    part: str, job: Callable[[], Awaitable[None]], serving: asyncio.Event
) -> None:
    """Pauses grow while a job keeps failing. A broker that never served is not tried again."""
    pause, now = _FIRST_PAUSE, asyncio.get_running_loop().time
    while True:
        started, cause = now(), "it ended"
        try:
            with keeping_cancellation():
                await job()
        except Exception as error:
            if not serving.is_set():
                raise
            cause = loggable(error)
        if now() - started > _LONGEST_PAUSE:
            pause = _FIRST_PAUSE
        log().error("restarting", part=part, cause=cause, after=pause)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


async def _run_daemon(role: str, folder: HostFolder, key: StrPath) -> None:
    parley = (sys.executable, "-P", "-m", "parley.cli")
    child = await start_child(*parley, role, "--data", folder.path, "--key", key, stderr=None)
    log().info("started", role=role, pid=child.pid)
    try:
        raise ParleyError(f"it exited with {await child.wait()}")
    finally:
        await stop_child(child)
