"""`parley ui`"""

import threading
import webbrowser
from pathlib import Path

import click

from parley import flags
from parley.files.disk import write_bytes
from parley.owner import notify_hook
from parley.runtime.tasks import run_until_signalled
from parley.web.guard import forwarding_page
from parley.web.server import run_console


@click.command("ui")
@flags.data_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: a free one]")
@click.option("--no-open", is_flag=True, help="Only print the link.")
def command(data: Path, port: int, no_open: bool) -> None:
    """Open your console in the browser. It serves this machine alone, until you press Ctrl-C.

    For an owner it also runs the daemon, unless one is up. PARLEY_NOTIFY works as it does there.
    """
    # The browser is handed a private file, since other users can read a command line.
    launcher = data / "console.html"
    links: list[str] = []

    def on_link(link: str) -> None:
        if links:
            launcher.unlink(missing_ok=True)
            click.echo(f"To open it again, or in another browser: {link}")
        else:
            click.echo(f"Your console: {link}")
            click.echo("That link works once. Leave this running; Ctrl-C stops it.")
            if not no_open:
                write_bytes(launcher, forwarding_page(link).encode())
                address = launcher.absolute().as_uri()
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        links.append(link)

    try:
        run_until_signalled(run_console(data, on_link, port=port, notify=notify_hook([])))
    finally:
        launcher.unlink(missing_ok=True)
