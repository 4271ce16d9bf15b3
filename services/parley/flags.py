"""Command-line options that several commands take, in `parley` and in `parley-mcp`."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from parley.protocol.choice.rules import RULES

Command = Callable[..., None]

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

group_option = click.option(
    "--group",
    envvar="PARLEY_GROUP",
    default="group.toml",
    type=FILE,
    show_default=True,
    show_envvar=True,
    help="Your own copy of the group file.",
)
_key_option = functools.partial(
    click.option,
    "--key",
    envvar="PARLEY_KEY",
    type=FILE,
    show_envvar=True,
    help="Your secret key file.",
)
key_option = _key_option(required=True)
optional_key_option = _key_option()
rule_option = click.option(
    "--rule",
    type=click.Choice(RULES, case_sensitive=False),
    default="egalitarian",
    show_default=True,
    help="How to pick among the options that nobody red-lines.",
)
ballots_option = click.option(
    "--ballots",
    type=click.Choice(["sealed", "open"], case_sensitive=False),
    default="sealed",
    show_default=True,
    help="Whether participants see each other's verdicts.",
)
data_option = click.option(
    "--data", required=True, type=FOLDER, help="The folder for this member's own records."
)
_metrics_option = click.option(
    "--metrics",
    metavar="[HOST:]PORT",
    help="Serve /healthz and /metrics, on loopback unless a host is given.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
options_option = click.option(
    "--options", "options_path", metavar="FILE", help="Take the options from this file or table."
)

_FILES = ("creds", "tls_ca", "tls_cert", "tls_key")
_CONNECTION = [
    click.option(
        "--server",
        envvar="NATS_URL",
        default="nats://127.0.0.1:4222",
        metavar="URLS",
        show_default=True,
        show_envvar=True,
        help="The broker, or several with commas between.",
    ),
    click.option("--creds", envvar="NATS_CREDS", type=FILE, help="Log in with this .creds file."),
    click.option("--tls-ca", envvar="NATS_CA", type=FILE, help="Trust this CA for the broker."),
    click.option("--tls-cert", envvar="NATS_CERT", type=FILE, help="A client certificate."),
    click.option("--tls-key", envvar="NATS_KEY", type=FILE, help="That certificate's key."),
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
    return _with_all([group_option, key_option, endpoint_options, _metrics_option], command)


def member_options(command: Command, key: Callable[[Command], Command] = key_option) -> Command:
    """Add the group, key and connection options, and pass them on as one `member`."""

    @functools.wraps(command)
    def with_member(group: Path, key: Path | None, endpoint: Any, **values: Any) -> None:
        from parley.client import Member

        command(member=Member(endpoint, group=group, key=key), **values)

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
