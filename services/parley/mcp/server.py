"""Tools, and the MCP server that lists and calls them."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Protocol, TypeAlias

import msgspec

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from parley.files.schema import Schema
from parley.protocol.choice.values import show, suggestion
from parley.protocol.errors import InputError, ParleyError

Arguments: TypeAlias = Mapping[str, object]


class Progress(Protocol):
    async def __call__(self, progress: float, total: float, message: str) -> None: ...


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    required: Mapping[str, Schema]
    optional: Mapping[str, Schema]
    result: type[msgspec.Struct]
    run: Callable[[Arguments, Progress], Coroutine[None, None, msgspec.Struct]]
    read_only: bool = True
    networked: bool = False

    def listing(self) -> types.Tool:
        _, results = msgspec.json.schema_components([self.result])
        output = results.pop(self.result.__name__)
        return types.Tool(
            name=self.name,
            title=self.title,
            description=self.description,
            input_schema={
                "type": "object",
                "properties": {**self.required, **self.optional},
                "required": list(self.required),
                "additionalProperties": False,
            },
            output_schema=output | {"$defs": results} if results else output,
            annotations=types.ToolAnnotations(
                read_only_hint=self.read_only,
                destructive_hint=False,
                open_world_hint=self.networked,
            ),
        )

    def check_names(self, arguments: Arguments) -> None:
        """A misspelt optional argument would silently skip a check, or change the rule."""
        known = [*self.required, *self.optional]
        for name in arguments:
            if name not in known:
                hint = suggestion(name, known) or f" (expected {', '.join(known)})"
                raise InputError(f"unknown argument {show(name)}{hint}")
        if missing := [name for name in self.required if name not in arguments]:
            raise InputError(f"missing argument: {', '.join(missing)}")


def build_server(tools: Sequence[Tool]) -> Server:
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(context: ServerRequestContext, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing() for tool in tools])

    async def call_tool(
        context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (tool := by_name.get(params.name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"unknown tool {show(params.name)}")
        arguments = params.arguments or {}
        try:
            if isinstance(context.request, InputError):  # found while reading the line
                raise context.request
            tool.check_names(arguments)
            running = tool.run(arguments, context.session.report_progress)
            result = await (_cancelled_once(running) if tool.networked else running)
        except ParleyError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult(
            content=[types.TextContent(text=msgspec.json.encode(result).decode())],
            structured_content=msgspec.to_builtins(result),
            is_error=False,
        )

    return Server(
        "parley", version=version("parley-nats"), on_list_tools=list_tools, on_call_tool=call_tool
    )


async def _cancelled_once(work: Coroutine[None, None, msgspec.Struct]) -> msgspec.Struct:
    """The SDK cancels a call at every await, which would stop it from closing its connection."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    finally:
        task.cancel()
