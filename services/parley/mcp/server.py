"""Tools, and the MCP server that lists and calls them."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import TypeAlias

import msgspec

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from parley.files.schema import Schema
from parley.mcp.host import Host, InputRequired
from parley.protocol.choice.values import show, suggestion
from parley.protocol.errors import InputError, ParleyError

Arguments: TypeAlias = Mapping[str, object]


@dataclass(frozen=True)
class Prompt:
    name: str
    title: str
    description: str
    argument: tuple[str, str]  # its name and description. Its value follows the text.
    text: str

    def listing(self) -> types.Prompt:
        name, description = self.argument
        argument = types.PromptArgument(name=name, description=description, required=True)
        return types.Prompt(
            name=self.name, title=self.title, description=self.description, arguments=[argument]
        )


@dataclass(frozen=True)
class Tool:
    name: str
    title: str
    description: str
    required: Mapping[str, Schema]
    optional: Mapping[str, Schema]
    result: type[msgspec.Struct]
    run: Callable[[Arguments, Host], Coroutine[None, None, msgspec.Struct]]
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


def build_server(tools: Sequence[Tool], prompts: Sequence[Prompt] = ()) -> Server:
    by_name = {tool.name: tool for tool in tools}
    asked: dict[str, str] = {}

    async def list_tools(context: ServerRequestContext, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing() for tool in tools])

    async def call_tool(
        context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if (tool := by_name.get(params.name)) is None:
            raise MCPError(types.INVALID_PARAMS, f"unknown tool {show(params.name)}")
        arguments = params.arguments or {}
        try:
            if isinstance(context.request, InputError):  # found while reading the line
                raise context.request
            tool.check_names(arguments)
            running = tool.run(arguments, Host(context, params, asked))
            result = await (_cancelled_once(running) if tool.networked else running)
        except InputRequired as question:
            return question.result
        except ParleyError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return types.CallToolResult(
            content=[types.TextContent(text=msgspec.json.encode(result).decode())],
            structured_content=msgspec.to_builtins(result),
            is_error=False,
        )

    async def list_prompts(
        context: ServerRequestContext, params: object
    ) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[prompt.listing() for prompt in prompts])

    async def get_prompt(
        context: ServerRequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        if (prompt := next((p for p in prompts if p.name == params.name), None)) is None:
            raise MCPError(types.INVALID_PARAMS, f"unknown prompt {show(params.name)}")
        if not (value := (params.arguments or {}).get(prompt.argument[0])):
            raise MCPError(types.INVALID_PARAMS, f"missing argument: {prompt.argument[0]}")
        content = types.TextContent(text=prompt.text + value)
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    return Server(
        "parley",
        version=version("parley-nats"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts if prompts else None,
        on_get_prompt=get_prompt if prompts else None,
    )


async def _cancelled_once(work: Coroutine[None, None, msgspec.Struct]) -> msgspec.Struct:
    """The SDK cancels a call at every await, which would stop it from cleaning up."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    finally:
        task.cancel()
