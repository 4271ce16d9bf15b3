"""Permissions for members who all log in to the streams' account, short enough for a user JWT.

A login must fit a line of 4,096 bytes. So where a consumer's name or a slot already says whose it
is, the stream's name becomes a wildcard. So it does for a member who may count every stream.
"""

import re

from parley.bus.names import Names, jetstream_api, kinds_of
from parley.bus.permissions import may_publish, may_subscribe, present_members
from parley.protocol.group.roster import Group


def user_permissions(group: Group, now: int, domain: str | None = None) -> dict[str, object]:
    """For each member by name, the `pub` and `sub` claims of its JWT."""
    names = Names(group.id, jetstream_api(domain))
    info = f"{names.api_prefix}.STREAM.INFO."
    stream = re.compile(rf"parley-{group.id}-\w+\.({re.escape(names.root)}\.)?")

    def shorten(subject: str) -> str:
        return stream.sub(lambda found: "*.*.*." if found[1] else "*.", subject)

    users: dict[str, object] = {}
    for member, (roles, _) in present_members(group, now).items():
        subjects = list(map(shorten, may_publish(names, member, roles, kinds_of(group))))
        if names.api("STREAM.INFO", "ballot") in subjects:
            subjects = [f"{info}*" if each.startswith(info) else each for each in subjects]
        users[member] = {
            "pub": {"allow": list(dict.fromkeys(subjects))},
            "sub": {"allow": may_subscribe(names, member)},
        }
    return users
