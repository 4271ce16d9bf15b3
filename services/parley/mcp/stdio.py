"""The streams that `Server.run` reads and writes, in place of the SDK's stdio transport.

- Every request gets one reply unless it is cancelled, also when the input ends first.
- Replies keep the order of their requests, except for tools that wait on the network.
- A bad line gets an error and costs only itself. No more than one line's limit is held of it.
- Any request may come first. The SDK ties a connection to one era of the protocol, and wants
  `initialize` in the older one, so each era has a session of its own, the older already open.
"""

import asyncio
import os
from collections.abc import Collection
from functools import partial
from typing import BinaryIO

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream

from mcp import types
from mcp.server import Server
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from parley.mcp.messages import MAX_LINE_BYTES, Refusal, decode, encode, handshake, no_answer
from parley.protocol.errors import InputError

_SKIP_BYTES = 64 * 1024
_REPLIES = (types.JSONRPCResponse, types.JSONRPCError)


def claim_standard_streams() -> tuple[BinaryIO, BinaryIO]:
    """Take stdin and stdout for the protocol. From here on, a stray print goes to stderr."""
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return source, sink


async def serve(server: Server, source: BinaryIO, sink: BinaryIO, waiting: Collection[str]) -> None:
    """Serve until `source` ends. Calls to the `waiting` tools do not hold up later requests."""
    async with asyncio.TaskGroup() as tasks:
        classic, stateless = _Session(server, tasks), _Session(server, tasks)
        opening = types.JSONRPCRequest(
            jsonrpc="2.0", id=0, method="initialize", params=handshake({})
        )
        await (await classic.ask(opening)).wait()
        classic.sink = stateless.sink = sink

        while line := await anyio.to_thread.run_sync(_read_line, source, abandon_on_cancel=True):
            try:
                message, fault = decode(line)
                if isinstance(message, types.JSONRPCRequest):
                    session = stateless if _is_stateless(message) else classic
                    settled = await session.ask(message, fault)
                    if not any(_calls(message, tool) for tool in waiting):
                        await settled.wait()
                elif isinstance(message, _REPLIES):
                    await classic.tell(message)  # only there does the server ask anything
                elif message:
                    await classic.tell(message)
                    await stateless.tell(message)
            except Refusal as refusal:
                _write(sink, refusal.reply)
        await classic.finish()
        await stateless.finish()


class _Session:
    """One run of the server, and the requests that it has yet to settle."""

    def __init__(self, server: Server, tasks: asyncio.TaskGroup) -> None:
        self.sink: BinaryIO | None = None  # until there is one, replies are dropped
        self._pending: dict[types.RequestId, asyncio.Event] = {}
        self._questions: set[types.RequestId] = set()  # the server's own requests
        self._has_ended = False
        self._inbox, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, outbox = anyio.create_memory_object_stream[SessionMessage]()
        tasks.create_task(server.run(incoming, outgoing, server.create_initialization_options()))
        tasks.create_task(self._deliver(outbox))

    async def ask(
        self, request: types.JSONRPCRequest, fault: InputError | None = None
    ) -> asyncio.Event:
        """Hand over a request. The event is set once it is answered or cancelled."""
        if request.id in self._pending:
            raise Refusal(types.INVALID_REQUEST, "this id is in use", request.id)
        settled = self._pending[request.id] = asyncio.Event()
        metadata = ServerMessageMetadata(
            request_context=fault, on_request_unanswered=partial(self._settle, request.id)
        )
        await self._inbox.send(SessionMessage(request, metadata))
        return settled

    async def tell(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, _REPLIES) and message.id is not None:
            self._questions.discard(message.id)
        await self._inbox.send(SessionMessage(message))

    async def finish(self) -> None:
        self._has_ended = True
        await self._drop_questions()
        for settled in list(self._pending.values()):
            await settled.wait()
        self._inbox.close()

    async def _deliver(self, outbox: MemoryObjectReceiveStream[SessionMessage]) -> None:
        async with outbox:
            async for sent in outbox:
                message = sent.message
                if self.sink:
                    _write(self.sink, message)
                if isinstance(message, _REPLIES) and message.id is not None:
                    await self._settle(message.id)
                elif isinstance(message, types.JSONRPCRequest):
                    self._questions.add(message.id)
                    if self._has_ended:
                        await self._drop_questions()

    async def _drop_questions(self) -> None:
        while self._questions:
            await self.tell(no_answer(self._questions.pop()))

    async def _settle(self, id: types.RequestId) -> None:
        self._pending.pop(id).set()


def _is_stateless(request: types.JSONRPCRequest) -> bool:
    meta = (request.params or {}).get("_meta")
    versioned = isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta
    return versioned and request.method != "initialize"


def _calls(request: types.JSONRPCRequest, tool: str) -> bool:
    return request.method == "tools/call" and (request.params or {}).get("name") == tool


def _read_line(source: BinaryIO) -> bytes:
    """The next line, cut off just past the limit; empty at the end of the input."""
    line = rest = source.readline(MAX_LINE_BYTES + 1)
    while len(line) > MAX_LINE_BYTES and rest and not rest.endswith(b"\n"):
        rest = source.readline(_SKIP_BYTES)
    return line


def _write(sink: BinaryIO, message: types.JSONRPCMessage) -> None:
    sink.write(encode(message))
    sink.flush()
