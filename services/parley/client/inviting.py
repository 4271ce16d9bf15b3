"""A host's invitations. The running host notices each within a second."""

import hashlib
import os
import ssl
from collections.abc import Sequence
from contextlib import suppress

from parley import clock
from parley.client.offering import Offering
from parley.files.disk import StrPath
from parley.files.host import HostFolder, Invitation
from parley.files.text import read_text
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError
from parley.protocol.group import edits
from parley.protocol.group.cards import Card, make_card
from parley.protocol.group.invitations import SECRET_BYTES, Code
from parley.protocol.group.keys import SEED_BYTES, Keys
from parley.protocol.group.revisions import ROLES, plan_from
from parley.protocol.group.roster import Group, Role

_DAY = 86_400
_LONGEST_DAYS = 30


def invite(data: StrPath, name: str, roles: Sequence[Role], expires: float = _DAY) -> Code:
    """Send the member `code.encode()`, which is kept nowhere. It lasts for `expires` seconds.

    It replaces any earlier invitation for that name.
    """
    folder = HostFolder.open(data)
    if not 0 < expires <= _LONGEST_DAYS * _DAY:
        raise InputError(
            f"an invitation lasts for more than no time, and up to {_LONGEST_DAYS} days"
        )
    if not roles or not set(roles) <= set(ROLES):
        raise InputError(f"a member needs one or more of the roles {', '.join(ROLES)}")
    roles = tuple(role for role in ROLES if role in roles)
    group, stand_in = Offering(folder).offered(), make_card(name, Keys(os.urandom(SEED_BYTES)))
    with_newcomer(group, stand_in, roles)  # refuse now what would be refused at the join
    pin = hashlib.sha256(ssl.PEM_cert_to_DER_cert(read_text(folder.pin))).digest()
    name, until = stand_in.name, clock.now() + int(expires * 1000)
    code = Code(str(folder.place()), pin, group.id, name, until, os.urandom(SECRET_BYTES))
    cancel_invitation(data, name)
    login = code.keys.public.login
    folder.save_invitation(Invitation("parley-invitation/1", login, name, roles, until))
    return code


def open_invitations(data: StrPath) -> list[Invitation]:
    """Those with which someone can still join."""
    found = _invitations(HostFolder.open(data))
    waiting = (each for each in found if not each.admitted and each.expires > clock.now())
    return sorted(waiting, key=lambda each: fold(each.name))


def cancel_invitation(data: StrPath, name: str) -> None:
    for invitation in _invitations(folder := HostFolder.open(data)):
        if fold(invitation.name) == fold(name):
            folder.withdraw(invitation.login)


def _invitations(folder: HostFolder) -> list[Invitation]:
    found = []
    for login in folder.invitation_logins():
        with suppress(InputError):  # it has just expired
            found.append(folder.invitation(login))
    return found


def with_newcomer(offered: Group, card: Card, roles: Sequence[Role]) -> Group:
    (group,) = edits.add_member(plan_from(offered, 0), card, roles).values()
    group.at(0).require_sound()
    return group
