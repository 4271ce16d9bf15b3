"""Command-line options that several commands take, in `parley` and in `parley-mcp`."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from parley.files.folder import Folder
from parley.protocol.choice.rules import RULES
from parley.protocol.errors import InputError

Command = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

_FOLDER = "parley.folder"


def current_folder() -> Folder | None:
    """The member's folder, if this command was given one."""
    folder: Folder | None = click.get_current_context().meta.get(_FOLDER)
    return folder


def _take_folder(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """A member's folder gives the defaults. A daemon's folder of records gives none."""
    if path is None or (option.expose_value and not Folder(path).exists()):
        return path
    try:
        folder = context.meta[_FOLDER] = Folder.open(path)
        files = {"group": folder.group, "key": folder.key, "tls_pin": folder.pinned()}
        context.default_map = {"server": folder.server(), **files}
    except InputError as error:
        raise click.BadParameter(str(error)) from None
    return path


class _InFolder(click.Option):
    """With a member's folder, the environment is ignored: it may be meant for another group."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        return None if _FOLDER in ctx.meta else super().resolve_envvar_value(ctx)


def _data_option(command: Command, *, expose_value: bool, required: bool = False) -> Command:
    """Add `--data` once, however many of a command's options bring it."""
    options = command.__dict__.setdefault("__click_params__", [])
    if earlier := [option for option in options if "--data" in option.opts]:
        if not expose_value:
            return command
        options.remove(*earlier)
    return click.option(
        "--data",
        envvar="PARLEY_DATA",
        type=FOLDER,
        required=required,
        expose_value=expose_value,
        is_eager=True,
        callback=_take_folder,
        show_envvar=True,
        help="Your folder: your key, group, server and records.",
    )(command)


optional_data_option = functools.partial(_data_option, expose_value=True)
data_option = functools.partial(optional_data_option, required=True)
_option = functools.partial(click.option, cls=_InFolder)
group_file_option = _option(
    "--group",
    envvar="PARLEY_GROUP",
    default="group.toml",
    type=FILE,
    show_default=True,
    show_envvar=True,
    help="Your own copy of the group file.",
)
_key_option = functools.partial(
    _option,
    "--key",
    envvar="PARLEY_KEY",
    type=FILE,
    show_envvar=True,
    help="Your secret key file.",
)


def _or_folder(option: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: _data_option(option(command), expose_value=False)


group_option = _or_folder(group_file_option)
key_option = _or_folder(_key_option(required=True))
optional_key_option = _or_folder(_key_option())
rule_option = click.option(
    "--rule",
    type=click.Choice(RULES, case_sensitive=False),
    default="egalitarian",
    show_default=True,
    help="How to pick among the options that nobody red-lines.",
)
ballots_option = click.option(
    "--ballots",
    type=click.Choice(["sealed", "open", "blind"], case_sensitive=False),
    default="sealed",
    show_default=True,
    help="Who sees the verdicts: the coordinator and auditors, every participant too, or nobody.",
)
metrics_option = click.option(
    "--metrics",
    metavar="[HOST:]PORT",
    help="Serve /healthz and /metrics, on loopback unless a host is given.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def table_options(command: Command) -> Command:
    """How to read a table: the arguments `encoding` and `transpose`."""
    transpose = click.option("--transpose", is_flag=True, help="The table's options are columns.")
    encoding = click.option(
        "--encoding", metavar="NAME", help="Of a table that is not UTF-8, such as windows-1252."
    )
    return encoding(transpose(command))


def options_option(command: Command) -> Command:
    help = "Take the options from this file or table."
    option = click.option("--options", "options_path", metavar="FILE", help=help)
    return option(table_options(command))


_FILES = ("creds", "tls_ca", "tls_cert", "tls_key", "tls_pin")
_CONNECTION = [
    _option(
        "--server",
        envvar="NATS_URL",
        default="nats://127.0.0.1:4222",
        metavar="URLS",
        show_default=True,
        show_envvar=True,
        help="The broker, or several with commas between.",
    ),
    _option("--creds", envvar="NATS_CREDS", type=FILE, help="Log in with this .creds file."),
    _option("--tls-ca", envvar="NATS_CA", type=FILE, help="Trust this CA for the broker."),
    _option("--tls-cert", envvar="NATS_CERT", type=FILE, help="A client certificate."),
    _option("--tls-key", envvar="NATS_KEY", type=FILE, help="That certificate's key."),
    _option("--tls-pin", type=FILE, hidden=True),  # the folder sets it
]


def connection_options(command: Command) -> Command:
    return _with_all(_CONNECTION, command)


def endpoint_options(command: Command) -> Command:
    """Add the connection options, and pass them on as one `endpoint`."""

    @functools.wraps(command)
    def with_endpoint(*args: object, server: str, **values: Any) -> None:
        from parley.client import Endpoint

        files = {name: values.pop(name) for name in _FILES}
        command(*args, endpoint=Endpoint(server, **files), **values)

    return connection_options(with_endpoint)


def daemon_options(command: Command) -> Command:
    """Add all that a daemon needs on the network: `group`, `key`, `endpoint` and `metrics`."""
    return _with_all([group_option, key_option, endpoint_options, metrics_option], command)


def member_options(command: Command, key: Callable[[Command], Command] = key_option) -> Command:
    """Add the group, key and connection options, and pass them on as one `member`."""

    @functools.wraps(command)
    def with_member(group: Path, key: Path | None, endpoint: Any, **values: Any) -> None:
        from parley.client import Member

        data = folder.path if (folder := current_folder()) else None
        command(member=Member(endpoint, group=group, key=key, data=data), **values)

    return _with_all([group_option, key, endpoint_options], with_member)


optional_member_options = functools.partial(member_options, key=optional_key_option)


def owner_options(command: Command) -> Command:
    """The same options for an owner's commands, where `owner_settings` reads them."""
    return _with_all([group_option, optional_key_option, connection_options], command)


def owner_settings() -> dict[str, Any]:
    """What the command line and the environment say, as `OwnerSession` takes it."""
    context, names = click.get_current_context(), ("group", "key", "server", *_FILES)
    sources = {"given": ParameterSource.COMMANDLINE, "ambient": ParameterSource.ENVIRONMENT}
    return {
        how: {n: str(context.params[n]) for n in names if context.get_parameter_source(n) == source}
        for how, source in sources.items()
    }


def _with_all(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


class Duration(click.ParamType[float]):
    """Seconds, written as `90`, `30s`, `5m`, `1h30m` or `2d`."""

    name = "duration"
    _SECONDS = (("ms", 0.001), ("s", 1), ("m", 60), ("h", 3600), ("d", 86400))
    _PART = r"(\d{1,12}(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip().lower()
        if re.fullmatch(r"[\d.]+", text):
            text += "s"
        if not re.fullmatch(f"({self._PART})+", text):
            self.fail(f"{value!r} is not a duration such as 30s, 5m, 2h or 3d", param, ctx)
        units = dict(self._SECONDS)
        return sum(float(count) * units[unit] for count, unit in re.findall(self._PART, text))


def duration_option(name: str, default: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, type=Duration(), default=default, show_default=True, help=help)


patience_option = duration_option(
    "--patience",
    "15s",
    "How long to wait for a coordinator that is overdue, or for a silent auditor.",
)
