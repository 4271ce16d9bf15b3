"""One nats-py connection, with its incoming messages framed here.

nats-py stops reading at a subject or header that is not tidy UTF-8. The broker stores and
redelivers whatever bytes a member sends, so one such message would stall every daemon for good.

Framing here is also cheaper. Sending and receiving 600 bytes takes 22 µs of CPU, against 33 with
nats-py's subscriptions, 30 with its `publish`, and 39 with both (median of 5 runs of 2,000, one at
a time, on loopback, on a loaded machine).

Only this module and `websocket` touch nats-py's private parts: its reader and write buffer, its
ping count, the server's INFO, and its TLS and closing steps. So it is held to one minor release.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from nats.aio.client import Client, Srv
from nats.aio.transport import TcpTransport
from nats.protocol.command import hpub_cmd, pub_cmd, sub_cmd

from parley.bus.endpoint import Server

# What the slowest link that works carries between two pings.
_TRICKLE = 64 * 1024


class Frame(NamedTuple):
    subject: str
    reply: str
    head: bytes  # the raw header block
    data: bytes

    @property
    def status(self) -> bytes:
        """Such as b"404". A stored message can carry one too, so it proves nothing alone."""
        return self.head[9:12] if self.head[8:9] == b" " else b""


Receiver = Callable[[Frame], None]


def parse_headers(block: bytes) -> dict[str, str]:
    """The last of a repeated name wins: the broker adds its own after the sender's."""
    lines = (line.partition(":") for line in block.decode("latin-1").split("\r\n")[1:])
    return {name: value.strip() for name, colon, value in lines if colon}


class Link(Client):
    """Messages go straight between the socket and their receivers, with no queue or task between.

    nats-py still connects, logs in, pings and hears the server's errors. `on_login` is called once
    the login is on its way. What is sent from then on follows it, without waiting for its answer.
    """

    def __init__(self, server: Server, on_login: Callable[[], None]) -> None:
        super().__init__()
        self._server, self._on_login, self._has_sent_login = server, on_login, False
        self._subscriptions: dict[str, int] = {}
        self._receivers: dict[int, Receiver] = {}
        self._unread = bytearray()
        self._write_is_due = False
        self._call_soon = asyncio.get_running_loop().call_soon

    async def _connect_to_server(self, s: Srv) -> None:
        if not self._server.is_websocket:
            return await super()._connect_to_server(s)
        from parley.bus.websocket import WebSocketTransport

        tls = self.options.get("tls")
        self._transport, self._transport_encrypted = WebSocketTransport(), tls is not None
        return await self._transport.open(self._server, tls)

    def _connect_command(self) -> bytes:
        # nats-py has just started TLS without telling asyncio's reader, which would print a stray
        # warning among our logs whenever the connection ends.
        assert isinstance(self._transport, TcpTransport)
        if (
            self._transport_encrypted
            and self._transport._bare_io_writer
            and self._transport._io_writer
        ):
            transport = self._transport._io_writer.transport
            if transport.is_closing():
                raise ConnectionResetError("it hung up")
            transport.get_protocol().connection_made(transport)
        self._take_over_reading()
        self._call_soon(self._login_sent)
        return super()._connect_command()

    def _login_sent(self) -> None:
        self._has_sent_login = True
        if self.can_send:
            self._on_login()

    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        # An account's own limit comes after the login, and nats-py keeps only the server's.
        self._max_payload = info.get("max_payload", self._max_payload)
        await super()._process_info(info, initial_connection)

    def _take_over_reading(self) -> None:
        assert isinstance(self._transport, TcpTransport)
        reader = self._transport._io_reader
        assert reader is not None
        self._pass_on = reader.feed_data
        reader.feed_data = self._split  # type: ignore[method-assign,assignment]

    @property
    def can_send(self) -> bool:
        return self.is_connected or (self._has_sent_login and self.is_connecting)

    @property
    def awaits_greeting(self) -> bool:
        return bool(self._transport) and not self.was_greeted

    @property
    def was_greeted(self) -> bool:
        return bool(self._server_info)

    @property
    def is_clustered(self) -> bool:
        return "cluster" in self._server_info

    @property
    def wants_certificate(self) -> bool:
        return bool(self._server_info.get("tls_verify"))

    @property
    def is_sending(self) -> bool:
        """Whether a large message may still be on its way, with pings and requests behind it."""
        return self._pings_outstanding < 0

    @property
    def is_receiving(self) -> bool:
        """Whether a large message has arrived only in part."""
        return len(self._unread) > _TRICKLE

    def deliver(self, subject: str, receiver: Receiver) -> None:
        """Call `receiver` as each message is read, so that none is ever queued or dropped."""
        if (number := self._subscriptions.get(subject)) is None:
            number = self._subscriptions[subject] = len(self._subscriptions) + 1
            self._queue(sub_cmd(subject, "", number))
        self._receivers[number] = receiver

    def send(self, subject: str, data: bytes, reply: str, headers: dict[str, str] | None) -> None:
        if headers is None:
            command = pub_cmd(subject, reply, data)
        else:
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            command = hpub_cmd(subject, reply, f"NATS/1.0\r\n{lines}\r\n".encode(), data)
        self._queue(command)

    def _queue(self, command: bytes) -> None:
        """What is sent in one turn of the event loop leaves in one write."""
        self._pending.append(command)
        self._pending_data_size += len(command)
        # Allow one more missed ping for each 64 KiB, or a large upload would look like a dead link.
        self._pings_outstanding -= len(command) // _TRICKLE
        if not self._write_is_due:
            self._write_is_due = True
            self._call_soon(self._write)

    def _write(self) -> None:
        self._write_is_due = False
        if self._pending and self._transport is not None and self.can_send:
            commands, self._pending, self._pending_data_size = self._pending, [], 0
            with suppress(RuntimeError):  # the socket has just closed, which the reader will report
                self._transport.write(b"".join(commands))

    async def _close(self, status: int, do_cbs: bool = True) -> None:
        # Leave nothing for nats-py to write: on a closed socket it would stop, with a traceback.
        self._write()
        self._pending, self._pending_data_size = [], 0
        await super()._close(status, do_cbs)

    def _split(self, data: bytes) -> None:
        unread = self._unread
        unread += data
        if self._pings_outstanding > 0:
            self._pings_outstanding = 0  # any byte shows that the broker is there
        while (line_end := unread.find(b"\r\n")) >= 0:
            start = line_end + 2
            verb, *fields = unread[:line_end].decode("latin-1").split(" ")
            if verb != "MSG" and verb != "HMSG":
                self._pass_on(bytes(unread[:start]))
                del unread[:start]
                continue
            end = start + int(fields.pop())
            if len(unread) < end + 2:
                return
            body = start + int(fields.pop()) if verb == "HMSG" else start
            subject, sid, *reply = fields
            head, payload = bytes(unread[start:body]), bytes(unread[body:end])
            del unread[: end + 2]
            if receiver := self._receivers.get(int(sid)):
                receiver(Frame(subject, "".join(reply), head, payload))
