"""Where the broker is, and how to trust it."""

import ipaddress
import re
import ssl
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from parley.files.disk import StrPath, file_version, read_bytes
from parley.files.folder import Folder
from parley.protocol.errors import InputError
from parley.protocol.limits import MIB

DEFAULT_SERVER = "nats://127.0.0.1:4222"

_PORTS = {"nats": 4222, "tls": 4222, "ws": 80, "wss": 443}
_SETTING = re.compile(r"tls_first=(true)?|domain=[\w-]+", re.ASCII)
_CREDENTIALS = re.compile(
    rb"BEGIN NATS USER JWT-+\s+([\w.=-]+)\s.*?BEGIN USER NKEY SEED-+\s+(SU[A-Z2-7]{56})\s", re.S
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    """One address. `?tls_first` starts with the handshake, and `?domain=NAME` is JetStream's."""

    def __init__(self, text: str) -> None:
        try:
            parts = urlsplit(text if "://" in text else f"nats://{text}")
            host, port = parts.hostname, parts.port or _PORTS.get(parts.scheme)
        except ValueError:
            host = None
        # The text is not quoted back, since it may hold a password.
        if not host or parts.scheme not in _PORTS:
            raise InputError("a server is written nats://HOST:PORT, tls://HOST:PORT or wss://HOST")
        self.host, self.port, self.path = host, port, parts.path
        self.is_websocket = parts.scheme in ("ws", "wss")
        self.name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        login, at, _ = parts.netloc.rpartition("@")
        settings = dict(parse_qsl(parts.query, keep_blank_values=True))
        if not all(_SETTING.fullmatch(f"{name}={value}") for name, value in settings.items()):
            raise InputError(f"after `?`, {self.name} takes only tls_first and domain=NAME")
        self.tls_first, self.domain = "tls_first" in settings, settings.get("domain")
        self.address = f"{parts.scheme}://{login}{at}{self.name}{parts.path}"
        self.url = f"{self.address}?{parts.query}" if settings else self.address
        self.needs_tls = parts.scheme in ("tls", "wss") or self.tls_first or not is_loopback(host)


class Endpoint:
    """One server or several. Off loopback, a server without TLS is never logged in to.

    `tls_pin` is the server's own certificate, trusted under any name. `tls_ca` replaces it.
    """

    def __init__(
        self,
        servers: str | Sequence[str] = DEFAULT_SERVER,
        *,
        creds: StrPath | None = None,
        tls_ca: StrPath | None = None,
        tls_cert: StrPath | None = None,
        tls_key: StrPath | None = None,
        tls_pin: StrPath | None = None,
    ) -> None:
        listed = servers.split(",") if isinstance(servers, str) else servers
        self.servers = [Server(text.strip()) for text in listed if text.strip()]
        if not self.servers:
            raise InputError("no server is given")
        if len(domains := {server.domain for server in self.servers} - {None}) > 1:
            raise InputError("the servers name more than one JetStream domain")
        self.domain = domains.pop() if domains else None
        for path in (creds, tls_ca, tls_cert, tls_key, tls_pin):
            if path is not None and not Path(path).is_file():
                raise InputError(f"{path}: no such file")
        if tls_key and not tls_cert:
            raise InputError("a TLS key needs its certificate")
        self.creds, self.tls_ca, self.tls_cert, self.tls_key = creds, tls_ca, tls_cert, tls_key
        self.tls_pin = None if tls_ca else tls_pin
        self._tls: ssl.SSLContext | None = None
        self._tls_versions: object = None

    @classmethod
    def of(cls, server: "Servers") -> "Endpoint":
        return server if isinstance(server, Endpoint) else cls(server)

    @classmethod
    def of_folder(cls, folder: Folder, server: "Servers | None" = None) -> "Endpoint":
        """The folder's server, or the same one at another address."""
        if isinstance(server, Endpoint):
            return server
        return cls(server or folder.server(), tls_pin=folder.pinned())

    def tls_for(self, server: Server) -> ssl.SSLContext | None:
        """Files that have changed are read again, so a renewal needs no restart."""
        paths = self._tls_files()
        if not server.needs_tls and not paths:
            return None
        if (versions := list(map(file_version, paths))) != self._tls_versions:
            self._tls, self._tls_versions = self._load_tls(), versions
        return self._tls

    def credentials(self) -> str | None:
        """The file as it is now, tidied: nats-py spins for ever on one that holds no JWT."""
        if not self.creds:
            return None
        if not (found := _CREDENTIALS.search(read_bytes(self.creds, MIB))):
            raise InputError(f"{self.creds}: not a NATS credentials file")
        jwt, seed = (part.decode() for part in found.groups())
        return f"BEGIN NATS USER JWT\n{jwt}\nBEGIN USER NKEY SEED\n{seed}\n"

    def _tls_files(self) -> list[StrPath]:
        return [path for path in (self.tls_ca, self.tls_pin, self.tls_cert, self.tls_key) if path]

    def _load_tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.tls_ca or self.tls_pin)
            context.check_hostname = not self.tls_pin
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key)
        except OSError as error:
            paths = ", ".join(map(str, self._tls_files()))
            raise InputError(f"cannot load the TLS files ({paths}): {error}") from None
        return context

    def __str__(self) -> str:
        return ", ".join(server.name for server in self.servers)


Servers = Endpoint | str | Sequence[str]
