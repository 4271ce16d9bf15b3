"""The NATS protocol inside a WebSocket, for networks that pass only HTTPS.

nats-py's own transport needs aiohttp and writes only when awaited. This one has the same reader
and writer as a TCP connection, so a `Link` treats both alike.
"""

import asyncio
import ssl
from collections.abc import Iterable
from contextlib import suppress

from nats.aio.transport import TcpTransport
from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import ProtocolError

from parley.bus.endpoint import Server

_CHUNK = 64 * 1024
_NO_WEBSOCKET = "it opens no WebSocket"


class WebSocketTransport(TcpTransport):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._socket = WSConnection(ConnectionType.CLIENT)
        self._reading: asyncio.Task[None] | None = None

    async def open(self, server: Server, tls: ssl.SSLContext | None) -> None:
        """The server speaks first, so a refused upgrade is raised by the first read."""
        frames, self._io_writer = await asyncio.open_connection(server.host, server.port, ssl=tls)
        self._io_reader = asyncio.StreamReader()
        self._send(events.Request(server.name, server.path or "/"))
        self._reading = asyncio.create_task(self._read(frames, self._io_reader))

    def write(self, payload: bytes) -> None:
        for start in range(0, len(payload), _CHUNK):
            self._send(events.BytesMessage(payload[start : start + _CHUNK]))

    def writelines(self, payload: Iterable[bytes]) -> None:
        self.write(b"".join(payload))

    def close(self) -> None:
        self._send(events.CloseConnection(1000))
        if self._reading:
            self._reading.cancel()
        super().close()  # type: ignore[no-untyped-call]

    def _send(self, event: events.Event) -> None:
        if self._io_writer and not self._io_writer.is_closing():
            with suppress(ProtocolError):  # the server has closed, which the reader reports
                self._io_writer.write(self._socket.send(event))

    async def _read(self, frames: asyncio.StreamReader, reader: asyncio.StreamReader) -> None:
        try:
            while data := await frames.read(4 * _CHUNK):
                self._socket.receive_data(data)
                for event in self._socket.events():
                    match event:
                        case events.BytesMessage():
                            reader.feed_data(event.data)
                        case events.Ping():
                            self._send(event.response())
                        case events.RejectConnection():
                            raise ConnectionError(f"it answers HTTP {event.status_code}")
                        case events.CloseConnection():
                            return
            if self._socket.state is ConnectionState.CONNECTING:
                raise ConnectionError(_NO_WEBSOCKET)
        except ProtocolError:
            reader.set_exception(ConnectionError(_NO_WEBSOCKET))
        except OSError as error:
            reader.set_exception(error)
        finally:
            reader.feed_eof()
