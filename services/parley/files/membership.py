"""A member's two files: its copy of the group file, and its secret key."""

import os
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from parley import clock
from parley.files.disk import StrPath, file_version, write_bytes
from parley.files.text import blaming, read_text
from parley.protocol.errors import InputError
from parley.protocol.group.identity import Identity
from parley.protocol.group.keys import Secret
from parley.protocol.group.roster import Group, Roster, parse_group
from parley.protocol.limits import MIB
from parley.protocol.times import to_millis

_OTHERS_MAY_USE = 0o027  # a group may read, as mounted secrets need


def load_group(path: StrPath) -> Group:
    text = read_text(path)
    try:
        with blaming(str(path)):
            return parse_group(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not a valid group file: {error}") from None


def save_group(path: StrPath, group: Group, *, replace: bool = True) -> None:
    import tomli_w

    text = tomli_w.dumps(msgspec.json.decode(msgspec.json.encode(group)))
    write_bytes(path, text.encode(), mode=0o644, replace=replace)


def load_secret(path: StrPath) -> Secret:
    text = read_text(path, MIB)
    with blaming(str(path)):
        secret = Secret.parse(text)
    if os.name == "posix" and Path(path).is_file() and Path(path).stat().st_mode & _OTHERS_MAY_USE:
        raise InputError(f"{path}: other users can use this secret; run chmod 600 on it")
    return secret


def save_secret(path: StrPath, secret: Secret, *, replace: bool = False) -> None:
    write_bytes(path, secret.encode(), replace=replace)


class Membership:
    """A member's identity, read again when either file changes, so a daemon needs no restart."""

    def __init__(self, group_path: StrPath, key_path: StrPath, *, early: bool = False) -> None:
        """With `early`, a member that has yet to join gets the identity that it will have."""
        self._early = early
        self._paths = (group_path, key_path)
        self._versions = [file_version(path) for path in self._paths]
        self.broker_clock: Callable[[], int] | None = None
        self._checked = self.now()
        self._identity = self._load(self._checked)

    def now(self) -> int:
        """By the broker's clock, or by this machine's until there has been a connection."""
        return (self.broker_clock or clock.now)()

    def identity(self) -> Identity:
        """The identity now. Raises, and never gives an older one, if a file or the key is bad."""
        now, identity = self.now(), self._identity
        # Look at the files once a millisecond: no message made under a changed file comes sooner.
        if now != self._checked:
            if (versions := [file_version(path) for path in self._paths]) != self._versions:
                old, identity = identity, self._load(now)
                if (identity.group.id, identity.name) != (old.group.id, old.name):
                    raise InputError(f"{self._paths[0]}: now names another group or member")
                self._identity, self._versions = identity, versions
            self._checked = now
        if not identity.is_current(now):
            self._identity = self._identify(identity.group, identity.secret, now)
        return self._identity

    def would_unblind(self, roster: Roster) -> bool:
        """Whether a decision under `roster` is readable, while the group is blind by our own clock.

        The broker's clock picks the roster, and a broker could pick one from before the change.
        """
        today = self._identity.group.at(clock.now())
        return roster.mode.operators_read and not today.mode.operators_read

    def _load(self, now: int) -> Identity:
        return self._identify(load_group(self._paths[0]), load_secret(self._paths[1]), now)

    def _identify(self, group: Group, secret: Secret, now: int) -> Identity:
        if self._early:
            entries = [
                entry for keys in secret.keys for entry in group.holders_of(keys.public.sign)
            ]
            starts = [to_millis(entry.since) if entry.since else now for entry in entries]
            now = max(now, min(starts, default=now))
        return Identity(group, secret, now)

    def logins(self) -> list[str]:
        """Every login that the broker might know this member by, the current one first."""
        with suppress(InputError):
            self.identity()
        identity = self._identity
        return list(
            dict.fromkeys(keys.login_seed for keys in (identity.keys, *identity.secret.keys))
        )
