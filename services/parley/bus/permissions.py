"""What each member may do on the broker, and nothing more.

Each member has an account of its own that imports just these subjects. Publish permissions alone
are not enough: they do not cover reply subjects, through which a user in the streams' account can
have the server fill a rival's slot or delete a stream.
"""

from collections.abc import Collection, Iterator

from parley.bus.archived import may_ask_archive
from parley.bus.change_names import ChangeNames
from parley.bus.names import CONSUMES, JETSTREAM_API, KINDS, Names, kinds_of
from parley.bus.presence import presence_subject
from parley.bus.quotas import COUNTED
from parley.protocol.group.roster import Group, Role
from parley.protocol.messages.shapes import Kind

# Proposals and receipts are encrypted; the rest is for every member.
_OPEN_TO_MEMBERS: tuple[Kind, ...] = ("proposal", "receipt", "audit", "confirm")


def may_publish(
    names: Names, member: str, roles: Collection[Role], kinds: Collection[Kind] = KINDS
) -> list[str]:
    subjects = [
        names.api(operation, kind)
        for kind in _OPEN_TO_MEMBERS
        for operation in ("STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET")
    ]
    for role in sorted(roles):
        subjects += _for_role(names, member, role)
    if "seed" in kinds and "owner" in roles:
        subjects += (names.slots("seed", member), names.api("STREAM.MSG.GET", "seed"))
    return list(dict.fromkeys([*subjects, *may_ask_archive(names, member, roles)]))


def may_subscribe(names: Names, member: str) -> list[str]:
    return [f"{names.inbox(member)}.>", names.announcements()]


def _for_role(names: Names, member: str, role: Role) -> Iterator[str]:
    for kind in CONSUMES.get(role, ()):
        consumer = names.consumer(kind, role, member)
        yield from (consumer.pull, consumer.acks, consumer.acks_v2)
    if role != "observer":
        yield names.api("STREAM.INFO", "ballot")  # who has answered
    if role in ("coordinator", "auditor"):
        yield names.api("STREAM.MSG.GET", "ballot")
    match role:
        case "proposer":
            yield names.slots("proposal")
        case "owner":
            yield names.slots("ballot", member)
            yield f"{names.api('DIRECT.GET', 'ballot')}.{names.slots('ballot', member)}"
        case "coordinator":
            yield from (names.slots("receipt"), names.slots("audit"), names.clock())
        case "auditor":
            yield names.slots("confirm", member)


def present_members(group: Group, now: int) -> dict[str, tuple[set[Role], set[str]]]:
    """The roles and login keys of every member that has not been retired."""
    members: dict[str, tuple[set[Role], set[str]]] = {}
    for entry in group.members:
        if not entry.ended_by(now):
            roles, logins = members.setdefault(entry.name, (set(), set()))
            roles.update(entry.roles)
            logins.add(entry.keys.login)
    return members


def accounts(
    group: Group, admin_login: str, now: int, *, changes: bool = False, held: Collection[str] = ()
) -> dict[str, object]:
    """The entries for a nats-server `accounts` block. They hold no name that a user typed.

    `changes` adds what a hosted group needs. A user's JWT has no room for those subjects.
    `held` has the tokens of members that are over their quota, and may only read.
    """
    names, home = Names(group.id), f"parley-{group.id}"
    importers: dict[str, list[str]] = {}
    members: dict[str, object] = {}
    for member, (roles, logins) in present_members(group, now).items():
        account = f"{home}-{names.token(member)}"
        subjects = may_publish(names, member, roles, kinds_of(group))
        if changes:
            subjects += (*ChangeNames(names).may_publish(member, roles), presence_subject(names))
        imports: list[object] = [{"stream": {"account": home, "subject": names.announcements()}}]
        for subject in subjects:
            exported = subject.replace(names.api_prefix, JETSTREAM_API, 1)
            importers.setdefault(exported, []).append(account)
            imports.append({"service": {"account": home, "subject": exported}, "to": subject})
        if names.token(member) in held:
            slots = {names.slots(kind, member) for kind in COUNTED}
            subjects = [subject for subject in subjects if subject not in slots]
        permissions = {
            "publish": {"allow": subjects},
            "subscribe": {"allow": may_subscribe(names, member)},
        }
        members[account] = {
            "users": [{"nkey": login, "permissions": permissions} for login in sorted(logins)],
            "imports": imports,
        }
    exports: list[dict[str, object]] = [
        {"stream": names.announcements(), "accounts": list(members)}
    ]
    for subject, allowed in importers.items():
        replies = "stream" if ".MSG.NEXT." in subject else "singleton"
        exports.append({"service": subject, "accounts": allowed, "response_type": replies})
    streams = {"jetstream": "enabled", "users": [{"nkey": admin_login}], "exports": exports}
    return {home: streams, **members}
