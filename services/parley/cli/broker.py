"""`parley broker`: run a server for the group, or set up a cluster that you already run."""

import asyncio
import signal
from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

from parley import flags
from parley.broker.archive.archiver import Archiving, run_archive
from parley.broker.binary import find_binary
from parley.broker.cluster import apply_group
from parley.broker.config import Listener, accounts_config, permissions_config
from parley.broker.server import Broker, admin_keys
from parley.bus.streams import provision
from parley.cli import terminal
from parley.client import Endpoint
from parley.files.membership import load_group, load_secret
from parley.runtime.tasks import run, run_until_signalled

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

_max_bytes_option = click.option(
    "--max-proposal-bytes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Refuse new proposals once this many bytes of them are stored.",
)
keep_option = click.option(
    "--keep",
    type=flags.Duration(),
    callback=lambda context, option, seconds: _require_positive(seconds),
    help="Move confirmed decisions to the archive this long after they close.  [default: never]",
)
archive_option = click.option(
    "--archive", type=flags.FOLDER, help="The archive's folder.  [default: beside the streams]"
)
_admin_key_option = click.option(
    "--admin-key",
    type=flags.FILE,
    default="admin.key",
    show_default=True,
    help="The login that creates streams. It is no member's key.",
)


def _require_positive(seconds: float | None) -> float | None:
    if seconds == 0:
        raise click.BadParameter("give a duration above 0, or leave it out to keep everything")
    return seconds


@click.group("broker", invoke_without_command=True)
@flags.group_file_option
@click.option("--data", type=flags.FOLDER, help="The folder for the streams.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4222,
    show_default=True,
    help="0 takes any free one.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="Off loopback, TLS is needed.")
@click.option("--tls-cert", type=_EXISTING_FILE, help="The server's certificate.")
@click.option("--tls-key", type=_EXISTING_FILE, help="That certificate's key.")
@click.option("--tls-client-ca", type=_EXISTING_FILE, help="Require certificates from this CA.")
@click.option(
    "--monitor",
    type=click.IntRange(1, 65535),
    metavar="PORT",
    help="Serve nats-server's /healthz, /varz and /jsz on loopback.",
)
@_max_bytes_option
@keep_option
@archive_option
@click.pass_context
def command(
    context: click.Context,
    group: Path,
    data: Path | None,
    port: int,
    host: str,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_client_ca: Path | None,
    monitor: int | None,
    max_proposal_bytes: int | None,
    keep: float | None,
    archive: Path | None,
) -> None:
    """Run nats-server, locked down from the group file, with its streams and consumers.

    A change to the group file applies at once. SIGHUP also rereads the TLS files.
    """
    if context.invoked_subcommand:
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            raise click.UsageError(f"Give options after '{context.invoked_subcommand}'.")
        return
    if data is None:
        raise click.UsageError("Missing option '--data'.")
    listener = Listener(host, port, tls_cert, tls_key, tls_client_ca, monitor)
    broker = Broker(group, data, listener, max_proposal_bytes, keep=keep, archive=archive)

    async def serve() -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, broker.reload)
        await broker.run()

    run_until_signalled(serve())


@command.command()
def install() -> None:
    """Find nats-server 2.10.27 or later, or fetch it, and print its path."""
    terminal.say(str(find_binary().path))


@command.command()
@flags.group_file_option
@_admin_key_option
def config(group: Path, admin_key: Path) -> None:
    """Print the group's accounts, to include in your own servers.

    The admin key is made if it does not exist. After a change, use `apply`.
    """
    click.echo(accounts_config(load_group(group), admin_keys(admin_key).public.login), nl=False)


@command.command()
@flags.group_file_option
@_admin_key_option
@click.option(
    "--replicas",
    type=click.IntRange(1, 5),
    help="Copies of each stream.  [default: 3 on a cluster]",
)
@_max_bytes_option
@click.option(
    "--max-stream-bytes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Cap each stream, as a managed service may require.",
)
@flags.endpoint_options
def streams(
    group: Path,
    admin_key: Path,
    replicas: int | None,
    max_proposal_bytes: int | None,
    max_stream_bytes: int | None,
    endpoint: Endpoint,
) -> None:
    """Create the streams and consumers on your own servers. It is safe to repeat."""
    login = "" if endpoint.creds else load_secret(admin_key).keys[0].login_seed
    caps = {"max_proposal_bytes": max_proposal_bytes, "max_stream_bytes": max_stream_bytes}
    run(provision(endpoint, login, load_group(group), replicas=replicas, **caps))
    terminal.say("The streams and consumers match the group file.")


@command.command()
@flags.group_file_option
@_admin_key_option
@click.option(
    "--accounts",
    "files",
    type=flags.FILE,
    multiple=True,
    default=["accounts.conf"],
    show_default=True,
    help="Write the accounts here. Repeat it for several files.",
)
@click.option(
    "--reload",
    "reloads",
    multiple=True,
    required=True,
    metavar="COMMAND",
    help="Has servers load that file. Repeat it for several commands. Each runs twice.",
)
@flags.endpoint_options
def apply(
    group: Path,
    admin_key: Path,
    files: tuple[Path, ...],
    reloads: tuple[str, ...],
    endpoint: Endpoint,
) -> None:
    """Apply a change of members to your own servers. List every one of them in --server."""
    run(apply_group(endpoint, load_secret(admin_key).keys[0], load_group(group), files, reloads))
    terminal.say(f"The group file is in force on {endpoint}.")


@command.command()
@flags.group_file_option
@click.option("--domain", metavar="NAME", help="JetStream's, for members who use a leaf node.")
def permissions(group: Path, domain: str | None) -> None:
    """Print each member's permissions, for user JWTs in the streams' own account."""
    click.echo(permissions_config(load_group(group), domain))


@command.command("archive")
@flags.group_file_option
@_admin_key_option
@click.option("--archive", type=flags.FOLDER, required=True, help="The archive's folder.")
@keep_option
@flags.endpoint_options
def archive_command(
    group: Path, admin_key: Path, archive: Path, keep: float | None, endpoint: Endpoint
) -> None:
    """Move old decisions from your own servers to an archive, and serve them from it.

    Keep it running, since members read archived decisions through it.
    """
    login = "" if endpoint.creds else load_secret(admin_key).keys[0].login_seed
    members = partial(load_group, group)
    run_until_signalled(run_archive(endpoint, login, members, Archiving(archive, keep)))
