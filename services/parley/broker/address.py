"""How the broker, and a backup beside it, reach the server that it runs."""

import ssl
from pathlib import Path
from typing import Literal, Self

import msgspec

from parley.bus.endpoint import Endpoint, Server
from parley.files.disk import read_bytes, write_bytes
from parley.protocol.errors import InputError

FILE_NAME = "address.json"


class Address(msgspec.Struct):
    """Saved in the broker's folder each time that it is ready."""

    format: Literal["parley-broker/1"]
    url: str
    tls_cert: str | None
    tls_key: str | None
    group_id: str
    archive: str | None  # its folder, unless that is the usual one

    @classmethod
    def load(cls, data: Path) -> Self:
        try:
            return msgspec.json.decode(read_bytes(data / FILE_NAME), type=cls)
        except ValueError:
            raise InputError(
                f"the broker in {data} is still starting, or is of another version of Parley"
            ) from None

    def save(self, data: Path) -> None:
        write_bytes(data / FILE_NAME, msgspec.json.encode(self))

    @property
    def endpoint(self) -> Endpoint:
        cert = self.tls_cert
        return _OwnServer(self.url, tls_ca=cert, tls_cert=cert, tls_key=self.tls_key)


class _OwnServer(Endpoint):
    """Trusts the certificate that the server was given, whatever names it is for, and shows it."""

    def tls_for(self, server: Server) -> ssl.SSLContext | None:
        if context := super().tls_for(server):
            context.check_hostname = False
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return context
