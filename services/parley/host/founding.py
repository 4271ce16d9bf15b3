"""Makes a host's folder: a certificate, two keys, and a group with those two members."""

import os

from parley import clock
from parley.files.cards import save_card
from parley.files.disk import make_folder, write_bytes
from parley.files.host import HostFolder
from parley.files.membership import load_group, load_secret, save_group, save_secret
from parley.host.certificate import make_certificate
from parley.protocol.choice.rules import Rule
from parley.protocol.choice.values import fold
from parley.protocol.errors import InputError
from parley.protocol.group import edits, revisions
from parley.protocol.group.cards import make_card
from parley.protocol.group.keys import SEED_BYTES, Secret
from parley.protocol.group.modes import ModeName
from parley.protocol.group.roster import Group, Role


def found(folder: HostFolder, name: str, ballots: ModeName | None, rule: Rule | None) -> Group:
    """The folder's group, which is made if there is none. An interrupted start can be repeated."""
    in_use = (folder.group, folder.key, folder.coordinator_key, folder.pin)
    if not folder.tls_key.exists() and (taken := [path for path in in_use if path.exists()]):
        raise InputError(f"{taken[0]} exists, and `parley host` did not make it; use a new folder")
    if folder.group.exists():
        return _same_group(folder, name, ballots, rule)
    if folder.exists():  # a new group would replace the certificate that members have pinned
        raise InputError(
            f"{folder.group} is missing; put it back, or take a member's with"
            " `parley group adopt FILE`"
        )
    group, now = edits.new_group(name, os.urandom, ballots, rule), clock.now()
    try:
        make_folder(folder.path)
    except OSError as error:
        raise InputError(f"cannot use {folder.path}: {error.strerror}") from None
    for path, pem in zip((folder.tls_key, folder.pin), make_certificate(), strict=True):
        write_bytes(path, pem)
    plan = revisions.plan_from(group, now)
    roles: tuple[Role, ...] = ("coordinator", "auditor")
    for role, path in zip(roles, (folder.coordinator_key, folder.key), strict=True):
        if not path.exists():
            save_secret(path, Secret([os.urandom(SEED_BYTES)]))
        card = make_card(role, load_secret(path).keys[0])
        plan = edits.add_member(plan, card, [role])
    save_card(folder.card, card, replace=True)  # the auditor's, like `folder.key`
    save_group(folder.group, group := revisions.revise(group, plan, now), replace=False)
    return group


def _same_group(
    folder: HostFolder, name: str, ballots: ModeName | None, rule: Rule | None
) -> Group:
    group = load_group(folder.group)
    if fold(name) != fold(group.name):
        raise InputError(f"{folder.path} holds the group {group.name!r}; use a new folder")
    for what, given, actual in (("ballots", ballots, group.ballots), ("rule", rule, group.rule)):
        if given not in (None, actual):
            raise InputError(
                f"this group has --{what} {actual}; `parley group set --{what}` changes that"
            )
    return group
