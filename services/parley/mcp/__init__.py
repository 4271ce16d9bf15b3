"""`parley-mcp`: Parley's tools for any MCP host, on stdio. See docs/mcp.md."""

import asyncio
import gc
import signal
from pathlib import Path

import click
from click.core import ParameterSource

from parley import flags
from parley.protocol.errors import InputError


@click.command("parley-mcp", context_settings={"help_option_names": ["-h", "--help"]})
@flags.group_option
@flags.optional_key_option
@click.option(
    "--calendars", type=flags.FOLDER, help="The folder of the .ics files that sheets may name."
)
@flags.connection_options
@click.version_option(package_name="parley-nats")
def main(
    group: Path,
    key: Path | None,
    calendars: Path | None,
    server: str,
    **connection_files: Path | None,
) -> None:
    """Serve MCP on standard input and output.

    By itself it decides from sheets that the host supplies. With --data, or --group and
    --key, it also acts as that member, and reaches owners whose sheets the host never sees.
    """
    group_source = click.get_current_context().get_parameter_source("group")
    if key is None and group_source is ParameterSource.COMMANDLINE:
        raise click.UsageError("--group needs --key (or PARLEY_KEY).")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to save

    gc.disable()  # the SDK builds hundreds of models on import, none of them garbage
    from parley.files import CalendarFolder
    from parley.mcp.local_tools import local_tools
    from parley.mcp.server import build_server
    from parley.mcp.stdio import claim_standard_streams, serve

    tools = local_tools(CalendarFolder(calendars) if calendars else None)
    if key is not None:
        from parley.client import Endpoint
        from parley.mcp.group_tools import group_tools

        try:
            tools += group_tools(Endpoint(server, **connection_files), group, key)
        except InputError as error:
            raise click.UsageError(str(error)) from None
    gc.freeze()
    gc.enable()

    waiting = [tool.name for tool in tools if tool.networked]
    try:
        asyncio.run(serve(build_server(tools), *claim_standard_streams(), waiting))
    except* BrokenPipeError:
        pass  # the host has gone
