"""nats-server's configuration, generated from the group file."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from parley import clock
from parley.bus.endpoint import is_loopback
from parley.bus.one_account import user_permissions
from parley.bus.permissions import accounts
from parley.protocol.errors import InputError
from parley.protocol.group.roster import Group
from parley.protocol.limits import MAX_MESSAGE_BYTES

# More than any disk. The default is a share of what is free at each start, and what is stored
# already counts against it.
MAX_FILE_STORE = 2**50


@dataclass(frozen=True)
class Listener:
    host: str = "127.0.0.1"
    port: int = 4222  # 0 takes any free one
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None  # with one, every client must show a certificate from it
    monitor_port: int | None = None

    def __post_init__(self) -> None:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InputError("TLS needs both a certificate and its key")
        if self.tls_client_ca and not self.tls_cert:
            raise InputError("client certificates need TLS: give --tls-cert and --tls-key")
        if not self.tls_cert and not is_loopback(self.host):
            raise InputError(f"listening on {self.host} needs TLS: give --tls-cert and --tls-key")


def accounts_config(group: Group, admin_login: str) -> str:
    """To be included inside a server's `accounts { }` block."""
    advice = "# Reload each server twice: a new account's imports work only after the second.\n"
    return advice + render(accounts(group, admin_login, clock.now()))


def permissions_config(group: Group, domain: str | None) -> str:
    """For the user JWTs of members who share the streams' account."""
    return json.dumps(user_permissions(group, clock.now(), domain), indent=2)


def server_config(
    group: Group,
    admin_login: str,
    listener: Listener,
    data: Path,
    more_accounts: Mapping[str, object] = {},
    held: Collection[str] = (),
) -> str:
    jetstream = {
        "store_dir": str(data),
        "sync_interval": "always",  # else a write is acknowledged before it is on disk
        "max_file_store": MAX_FILE_STORE,
    }
    settings: dict[str, object] = {
        "host": listener.host,
        "port": listener.port or -1,
        "max_payload": MAX_MESSAGE_BYTES,
        "jetstream": jetstream,
        "accounts": {
            **accounts(group, admin_login, clock.now(), changes=True, held=held),
            **more_accounts,
        },
    }
    if listener.tls_cert and listener.tls_key:
        tls: dict[str, object] = {
            "cert_file": str(listener.tls_cert.absolute()),
            "key_file": str(listener.tls_key.absolute()),
        }
        if listener.tls_client_ca:
            tls |= {"ca_file": str(listener.tls_client_ca.absolute()), "verify": True}
        settings["tls"] = tls
    if listener.monitor_port:
        settings["http"] = f"127.0.0.1:{listener.monitor_port}"  # it asks for no login
    return render(settings)


def render(settings: Mapping[str, object]) -> str:
    """The server reads JSON values, and expands no variable inside a quoted string."""
    return "".join(
        f"{json.dumps(name)}: {json.dumps(value, indent=2, ensure_ascii=False)}\n"
        for name, value in settings.items()
    )
