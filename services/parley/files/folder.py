"""A member's folder, which holds all that a command needs: its key, its group and its server."""

from pathlib import Path
from typing import Literal, Self

import msgspec

from parley.files.disk import StrPath, write_bytes
from parley.files.text import blaming, read_text
from parley.files.toml_reader import parse_toml
from parley.protocol.choice.values import convert
from parley.protocol.errors import InputError
from parley.protocol.limits import MIB


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal["parley-folder/1"]
    server: str


class Folder:
    """What `parley join` or `parley host` wrote. Daemons keep their databases beside it."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.settings = self.path / "settings.toml"
        self.group = self.path / "group.toml"
        self.key = self.path / "member.key"  # a host's is the auditor's
        self.card = self.path / "member.card"
        self.pin = self.path / "server.pem"
        self.sheets = self.path / "sheets"
        self.coordinator_key = self.path / "coordinator.key"  # only a host has one

    @classmethod
    def open(cls, path: StrPath) -> Self:
        if not (folder := cls(path)).exists():
            raise InputError(f"{folder.path} is no member's folder; `parley join` makes one")
        return folder

    @classmethod
    def holding(cls, group: StrPath) -> Self | None:
        """The folder whose group file this is. Such a copy changes only as the host's does."""
        folder = cls(Path(group).parent)
        return folder if folder.group == Path(group) and folder.exists() else None

    def exists(self) -> bool:
        """False for a folder with only a daemon's records. The settings are written last."""
        return self.settings.is_file()

    def is_hosts(self) -> bool:
        return self.coordinator_key.is_file()

    def server(self) -> str:
        document = parse_toml(read_text(self.settings, MIB), str(self.settings))
        with blaming(str(self.settings)):
            return convert(document, _Settings, "not Parley's settings").server

    def pinned(self) -> Path | None:
        """The server's certificate, unless it was reached on loopback without TLS."""
        return self.pin if self.pin.exists() else None

    def save(self, server: str, certificate: str | None = None) -> None:
        import tomli_w

        if certificate is not None:
            write_bytes(self.pin, certificate.encode(), mode=0o644)
        settings = msgspec.to_builtins(_Settings("parley-folder/1", server))
        write_bytes(self.settings, tomli_w.dumps(settings).encode(), mode=0o644)
