"""Takes one card for each invitation, and offers its holder to the group."""

import asyncio
import os
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from parley import clock
from parley.bus.endpoint import Endpoint
from parley.bus.invitations import answer_newcomers, invitation_accounts
from parley.client.inviting import with_newcomer
from parley.client.offering import Offering
from parley.files.host import HostFolder, Invitation
from parley.files.membership import load_group
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.cards import Card, card_fingerprint, parse_card
from parley.protocol.group.invitations import JoinReply, JoinRequest
from parley.protocol.group.keys import SEED_BYTES, Keys
from parley.protocol.group.roster import Group
from parley.runtime.logs import log

_LOOK_EVERY = 0.1


class Reception:
    """A used invitation keeps its login until it expires, so that a second user is told why."""

    def __init__(self, folder: HostFolder, offering: Offering, group_id: str) -> None:
        self._folder, self._offering, self._group_id = folder, offering, group_id
        self._keys = Keys(os.urandom(SEED_BYTES))
        self._expiries: dict[str, int] = {}  # by login

    def accounts(self) -> dict[str, object]:
        logins = [login for login, expires in self._expiries.items() if expires]
        return invitation_accounts(self._group_id, self._keys.public.login, logins)

    async def follow_invitations(self, on_change: Callable[[], None]) -> None:
        """`parley invite` only writes a file. Notice it, and its expiry."""
        while True:
            expiries, now = {}, clock.now()
            for login in self._folder.invitation_logins():
                expires = self._expiries[login] if login in self._expiries else self._read(login)
                if 0 < expires <= now:
                    self._folder.withdraw(login)
                else:
                    expiries[login] = expires
            if expiries != self._expiries:
                self._expiries = expiries
                on_change()
            await asyncio.sleep(_LOOK_EVERY)

    def _read(self, login: str) -> int:
        """When it expires, or 0 if its file cannot be read."""
        try:
            return self._folder.invitation(login).expires
        except InputError as error:
            log().error("invitation_unreadable", cause=str(error))
            return 0

    async def serve(self, endpoint: Endpoint) -> None:
        await answer_newcomers(endpoint, self._group_id, self._keys.login_seed, self._answer)

    async def _answer(self, login: str, data: bytes) -> bytes:
        try:
            group, offered = await self._take_card(login, data)
            reply = JoinReply("parley-join/1", group=group, offered=offered)
        except ParleyError as error:
            log().warning("join_refused", cause=str(error))
            reply = JoinReply("parley-join/1", refusal=str(error))
        return msgspec.json.encode(reply)

    async def _take_card(self, login: str, data: bytes) -> tuple[Group, Group]:
        if login not in self._folder.invitation_logins():
            raise InputError("this code has expired, or a newer one has replaced it")
        invitation = self._folder.invitation(login)
        try:
            request = msgspec.json.decode(data, type=JoinRequest)
        except (ValueError, RecursionError):
            raise InputError("the host cannot read this request; is its Parley older?") from None
        card = parse_card(request.card)
        _require_open_to(invitation, card)
        offered = self._offering.offered()
        if not (is_listed := bool(offered.holders_of(card.keys.sign))) and invitation.admitted:
            raise InputError("this code was used, and its member has been removed since")
        if not is_listed and not request.agreed:
            offered = with_newcomer(offered, card, invitation.roles)
        if invitation.used_by is None:  # only now, since a refused newcomer drops its key
            self._folder.save_invitation(invitation := replace(invitation, used_by=card.keys))
        if invitation.admitted or not request.agreed:
            return load_group(self._folder.group), offered
        groups = await self._offering.admit(card, invitation.roles)
        self._folder.save_invitation(replace(invitation, admitted=True))
        log().info("joined", member=card.name, card=card_fingerprint(card.name, card.keys))
        return groups


def _require_open_to(invitation: Invitation, card: Card) -> None:
    if invitation.expires <= clock.now():
        raise InputError("this code has expired; ask the host for a new one")
    if invitation.used_by not in (None, card.keys):
        raise InputError(
            f"the code for {invitation.name!r} has been used already. If that was not you, tell"
            " the host at once"
        )
    if card.name != invitation.name:
        raise InputError("this code was altered: it was made for another name")
