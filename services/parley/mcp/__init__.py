"""`parley-mcp`: Parley's tools for any MCP host, on stdio. See docs/mcp.md."""

import asyncio
import gc
import signal

import click


@click.command("parley-mcp", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="parley-nats")
def main() -> None:
    """Serve MCP on standard input and output."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to save
    # The SDK builds hundreds of models on import, none of them garbage.
    gc.disable()
    from parley.mcp.local_tools import LOCAL_TOOLS
    from parley.mcp.server import build_server
    from parley.mcp.stdio import claim_standard_streams, serve

    gc.freeze()
    gc.enable()
    try:
        asyncio.run(serve(build_server(LOCAL_TOOLS), *claim_standard_streams(), waiting=()))
    except* BrokenPipeError:
        pass  # the host has gone
