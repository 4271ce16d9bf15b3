"""Where the broker is, and how to trust it."""

import ipaddress
import ssl
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from parley.files.disk import StrPath
from parley.protocol.errors import InputError

DEFAULT_SERVER = "nats://127.0.0.1:4222"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    def __init__(self, text: str) -> None:
        try:
            parts = urlsplit(text if "://" in text else f"nats://{text}")
            host, port = parts.hostname, parts.port or 4222
        except ValueError:
            host = None
        # The text is not quoted back, since it may hold a password.
        if not host or parts.scheme not in ("nats", "tls"):
            raise InputError("a server is written nats://HOST:PORT or tls://HOST:PORT")
        self.name = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        login, at, _ = parts.netloc.rpartition("@")
        self.url = f"{parts.scheme}://{login}{at}{self.name}"
        self.needs_tls = parts.scheme == "tls" or not is_loopback(host)


class Endpoint:
    """One server or several. Off loopback, a server without TLS is never logged in to."""

    def __init__(
        self,
        servers: str | Sequence[str] = DEFAULT_SERVER,
        *,
        creds: StrPath | None = None,
        tls_ca: StrPath | None = None,
        tls_cert: StrPath | None = None,
        tls_key: StrPath | None = None,
    ) -> None:
        listed = servers.split(",") if isinstance(servers, str) else servers
        self.servers = [Server(text.strip()) for text in listed if text.strip()]
        if not self.servers:
            raise InputError("no server is given")
        for path in (creds, tls_ca, tls_cert, tls_key):
            if path is not None and not Path(path).is_file():
                raise InputError(f"{path}: no such file")
        if tls_key and not tls_cert:
            raise InputError("a TLS key needs its certificate")
        self.creds, self.tls_ca, self.tls_cert, self.tls_key = creds, tls_ca, tls_cert, tls_key

    @classmethod
    def of(cls, server: "Servers") -> "Endpoint":
        return server if isinstance(server, Endpoint) else cls(server)

    def tls_for(self, server: Server) -> ssl.SSLContext | None:
        return self._tls if server.needs_tls or self.tls_ca or self.tls_cert else None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert, self.tls_key)
        except OSError as error:
            paths = ", ".join(str(p) for p in (self.tls_ca, self.tls_cert, self.tls_key) if p)
            raise InputError(f"cannot load the TLS files ({paths}): {error}") from None
        return context

    def __str__(self) -> str:
        return ", ".join(server.name for server in self.servers)


Servers = Endpoint | str | Sequence[str]
