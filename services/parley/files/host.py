"""What only a host's folder holds: where it listens, and the invitations that it has given."""

from typing import Literal, Self

import msgspec
from msgspec import Struct

from parley.files.disk import StrPath, make_folder, write_bytes
from parley.files.folder import Folder
from parley.files.json_reader import parse_json
from parley.files.text import blaming, read_text
from parley.protocol.choice.values import convert
from parley.protocol.errors import InputError
from parley.protocol.group.keys import Login, PublicKeys
from parley.protocol.group.roster import Role
from parley.protocol.limits import MIB


class Place(Struct, frozen=True, forbid_unknown_fields=True):
    """Kept from one start to the next, since members have saved the address."""

    format: Literal["parley-host/1"]
    host: str  # what the broker listens on
    port: int
    address: str  # the name by which members reach this machine

    def __str__(self) -> str:
        return (
            f"[{self.address}]:{self.port}"
            if ":" in self.address
            else f"{self.address}:{self.port}"
        )


class Invitation(Struct, frozen=True, forbid_unknown_fields=True):
    """It holds the public half of the code's login, so the file admits nobody."""

    format: Literal["parley-invitation/1"]
    login: Login
    name: str
    roles: tuple[Role, ...]
    expires: int
    used_by: PublicKeys | None = None  # the keys on the one card that was handed in
    admitted: bool = False


class HostFolder(Folder):
    """A member's folder whose member is the auditor."""

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        self.tls_key = self.path / "server-key.pem"
        self.broker = self.path / "broker"
        self._place = self.path / "host.json"
        self._invitations = self.path / "invitations"

    @classmethod
    def open(cls, path: StrPath) -> Self:
        if not ((folder := cls(path)).exists() and folder.is_hosts()):
            raise InputError(f"{folder.path} is no host's folder; `parley host` makes one")
        return folder

    def place(self) -> Place:
        if not self._place.exists():
            return Place("parley-host/1", "127.0.0.1", 4222, "127.0.0.1")
        with blaming(str(self._place)):
            return convert(_read(self._place), Place, "not a host's settings")

    def save_place(self, place: Place) -> None:
        write_bytes(self._place, msgspec.json.encode(place))

    def invitation_logins(self) -> list[str]:
        return sorted(path.stem for path in self._invitations.glob("U*.json"))

    def invitation(self, login: str) -> Invitation:
        path = self._invitations / f"{login}.json"
        with blaming(str(path)):
            return convert(_read(path), Invitation, "not an invitation")

    def save_invitation(self, invitation: Invitation) -> None:
        make_folder(self._invitations)
        write_bytes(self._invitations / f"{invitation.login}.json", msgspec.json.encode(invitation))

    def withdraw(self, login: str) -> None:
        (self._invitations / f"{login}.json").unlink(missing_ok=True)


def _read(path: StrPath) -> object:
    return parse_json(read_text(path, MIB), str(path))
