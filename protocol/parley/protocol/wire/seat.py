"""A member's own place in a group: its secret matched to the group file."""

from parley.protocol.errors import InputError
from parley.protocol.wire.group import Group, Role
from parley.protocol.wire.keys import Secret


class Seat:
    """Signs with whichever of the secret's keys the group file lists at `time`."""

    def __init__(self, group: Group, secret: Secret, time: int) -> None:
        self.group = group
        self.secret = secret
        self.roster = group.at(time)
        self.roster.require_complete()
        known = [
            (keys, member)
            for keys in secret.keys
            for member in group.holders_of(keys.public.sign)
            if member.keys == keys.public
        ]
        current = [(keys, member) for keys, member in known if member.in_force(time)]
        if not known:
            raise InputError(f"this key is not in the group file of {group.name!r}")
        if not current:
            raise InputError(f"this key of {known[0][1].name!r} is retired, or not yet in force")
        self.keys, self.member = current[0]
        self.name = self.member.name

    def holds(self, role: Role) -> bool:
        return role in self.member.roles

    def require(self, role: Role) -> None:
        if not self.holds(role):
            raise InputError(f"this key belongs to {self.name!r}, who has no {role} role")
