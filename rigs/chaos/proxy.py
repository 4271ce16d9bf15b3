"""A loopback relay between one member and the brokers, which can fail as a network does."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

HOST = "127.0.0.1"


class Proxy:
    def __init__(self) -> None:
        self.url = ""
        self.drops_requests = self.drops_replies = False
        self.bytes_a_second = math.inf
        self.connections = 0
        self._transports: set[asyncio.WriteTransport] = set()
        self._trap: tuple[bytes, bool, asyncio.Future[bytes]] | None = None

    def cut(self) -> None:
        """Reset every connection, losing what is in flight. New connections work."""
        self.drops_requests = self.drops_replies = False
        for transport in list(self._transports):
            transport.abort()

    def trap(self, subject: str, *, deliver: bool) -> asyncio.Future[bytes]:
        """Go dead until `cut`, just before or just after the member publishes under `subject`.

        The result is what it sent, from that subject on.
        """
        sprung: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._trap = (f"PUB {subject}".encode(), deliver, sprung)
        return sprung

    def _request(self, data: bytes) -> bytes:
        if self.drops_requests:
            return b""
        if self._trap and (start := data.find(self._trap[0])) >= 0:
            (_, deliver, sprung), self._trap = self._trap, None
            self.drops_requests = self.drops_replies = True
            sprung.set_result(data[start:])
            return data if deliver else data[:start]
        return data

    def _reply(self, data: bytes) -> bytes:
        return b"" if self.drops_replies else data

    async def _relay(
        self, port: int, from_member: asyncio.StreamReader, to_member: asyncio.StreamWriter
    ) -> None:
        self.connections += 1
        try:
            from_broker, to_broker = await asyncio.open_connection(HOST, port)
        except OSError:
            to_member.transport.abort()
            return

        async def pump(source, sink, screen) -> None:
            self._transports.add(sink.transport)
            with suppress(OSError):
                while (data := await source.read(1 << 16)) and not sink.is_closing():
                    sink.write(screen(data))
                    await sink.drain()
                    await asyncio.sleep(len(data) / self.bytes_a_second)
            self._transports.discard(sink.transport)
            sink.close()

        with suppress(asyncio.CancelledError):  # asyncio logs a handler that ends this way
            await asyncio.gather(
                pump(from_member, to_broker, self._request),
                pump(from_broker, to_member, self._reply),
            )


@asynccontextmanager
async def open_proxy(broker_ports: Sequence[int]) -> AsyncIterator[Proxy]:
    proxy, urls = Proxy(), []
    async with AsyncExitStack() as stack:
        stack.callback(proxy.cut)
        for port in broker_ports:
            server = await asyncio.start_server(partial(proxy._relay, port), HOST, 0)
            stack.callback(server.close)
            urls.append(f"nats://{HOST}:{server.sockets[0].getsockname()[1]}")
        proxy.url = ",".join(urls)
        yield proxy
