"""A webhook's receiving end, on loopback."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress

SECRET = "whsec_" + "c2VjcmV0" * 4


class Endpoint:
    """`answer` gives each event's status, which headers may follow."""

    def __init__(self):
        self.url, self.requests, self.taken = "", [], []

    async def answer(self, event):
        return "204 No Content"

    async def serve(self, reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {k.lower(): v for k, v in (line.split(": ", 1) for line in lines)}
                body = await reader.readexactly(int(headers["content-length"]))
                self.requests.append((first, headers, body))
                status = await self.answer(event := json.loads(body))
                if status.startswith("2"):
                    self.taken.append(event["id"])
                writer.write(f"HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n".encode())
        writer.close()

    def always(self, status):
        async def answer(event):
            return status

        self.answer = answer


@asynccontextmanager
async def open_endpoint(port=0):
    endpoint = Endpoint()
    server = await asyncio.start_server(endpoint.serve, "127.0.0.1", port)
    endpoint.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/hook?token=hush"
    try:
        yield endpoint
    finally:
        server.close()
