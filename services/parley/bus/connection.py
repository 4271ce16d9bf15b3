"""A connection that comes back by itself, and requests that are repeated until answered.

Every request that Parley makes is safe to repeat: it reads, or it writes a write-once subject.

nats-py's own reconnecting is not used, because a refused key must end a daemon at once, while an
absent broker must never do so.
"""

import asyncio
import itertools
import os
import random
import re
import ssl
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from nats import errors as nats_errors
from nats.aio.client import RawCredentials

from parley.bus.endpoint import Endpoint, Server
from parley.bus.errors import BusError, Reconnected, Refused, Unreachable
from parley.bus.link import Frame, Link, Receiver
from parley.protocol.errors import InputError, LimitError
from parley.protocol.limits import MIB
from parley.runtime.logs import Complaint, log
from parley.runtime.tasks import cancel_all, is_set_within, keeping_cancellation

PATIENCE = 15.0  # longer than a cluster takes to elect a leader
RETRY_PAUSE = 0.25
# Each of a broker's two reloads refuses or drops whoever is half-way through logging in.
LOGIN_TRIES = 3
RELOAD_PAUSE = 0.05

_CONNECT_TIMEOUT = 2
_PING_INTERVAL = 1
_PINGS_UNANSWERED = 3
_ROTATION_GRACE = 3.0  # a member and the broker do not load a new key at the same instant
_HEADER_ALLOWANCE = 1024
_NO_RESPONDERS = b"NATS/1.0 503"
_CERTIFICATE_ALERT = re.compile(r"ALERT_(\w*CERTIFICATE|UNKNOWN_CA)")
# OpenSSL's codes for what only its strict check refuses, which Python turns on from 3.13.
_STRICT_FAULTS = range(78, 95)
_STRICT = (
    ". Python 3.13 and later check certificates strictly, and a plain `openssl req -x509` CA fails"
    " that: make it with `-addext keyUsage=critical,keyCertSign`, or use deploy/certificates.sh"
)
_SILENT = "does not answer for this group's streams; its disk may be full, or it has no leader"
_LINK_ERRORS = (nats_errors.Error, OSError)
_NO_RELOAD = (TimeoutError, ssl.SSLCertVerificationError, nats_errors.SecureConnWantedError)

Logins = Callable[[], Sequence[str]]  # nkey seeds, the likeliest first
Result = TypeVar("Result")

_pinned: ContextVar[int | None] = ContextVar("pinned", default=None)


class Connection:
    """Logs in to one of the endpoint's servers, and to the next whenever that link is lost."""

    def __init__(self, endpoint: Endpoint, logins: Logins, inbox_prefix: str) -> None:
        self.endpoint = endpoint
        self.inbox = f"{inbox_prefix}.{os.urandom(8).hex()}"
        self.reconnects = 0
        self.troubles: dict[str, float] = {}  # when each last held up work, by the loop's clock
        self._logins = logins
        self._servers = random.sample(endpoint.servers, len(endpoint.servers))
        self._link: Link | None = None
        self._lost = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._receivers: dict[str, Receiver] = {f"{self.inbox}.r.*": self._take_reply}
        self._requests: dict[str, tuple[str, asyncio.Future[Frame | None]]] = {}
        self._numbers = itertools.count()
        self._keeper: asyncio.Task[None] | None = None
        self._first: Callable[[], Coroutine[object, object, Any]] | None = None
        self._early: asyncio.Task[Any] | None = None  # `_first`, begun before the login's answer

    @property
    def is_up(self) -> bool:
        return self._link is not None and self._link.is_connected

    @property
    def is_receiving(self) -> bool:
        return self.is_up and self.link.is_receiving

    @property
    def link(self) -> Link:
        assert self._link is not None
        return self._link

    async def open(self, *, persist: bool) -> None:
        """With `persist`, wait for a broker that is not there yet. A refused key always raises."""
        await (self._connect_eventually(0) if persist else self._connect())
        self._keeper = asyncio.create_task(self._keep_up())

    async def open_for(
        self, first: Callable[[], Coroutine[object, object, Result]], *, persist: bool
    ) -> Result:
        """As `open` and then `first`, whose requests travel with the login to save a round trip.

        If a login fails, `first` is cancelled, and begun again.
        """
        self._first = first
        try:
            await self.open(persist=persist)
        finally:
            self._first = None
        early, self._early = self._early, None
        return await (early or first())

    async def close(self) -> None:
        if self._keeper:
            await cancel_all([self._keeper])
        await _close(self._link)

    async def until_refused(self) -> None:
        """Never returns. Raises once the broker stops accepting this member."""
        assert self._keeper is not None
        await asyncio.shield(self._keeper)

    async def subscribe(self, subject: str, receiver: Receiver) -> None:
        self._receivers[subject] = receiver
        if self._link:
            self._link.deliver(subject, receiver)

    def send(
        self, subject: str, data: bytes, reply: str = "", headers: dict[str, str] | None = None
    ) -> bool:
        """Send at most once. False if there is no connection."""
        if self._link is None or not self._link.can_send:
            return False
        # nats-py leaves headers out of its own check, and the broker hangs up on an overflow.
        if len(data) + _HEADER_ALLOWANCE > self._link.max_payload:
            raise LimitError(
                f"a message of {len(data):,} bytes is past the broker's max_payload"
                f" of {self._link.max_payload:,} for this account"
            )
        self._link.send(subject, data, reply, headers)
        return True

    @contextmanager
    def pinned(self, reconnects: int) -> Iterator[None]:
        """Requests in here fail rather than outlive the link that followed so many `reconnects`.

        For a write that rests on what the broker showed, since it may come back from a backup.
        """
        token = _pinned.set(reconnects)
        try:
            yield
        finally:
            _pinned.reset(token)

    async def request(
        self, subject: str, data: bytes = b"", headers: dict[str, str] | None = None
    ) -> Frame:
        give_up = self._loop.time() + PATIENCE
        reply = f"{self.inbox}.r.{next(self._numbers)}"
        silence = 1.0 + len(data) / MIB
        while True:
            if _pinned.get() not in (None, self.reconnects):
                raise Reconnected(f"the broker at {self.endpoint} was away")
            answer: asyncio.Future[Frame | None] = self._loop.create_future()
            self._requests[reply] = (subject, answer)
            timer = self._loop.call_later(silence, self._stop_waiting, answer)
            try:
                frame = await answer if self.send(subject, data, reply, headers) else None
            finally:
                timer.cancel()
                del self._requests[reply]
            if frame is not None and not _is_unanswered(frame):
                return frame
            if self._keeper and self._keeper.done():
                await self.until_refused()
            if self._loop.time() > give_up:
                state = _SILENT if self.is_up else "is away"
                raise Unreachable(f"the broker at {self.endpoint} {state}")
            if frame is not None or not answer.done() or not self.is_up:
                await asyncio.sleep(RETRY_PAUSE)

    def _stop_waiting(self, answer: asyncio.Future[Frame | None]) -> None:
        if not answer.done() and self.is_up and (self.link.is_sending or self.link.is_receiving):
            self._loop.call_later(1, self._stop_waiting, answer)  # a repeat would only add to it
        else:
            _resolve(answer, None)

    def _take_reply(self, frame: Frame) -> None:
        if request := self._requests.get(frame.subject):
            _resolve(request[1], frame)

    async def _keep_up(self) -> None:
        while True:
            while self.is_up:
                # nats-py can fail half-way through closing, and then never calls back.
                await is_set_within(self._lost, _PING_INTERVAL)
                self._lost.clear()
            cause = str(self.link.last_error or "the connection was closed")
            log().warning("disconnected", server=self._servers[0].name, cause=cause)
            for _, answer in self._requests.values():
                _resolve(answer, None)
            self._servers.append(self._servers.pop(0))
            await self._connect_eventually(_ROTATION_GRACE)
            self.reconnects += 1
            log().info("reconnected", server=self._servers[0].name)

    async def _connect_eventually(self, grace: float) -> None:
        give_up, waiting = None, Complaint("warning", "waiting_for_broker")
        while True:
            try:
                return await self._connect()
            except Refused:
                give_up = give_up or self._loop.time() + grace
                if self._loop.time() >= give_up:
                    raise
            except Unreachable as error:
                give_up = None
                waiting.tell(error)
            await asyncio.sleep(RETRY_PAUSE * random.uniform(0.5, 1.5))

    async def _connect(self) -> None:
        failures: list[BusError] = []
        for _ in range(len(self._servers)):
            for login in [None] if self.endpoint.creds else self._logins():
                try:
                    with keeping_cancellation():
                        self._link = await self._log_in(self._servers[0], login)
                    return
                except BusError as failure:
                    failures.append(failure)
                    if isinstance(failure, Unreachable):
                        break
            self._servers.append(self._servers.pop(0))
        raise min(failures, key=lambda failure: isinstance(failure, Unreachable))

    async def _log_in(self, server: Server, login: str | None, tries: int = LOGIN_TRIES) -> Link:
        def subscribe_all() -> None:
            for subject, receiver in self._receivers.items():
                link.deliver(subject, receiver)

        def on_login() -> None:
            # Only on the first try: writing to a broker that hangs up can lose the reason it gave.
            if self._first and tries == LOGIN_TRIES:
                subscribe_all()
                self._link, self._early = link, asyncio.create_task(self._first())

        link, causes = Link(server, on_login), list[BaseException]()

        async def on_error(error: Exception) -> None:
            causes[:] = [error]
            self._fail_denied(str(error))

        async def on_closed() -> None:
            self._lost.set()

        creds, tls = self.endpoint.credentials(), self.endpoint.tls_for(server)
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT * (2 if tls else 1)):
                await link.connect(
                    server.address,
                    nkeys_seed_str=login,
                    user_credentials=RawCredentials(creds) if creds else None,
                    tls=tls,
                    tls_handshake_first=server.tls_first,
                    error_cb=on_error,
                    closed_cb=on_closed,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    ping_interval=_PING_INTERVAL,
                    max_outstanding_pings=_PINGS_UNANSWERED,
                    pending_size=0,  # with a limit, a send can block and swallow a cancellation
                )
                subscribe_all()
        except BaseException as error:
            if early := self._early:
                self._link = self._early = None
                await cancel_all([early])
            await _close(link)
            if not isinstance(error, Exception):
                raise
            cause = causes[0] if causes and isinstance(error, nats_errors.NoServersError) else error
            if creds and not isinstance(cause, _LINK_ERRORS):
                raise InputError(f"{self.endpoint.creds}: not a NATS credentials file") from None
            if tries > 1 and link.was_greeted and not isinstance(cause, _NO_RELOAD):
                await asyncio.sleep(RELOAD_PAUSE)
                return await self._log_in(server, login, tries - 1)
            raise _explain(server, cause, link, bool(creds)) from None
        return link

    def _fail_denied(self, complaint: str) -> None:
        """A denied request gets no reply, only this complaint."""
        if "permissions violation" in complaint.lower():
            for subject, answer in self._requests.values():
                if f'"{subject.lower()}"' in complaint.lower() and not answer.done():
                    answer.set_exception(Refused(f"the broker does not let this key use {subject}"))
                    return
            # `locate_streams` asks under two names, and does not wait for the wrong one's denial.
            if ".stream.info." not in complaint.lower():
                log().error("permission_denied", cause=complaint)


def _is_unanswered(frame: Frame) -> bool:
    return frame.head.startswith(_NO_RESPONDERS) and b"Nats-Sequence:" not in frame.head


def _resolve(answer: asyncio.Future[Frame | None], frame: Frame | None) -> None:
    if not answer.done():
        answer.set_result(frame)


def _explain(server: Server, cause: BaseException, link: Link, has_creds: bool) -> BusError:
    broker = f"the broker at {server.name}"
    if "authorization violation" in str(cause).lower():
        if has_creds:
            return Refused(f"{broker} refused these credentials; have they expired?")
        return Refused(f"{broker} refused this key; is it in the broker's group file or accounts?")
    if "control line" in str(cause).lower():
        return Refused(
            f"{broker} finds these credentials too long; issue them with what"
            " `parley broker permissions` prints, or raise its max_control_line"
        )
    if isinstance(cause, nats_errors.SecureConnWantedError):
        return Refused(f"{broker} offers no TLS, which this connection requires")
    if isinstance(cause, ssl.SSLCertVerificationError):
        why = cause.verify_message + (_STRICT if cause.verify_code in _STRICT_FAULTS else "")
        return Refused(f"{broker} has a certificate that is not trusted: {why}")
    if server.tls_first and "WRONG_VERSION_NUMBER" in str(cause):
        return Refused(f"{broker} does not start with a TLS handshake; leave out ?tls_first")
    if isinstance(cause, ssl.SSLError) and _CERTIFICATE_ALERT.search(str(cause)):
        return Refused(f"{broker} requires a client certificate from a CA that it trusts")
    if link.wants_certificate and not isinstance(cause, TimeoutError):
        # The alert that says why is often lost, and then a restart looks just the same.
        return Unreachable(f"{broker} hung up; it requires a client certificate that it trusts")
    if link.awaits_greeting and server.needs_tls and not (server.tls_first or server.is_websocket):
        why = "it sends no greeting; if it is TLS-first, add ?tls_first to its address"
        return Unreachable(f"cannot reach {broker}: {why}")
    reason = (
        os.strerror(cause.errno) if isinstance(cause, ConnectionError) and cause.errno else cause
    )
    return Unreachable(f"cannot reach {broker}: {str(reason) or 'no answer'}")


async def _close(link: Link | None) -> None:
    if link is not None:
        with keeping_cancellation(), suppress(*_LINK_ERRORS):
            await asyncio.wait_for(link.close(), 1)
