"""A whole group made in one place, for trying Parley out. Whoever makes it holds every secret."""

from collections.abc import Sequence

from parley.protocol.choice.rules import Rule
from parley.protocol.choice.values import fold
from parley.protocol.group.keys import SEED_BYTES, Random, Secret
from parley.protocol.group.modes import ModeName
from parley.protocol.group.roster import Group, Member, Role


def trial_group(
    owners: Sequence[str],
    random: Random,
    *,
    name: str = "Trial",
    rule: Rule = "egalitarian",
    ballots: ModeName = "sealed",
    auditors: int = 1,
) -> tuple[Group, dict[str, Secret]]:
    """The owners, and members named `proposer`, `coordinator`, `auditor`, `auditor 2`, …"""
    roles: dict[str, Role] = dict.fromkeys(owners, "owner")
    staff: list[Role] = ["proposer", "coordinator"]
    staff += ["auditor"] * auditors
    for role in staff:
        taken = set(map(fold, roles))
        candidates = (role, *(f"{role} {number}" for number in range(2, len(taken) + 3)))
        roles[next(candidate for candidate in candidates if candidate not in taken)] = role
    secrets = {member: Secret([random(SEED_BYTES)]) for member in roles}
    members = tuple(Member(who, (role,), secrets[who].public) for who, role in roles.items())
    return Group("parley-group/1", name, random(16).hex(), rule, ballots, None, members), secrets
