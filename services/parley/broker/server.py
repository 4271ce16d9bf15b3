"""Runs one nats-server, and keeps it in step with the group file. It holds no member's key."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from parley import clock
from parley.broker.address import Address
from parley.broker.archive.archiver import Archiver, Archiving, open_archiver
from parley.broker.binary import find_binary
from parley.broker.config import Listener, server_config
from parley.broker.disk import obstacle_to_start, shortage
from parley.broker.quotas.keeper import Quotas
from parley.bus.errors import Full, Refused, Unreachable
from parley.bus.streams import dotted, provision
from parley.files.disk import file_version, make_folder, write_bytes
from parley.files.locks import try_lock
from parley.files.membership import load_group, load_secret, save_secret
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.keys import SEED_BYTES, Keys, Secret
from parley.runtime.children import start_child, stop_child
from parley.runtime.logs import Complaint, log
from parley.runtime.tasks import is_set_within, keeping_cancellation, together

_WATCH_INTERVAL = 0.25
_RETRY_INTERVAL = 1.0
_SERVER_LINE = re.compile(r"\[(INF|WRN|ERR|FTL)\] ?(.*)")
# Anchored, since lines about a client can hold that client's words.
_CANNOT_STORE = re.compile(
    r"JetStream out of .*DISABLED"
    r"|(JetStream failed to store|Filestore|Critical write error).*"
    r"(no space left|quota exceeded|file too large|read-only file system|input/output error)"
)


class _CannotStore(Exception):
    pass


def admin_keys(path: Path) -> Keys:
    """The login that creates streams. Made on first use."""
    if not path.exists():
        save_secret(path, Secret([os.urandom(SEED_BYTES)]))
    return load_secret(path).keys[0]


class Broker:
    """Starts the server, creates its streams, and reloads it when the group changes."""

    def __init__(
        self,
        group: Path,
        data: Path,
        listener: Listener,
        max_proposal_bytes: int | None = None,
        more_accounts: Callable[[], dict[str, object]] = dict,
        keep: float | None = None,
        archive: Path | None = None,
    ) -> None:
        """`more_accounts` is asked at each start and `reload`, for logins that are no member's."""
        self._more_accounts = more_accounts
        self._group_path, self._data, self._listener = group, data.absolute(), listener
        self._max_proposal_bytes = max_proposal_bytes
        self._archiving = Archiving(archive or self._data / "archive", keep)
        self._group_version = file_version(group)
        self._group = load_group(group)
        self._binary = find_binary()
        self._config_path = self._data / "nats-server.conf"
        self._serving = asyncio.Event()
        self._reloaded: asyncio.Queue[str | None] = asyncio.Queue()
        self._reload_asked = asyncio.Event()
        self._quotas = Quotas(lambda: self._group, self._data, self.reload)
        self._reload_failure = Complaint("error", "reload_failed")

    def reload(self) -> None:
        """Also reread the TLS files. A changed group file is noticed without this."""
        self._reload_asked.set()

    async def run(self, on_ready: Callable[[str], None] = lambda url: None) -> None:
        """A server that cannot store is stopped, and started again once it can.

        Left running, it would serve no stream ever again, and still call itself healthy.
        """
        with self._own_data_folder() as lock:
            while True:
                await self._wait_for_room()
                try:
                    with keeping_cancellation():
                        return await self._serve(lock, on_ready)
                except _CannotStore as error:
                    log().error("disk_full", cause=str(error))
                await asyncio.sleep(_RETRY_INTERVAL)

    async def _wait_for_room(self) -> None:
        waiting = Complaint("error", "waiting_for_room")
        while cause := obstacle_to_start(self._data):
            if not (self._data / "jetstream").exists():
                raise Full(cause)  # nobody depends on a new broker yet
            waiting.tell(cause)
            await asyncio.sleep(_RETRY_INTERVAL)

    async def _serve(self, lock: int, on_ready: Callable[[str], None]) -> None:
        self._serving.clear()
        self._admin = admin_keys(self._data / "admin.key")
        try:
            self._read_group()  # a member may have been removed while the server was down
        except ParleyError as error:
            self._reload_failure.tell(error)
        self._write_config()
        command = (self._binary.path, "--config", self._config_path)
        process = await start_child(*command, inherit=[lock])
        try:
            await together(
                self._read_log(process),
                self._administer(process, lock, on_ready),
                self._watch_disk(),
            )
        finally:
            await stop_child(process)

    async def _watch_disk(self) -> None:
        while not (cause := shortage(self._data)):
            await asyncio.sleep(_WATCH_INTERVAL)
        raise _CannotStore(cause)

    @contextmanager
    def _own_data_folder(self) -> Iterator[int]:
        """Two servers on one store would corrupt it. Ours shares the lock, as it may outlive us."""
        try:
            make_folder(self._data)
            lock = (self._data / "lock").open("a")
        except OSError as error:
            raise InputError(f"cannot use {self._data}: {error.strerror}") from None
        with lock:
            if not try_lock(lock.fileno()):
                raise InputError(f"another broker is using {self._data}")
            lock.truncate(0)
            yield lock.fileno()

    def _write_config(self) -> None:
        self._roster = self._group.at(clock.now())
        login, more = self._admin.public.login, self._more_accounts()
        text = server_config(
            self._group, login, self._listener, self._data, more, self._quotas.held
        )
        write_bytes(self._config_path, text.encode())

    async def _read_log(self, process: asyncio.subprocess.Process) -> None:
        assert process.stderr is not None
        last, fatal, denied_at = "it gave no reason", "", 0.0
        async for raw in process.stderr:
            line = raw.decode(errors="replace").strip()
            level, last = found.groups() if (found := _SERVER_LINE.search(line)) else ("FTL", line)
            if last.startswith("Listening for client connections"):
                # Keep the port that the server chose, so that it is the same after a restart.
                self._listener = replace(self._listener, port=int(last.rpartition(":")[2]))
            elif last == "Server is ready":
                self._serving.set()
            elif last.startswith(("Reloaded server configuration", "Failed to reload")):
                self._reloaded.put_nowait(None if level == "INF" else last)
            elif _CANNOT_STORE.match(last):
                raise _CannotStore(last)
            elif "Publish Violation" in last:
                if time.monotonic() > denied_at + 1:  # or a member could fill the disk with these
                    denied_at = time.monotonic()
                    log().warning("nats_server", said=last)
            elif level in ("WRN", "ERR"):
                log().warning("nats_server", said=last)
            elif level == "FTL":
                fatal = fatal or last
        if fatal and not self._serving.is_set():
            raise InputError(f"nats-server cannot start: {fatal.removeprefix('nats-server: ')}")
        raise ParleyError(f"nats-server stopped: {fatal or last}")

    async def _administer(
        self, process: asyncio.subprocess.Process, lock: int, on_ready: Callable[[str], None]
    ) -> None:
        await self._serving.wait()
        async with AsyncExitStack() as stack:
            with _naming_own_certificate():
                login = self._admin.login_seed
                opening = open_archiver(
                    self._address.endpoint, login, self._group.id, self._archiving
                )
                archiver = await stack.enter_async_context(opening)
            await self._provision(archiver)
            await self._quotas.start(self._address.endpoint, login, stack)
            self._address.save(self._data)
            os.ftruncate(lock, 1)  # while it is empty, a backup could miss a stream that is remade
            version = dotted(self._binary.version)
            log().info("ready", role="broker", url=self._url, version=version, pid=process.pid)
            on_ready(self._url)
            await together(
                self._follow_group(process, archiver),
                archiver.run(lambda: self._group),
                self._quotas.run(),
            )

    async def _follow_group(self, process: asyncio.subprocess.Process, archiver: Archiver) -> None:
        while True:
            await is_set_within(self._reload_asked, _WATCH_INTERVAL)
            try:
                self._read_group()
                if self._reload_asked.is_set() or self._group.at(clock.now()) is not self._roster:
                    await self._apply(process, archiver)
            except ParleyError as error:
                self._reload_failure.tell(error)
                if self._reload_asked.is_set():
                    await asyncio.sleep(_RETRY_INTERVAL)

    def _read_group(self) -> None:
        if (version := file_version(self._group_path)) != self._group_version:
            self._group_version = version
            group = load_group(self._group_path)
            if group.id != self._group.id:
                raise InputError(f"{self._group_path} is now another group's file")
            self._group = group

    async def _apply(self, process: asyncio.subprocess.Process, archiver: Archiver) -> None:
        self._reload_asked.clear()
        try:
            self._write_config()
            await self._hang_up(process)
            await self._hang_up(process)  # a new account's imports work only after a second
            await self._provision(archiver)
        except ParleyError:
            self._reload_asked.set()  # until it works, a removed member can still log in
            raise
        self._reload_failure.cause = ""
        log().info("reloaded", members=len(self._roster.members))

    async def _hang_up(self, process: asyncio.subprocess.Process) -> None:
        self._reloaded = asyncio.Queue()  # someone else may have signalled the server
        with suppress(ProcessLookupError):
            process.send_signal(signal.SIGHUP)
        if failure := await self._reloaded.get():
            raise ParleyError(failure)

    @property
    def _url(self) -> str:
        host = self._listener.host
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        host = f"[{host}]" if ":" in host else host
        scheme = "tls" if self._listener.tls_cert else "nats"
        return f"{scheme}://{host}:{self._listener.port}"

    @property
    def _address(self) -> Address:
        tls = (self._listener.tls_cert, self._listener.tls_key)
        cert, key = (str(path.absolute()) if path else None for path in tls)
        folder = self._archiving.folder.absolute()
        archive = None if folder == self._data / "archive" else str(folder)
        return Address("parley-broker/1", self._url, cert, key, self._group.id, archive)

    async def _provision(self, archiver: Archiver) -> None:
        login, limit = self._admin.login_seed, self._max_proposal_bytes
        await archiver.recover()
        with _naming_own_certificate():
            await provision(self._address.endpoint, login, self._group, max_proposal_bytes=limit)
        await archiver.prepare(self._group)


@contextmanager
def _naming_own_certificate() -> Iterator[None]:
    try:
        yield
    except (Refused, Unreachable) as error:
        if "certificate" not in str(error):
            raise
        raise InputError(f"cannot log in with the broker's own certificate: {error}") from None
