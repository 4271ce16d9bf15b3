"""Joining a hosted group with an invitation's code."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from parley import clock
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Refused
from parley.bus.invitations import as_newcomer, fetch_certificate, join_subject
from parley.client.changes import Changes
from parley.files.cards import save_card
from parley.files.disk import StrPath, make_folder, write_bytes
from parley.files.folder import Folder
from parley.files.membership import load_group, load_secret, save_group, save_secret
from parley.owner.records import Records
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group import edits
from parley.protocol.group.cards import Card, is_fingerprint, make_card
from parley.protocol.group.invitations import Code, JoinReply, JoinRequest
from parley.protocol.group.keys import SEED_BYTES, Secret
from parley.protocol.group.revisions import group_fingerprint, why_incomplete
from parley.protocol.group.roster import Group, parse_group
from parley.protocol.times import to_instant

_GRACE = 5.0  # for a code so new that the broker has yet to load its login


class _Unreadable(Refused):
    """The reply may be a welcome."""


class Welcome(NamedTuple):
    """What the host says the group is. Only comparing its fingerprint shows that to be true."""

    address: str
    card: Card
    group: Group  # as it is
    offered: Group  # with the newcomer, once every member has accepted it

    @property
    def can_decide(self) -> bool:
        return why_incomplete(self.offered, 0) is None

    @property
    def fingerprint(self) -> str:
        return group_fingerprint(self.offered, 0)

    def require_known_as(self, fingerprint: str) -> None:
        """Check the digits of a member, who sees the group with or without the newcomer."""
        (before,) = edits.remove_member({0: self.offered}, self.card.name).values()
        known = (self.fingerprint, group_fingerprint(before, 0))
        if not any(is_fingerprint(fingerprint, each) for each in known):
            detail = "the host shows a group with another fingerprint; nothing was accepted"
            raise CheckFailed("wrong_fingerprint", detail)

    def who_sees_what(self) -> list[str]:
        """Sentences for the person who must agree."""
        roster = self.offered.at(0)
        roles = " and ".join(roster.members[self.card.name].roles)
        lines = [
            f"You join as {self.card.name!r}: {roles}. No sheet ever leaves its owner.",
            f"The host at {self.address} runs the broker, the coordinator and an auditor.",
        ]
        if roster.mode.operators_read:
            lines.append(
                "It sees every option, verdict and outcome. Verdicts can give limits away."
            )
        else:
            lines.append("It sees who takes part and when, but no option, verdict or winner.")
        if roster.mode.participants_read:
            lines.append("The owners and the proposer see every verdict too.")
        lines.append("A host that is also an owner, or that an owner helps, sees all verdicts.")
        return lines


class Joining:
    """Call `look`, then `agree`, and `accept` once the members have compared the fingerprint.

    `look` uses up the code for anyone else. With the same folder, it can be tried again.
    """

    def __init__(self, code: str, data: StrPath) -> None:
        self._code, self.folder = Code.parse(code), Folder(data)
        self._server = f"tls://{self._code.address}"
        if self.folder.exists():
            raise InputError(f"{self.folder.path} is a member's folder already; use a new one")

    async def look(self) -> Welcome:
        """Make the key, hand in its card, and hear about the group. Only the key is saved."""
        code, folder = self._code, self.folder
        if folder.group.exists() and load_group(folder.group).id != code.group_id:
            raise InputError(f"{folder.group} is another group's file; use a new folder")
        self._certificate = await fetch_certificate(code.address, code.certificate_sha256)
        made = [path for path in (folder.key, folder.path) if not path.exists()]
        if folder.key in made:
            try:
                make_folder(folder.path)
            except OSError as error:
                raise InputError(f"cannot use {folder.path}: {error.strerror}") from None
            save_secret(folder.key, Secret([os.urandom(SEED_BYTES)]))
        self._card = make_card(code.name, load_secret(folder.key).keys[0])
        try:
            self._shown = await self._hand_in(agreed=False)
        except _Unreadable:
            raise  # as after silence, the key stays, since the host may have taken its card
        except Refused:
            for path in made:
                path.rmdir() if path.is_dir() else path.unlink()
            raise
        return self._shown

    async def agree(self) -> Welcome:
        """Have the host offer this member to the group, and save the folder."""
        welcome, folder = await self._hand_in(agreed=True), self.folder
        if _terms(welcome) != _terms(self._shown):
            raise Refused("the host has changed who sees what since you looked; join again")
        if "owner" in welcome.offered.at(0).members[welcome.card.name].roles:
            make_folder(folder.sheets)
            # A blind proposal that is older than an owner's records would wait for its person.
            Records.create(folder.path, welcome.group.id, welcome.card.name).close()
        save_card(folder.card, welcome.card, replace=True)
        save_group(folder.group, welcome.group)
        folder.save(self._server, self._certificate)
        return welcome

    async def accept(self, welcome: Welcome) -> list[str]:
        """Accept the offered group, as `parley group adopt` does. Gives those who have yet to."""
        async with Changes(self.folder) as changes:
            await changes.until_offered(welcome.offered)
            waiting = await changes.accept(welcome.fingerprint)
        return list(waiting.missing) if waiting else []

    async def _hand_in(self, *, agreed: bool) -> Welcome:
        code, card = self._code, self._card
        data = await self._request(msgspec.json.encode(JoinRequest("parley-join/1", card, agreed)))
        try:
            reply = msgspec.json.decode(data, type=JoinReply)
        except (ValueError, RecursionError):
            raise _Unreadable("the host's reply cannot be read; is its Parley newer?") from None
        if reply.refusal is not None:
            raise Refused(f"the host refuses: {reply.refusal}")
        group, offered = parse_group(reply.group), parse_group(reply.offered)
        if {group.id, offered.id} != {code.group_id}:
            raise Refused("the host answered with another group than the code names")
        if (listed := offered.at(0).members.get(card.name)) is None or listed.keys != card.keys:
            raise Refused("the host answered with a group that does not hold your card")
        return Welcome(code.address, card, group, offered)

    async def _request(self, data: bytes) -> bytes:
        code, keys = self._code, self._code.keys
        has_expired = code.expires <= clock.now()  # only to explain: the host's clock decides
        with TemporaryDirectory(prefix="parley-join-") as scratch:
            write_bytes(pin := Path(scratch, "server.pem"), self._certificate.encode())
            endpoint = Endpoint(self._server, tls_pin=pin)
            try:
                async with as_newcomer(
                    endpoint, keys.login_seed, 0 if has_expired else _GRACE
                ) as connection:
                    subject = join_subject(code.group_id, keys.public.login)
                    return (await connection.request(subject, data)).data
            except Refused:
                time = to_instant(code.expires).isoformat(timespec="seconds")
                why = (
                    f"expired at {time}"
                    if has_expired
                    else "was altered, or replaced by a newer one"
                )
                raise Refused(f"this code {why}; ask the host for a new one") from None


def _terms(welcome: Welcome) -> object:
    """What the person agreed to. Other members may join meanwhile."""
    roster = welcome.offered.at(0)
    staff = [roster.members[name] for name in (*roster.coordinators, *roster.auditors)]
    return roster.ballots, welcome.group.ballots, staff, roster.members[welcome.card.name]
