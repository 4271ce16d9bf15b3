"""A member's own place in a group: its secret matched to the group file."""

from parley.protocol.errors import InputError
from parley.protocol.group.keys import Secret
from parley.protocol.group.roster import Group, Role

# Sign with the next key this many milliseconds early. A signature is judged when the broker stores
# it, and by then the old key could be retired.
HANDOVER = 60_000


class Identity:
    """Signs with the key that the group file lists at `time`, or with one about to replace it."""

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
        self._upcoming = group.at(time + HANDOVER)
        for keys, member in known:
            same_place = (member.name, set(member.roles)) == (self.name, set(self.member.roles))
            if same_place and member.in_force(time + HANDOVER):
                self.keys = keys

    def is_current(self, time: int) -> bool:
        """Whether an identity taken at `time` would be the same as this one."""
        at = self.group.at
        return at(time) is self.roster and at(time + HANDOVER) is self._upcoming

    def lacks_key_of(self, time: int) -> bool:
        """Whether the group file lists a key for this member at `time` that the secret has lost."""
        member = self.group.at(time).members.get(self.name)
        return member is not None and all(keys.public != member.keys for keys in self.secret.keys)

    def holds(self, role: Role) -> bool:
        return role in self.member.roles

    def require(self, role: Role) -> None:
        if not self.holds(role):
            raise InputError(f"this key belongs to {self.name!r}, who has no {role} role")
