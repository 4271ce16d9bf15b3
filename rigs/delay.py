"""A loopback relay that holds bytes back, as the distance between two organisations does.

It also counts round trips, in a way that no clock or load affects. Each side's bytes are one step
later than the last that it was given, so requests that overlap count once.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

HOST = "127.0.0.1"


class Relay:
    def __init__(self, port: int, round_trip: float) -> None:
        self.url = ""
        self.round_trips = 0.0  # in the longest chain of any connection
        self.spans: list[float] = []  # the seconds until a member hung up, for each that has
        self._port, self._one_way = port, round_trip / 2
        self._connections: set[asyncio.Task[object]] = set()

    async def _relay(
        self, from_member: asyncio.StreamReader, to_member: asyncio.StreamWriter
    ) -> None:
        self._connections.add(asyncio.current_task())
        # asyncio logs a handler that ends by being cancelled.
        with suppress(OSError, asyncio.CancelledError):
            from_broker, to_broker = await asyncio.open_connection(HOST, self._port)
            steps = {"member": 0, "broker": 0}
            await asyncio.gather(
                self._pump(from_member, to_broker, steps, "member", "broker"),
                self._pump(from_broker, to_member, steps, "broker", "member"),
            )
        to_member.close()

    async def _pump(
        self,
        source: asyncio.StreamReader,
        sink: asyncio.StreamWriter,
        steps: dict[str, int],
        sender: str,
        receiver: str,
    ) -> None:
        loop, held = asyncio.get_running_loop(), asyncio.Queue[tuple[float, int, bytes]]()

        async def hold() -> None:
            opened = loop.time()
            with suppress(OSError):
                while data := await source.read(1 << 20):
                    held.put_nowait((loop.time() + self._one_way, steps[sender] + 1, data))
            if sender == "member":
                self.spans.append(loop.time() - opened)
            held.put_nowait((loop.time() + self._one_way, 0, b""))

        holding = asyncio.create_task(hold())
        try:
            while not sink.is_closing():
                due, step, data = await held.get()
                if (left := due - loop.time()) > 0:
                    await asyncio.sleep(left)
                if not data or sink.is_closing():
                    return
                if data not in (b"PING\r\n", b"PONG\r\n"):
                    steps[receiver] = max(steps[receiver], step)
                    self.round_trips = max(self.round_trips, steps["member"] / 2)
                sink.write(data)
        finally:
            holding.cancel()
            sink.close()


@asynccontextmanager
async def open_relay(port: int, round_trip: float) -> AsyncIterator[Relay]:
    """To the broker on `port`. TCP's own handshake is not delayed."""
    relay = Relay(port, round_trip)
    server = await asyncio.start_server(relay._relay, HOST, 0)
    relay.url = f"nats://{HOST}:{server.sockets[0].getsockname()[1]}"
    try:
        yield relay
    finally:
        server.close()
        for connection in relay._connections:
            connection.cancel()
        await asyncio.gather(*relay._connections)
