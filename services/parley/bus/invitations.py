"""How a newcomer reaches the host before it is a member.

Each invitation has an account of its own, which imports one subject. That comes from the
reception's account, which has no streams, so no reply subject can lead to the group's messages.
"""

import asyncio
import hashlib
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from parley.bus.connection import LOGIN_TRIES, RELOAD_PAUSE, RETRY_PAUSE, Connection
from parley.bus.endpoint import Endpoint, Server
from parley.bus.errors import BusError, Refused, Unreachable
from parley.bus.link import Frame
from parley.runtime.tasks import together

_INBOX = "_INBOX"
_LIMITS = {"max_connections": 4, "max_subscriptions": 16, "max_payload": 8192}
_TIMEOUT = 10


def join_subject(group_id: str, login: str) -> str:
    return f"parley.{group_id}.join.{login}"


def invitation_accounts(group_id: str, reception: str, logins: Sequence[str]) -> dict[str, object]:
    """Entries for the `accounts` block. `reception` is the login that answers newcomers."""
    home = f"parley-{group_id}-reception"
    accounts: dict[str, object] = {}
    exports = []
    for login in logins:
        account, subject = f"parley-{group_id}-invitation-{login}", join_subject(group_id, login)
        permissions = {"publish": {"allow": [subject]}, "subscribe": {"allow": [f"{_INBOX}.>"]}}
        accounts[account] = {
            "users": [{"nkey": login, "permissions": permissions}],
            "imports": [{"service": {"account": home, "subject": subject}}],
            "limits": _LIMITS,
        }
        exports.append({"service": subject, "accounts": [account]})
    return {home: {"users": [{"nkey": reception}], "exports": exports}, **accounts}


async def answer_newcomers(
    endpoint: Endpoint,
    group_id: str,
    login_seed: str,
    answer: Callable[[str, bytes], Awaitable[bytes]],
) -> None:
    """Give `answer` each request and its invitation's login, one at a time, until cancelled."""
    requests: dict[str, Frame] = {}  # the latest of each invitation, so that none can flood
    has_requests = asyncio.Event()

    def take(frame: Frame) -> None:
        if frame.reply:
            requests[frame.subject] = frame
            has_requests.set()

    async def serve() -> None:
        while await has_requests.wait():
            frame = requests.pop(next(iter(requests)))
            if not requests:
                has_requests.clear()
            connection.send(frame.reply, await answer(frame.subject.rpartition(".")[2], frame.data))

    connection = Connection(endpoint, lambda: [login_seed], _INBOX)
    await connection.subscribe(join_subject(group_id, "*"), take)
    await connection.open(persist=True)
    try:
        await together(connection.until_refused(), serve())
    finally:
        await connection.close()


async def fetch_certificate(address: str, sha256: bytes) -> str:
    """The server's certificate as PEM, if it has this hash. Nothing is sent but the handshake."""
    server = Server(f"tls://{address}")
    for tries_left in reversed(range(LOGIN_TRIES)):
        try:
            async with asyncio.timeout(_TIMEOUT):
                certificate = await _certificate_of(server)
            break
        except (OSError, ValueError) as error:
            if tries_left and not isinstance(error, TimeoutError):
                await asyncio.sleep(RELOAD_PAUSE)
            elif isinstance(error, ssl.SSLError | ValueError):
                raise Refused(f"the server at {server.name} does not speak NATS over TLS") from None
            else:
                cause = "no answer" if isinstance(error, TimeoutError) else error
                raise Unreachable(f"cannot reach the host at {server.name}: {cause}") from None
    if hashlib.sha256(certificate).digest() != sha256:
        raise Refused(
            f"the server at {server.name} has another certificate than the code names, so it is"
            " not the host that invited you; nothing was sent to it"
        )
    return ssl.DER_cert_to_PEM_cert(certificate)


async def _certificate_of(server: Server) -> bytes:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the hash is the check
    reader, writer = await asyncio.open_connection(server.host, server.port)
    try:
        await reader.readline()  # a NATS server speaks first, before TLS
        await writer.start_tls(context)
        if (tls := writer.get_extra_info("ssl_object")) is None:
            raise ConnectionResetError("it hung up")
        certificate: bytes = tls.getpeercert(binary_form=True)
        writer.close()
        with suppress(OSError):  # hang up in order, or the server logs an error
            await writer.wait_closed()
        return certificate
    finally:
        writer.transport.abort()


@asynccontextmanager
async def as_newcomer(
    endpoint: Endpoint, login_seed: str, grace: float
) -> AsyncIterator[Connection]:
    """A failure is tried again for `grace` seconds, since the broker may be loading the login."""
    connection, loop = (
        Connection(endpoint, lambda: [login_seed], _INBOX),
        asyncio.get_running_loop(),
    )
    give_up = loop.time() + grace
    while True:
        try:
            await connection.open(persist=False)
            break  # if the link is lost from here on, the connection makes another itself
        except BusError:
            if loop.time() >= give_up:
                raise
            await asyncio.sleep(RETRY_PAUSE)
    try:
        yield connection
    finally:
        await connection.close()
