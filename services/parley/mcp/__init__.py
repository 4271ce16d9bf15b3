"""`parley-mcp`: Parley's tools for any MCP host, on stdio. See docs/mcp.md."""

import asyncio
import gc
import signal
from contextlib import AsyncExitStack
from pathlib import Path

import click
from click.core import ParameterSource

from parley import flags
from parley.protocol.errors import InputError
from parley.runtime.threads import keep_numpy_to_one_thread


@click.command("parley-mcp", context_settings={"help_option_names": ["-h", "--help"]})
@flags.optional_data_option
@flags.group_option
@flags.optional_key_option
@click.option(
    "--calendars", type=flags.FOLDER, help="The folder of the .ics files that sheets may name."
)
@flags.connection_options
@click.version_option(package_name="parley-nats")
def main(
    data: Path | None,
    group: Path,
    key: Path | None,
    calendars: Path | None,
    server: str,
    **connection_files: Path | None,
) -> None:
    """Serve MCP on standard input and output.

    By itself it decides from sheets that the host supplies. With --data, or --group and
    --key, it also acts as that member, and reaches owners whose sheets the host never sees.
    With an owner's --data, the host reads that owner's sheets and drafts for its person.
    """
    source = click.get_current_context().get_parameter_source
    given = {n for n in ("data", "group", "key") if source(n) is ParameterSource.COMMANDLINE}
    if given != {"data"}:
        data = None  # a variable that the host inherits must not show it an owner's sheets
    if key is None and "group" in given:
        raise click.UsageError("--group needs --key (or PARLEY_KEY).")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to save
    keep_numpy_to_one_thread()

    gc.disable()  # the SDK builds hundreds of models on import, none of them garbage
    from parley.files import CalendarFolder
    from parley.mcp.local_tools import local_tools
    from parley.mcp.server import build_server
    from parley.mcp.stdio import claim_standard_streams, serve

    tools = local_tools(CalendarFolder(calendars) if calendars else None)
    prompts, exits = [], AsyncExitStack()
    if key or data:
        from parley.client import Endpoint, Member, MemberSession
        from parley.client.drafts import Drafts
        from parley.mcp.group_tools import group_tools
        from parley.mcp.owner_tools import DRAFT_SHEET, owner_tools

        try:
            member: Member
            drafts = None
            if data:
                session = exits.push_async_exit(MemberSession(data))
                member = session.member
                if session.folder or source("server") is ParameterSource.COMMANDLINE:
                    member.endpoint = Endpoint(server, **connection_files)
                if session.holds("owner") or session.identity() is None:
                    drafts, prompts = Drafts(session), [DRAFT_SHEET]
                    tools += owner_tools(session)
            else:
                member = Member(Endpoint(server, **connection_files), group=group, key=key)
                exits.push_async_exit(member)
                member.membership.identity()  # a wrong file stops the start, not the first call
            tools += group_tools(member, drafts)
        except InputError as error:
            raise click.UsageError(str(error)) from None
    gc.freeze()
    gc.enable()

    async def run() -> None:
        waiting = [tool.name for tool in tools if tool.networked]
        async with exits:
            await serve(build_server(tools, prompts), *claim_standard_streams(), waiting)

    try:
        asyncio.run(run())
    except* BrokenPipeError:
        pass  # the host has gone
