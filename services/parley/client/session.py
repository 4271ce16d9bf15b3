"""One member's folder for a program that stays open, from before its group can decide."""

import asyncio
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Self

from parley import clock
from parley.bus.changes import is_listed, name_in
from parley.bus.errors import Unreachable
from parley.client.changes import Changes, Waiting
from parley.client.client import Client
from parley.client.listing import Listing, LiveInbox
from parley.client.member import Member
from parley.client.owner import Inbox, OwnerSession
from parley.files.disk import StrPath
from parley.files.folder import Folder
from parley.files.membership import load_group
from parley.owner.notices import Hook
from parley.owner.records import Records
from parley.owner.stand_in import StandIn
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group.identity import Identity
from parley.protocol.group.revisions import is_draft
from parley.protocol.group.roster import Group, Role
from parley.runtime.tasks import together

_LOOK_EVERY = 1.0
_AWAY = "the connection to the broker is lost; it comes back by itself"


class _ImpatientMember(Member):
    """A person is told at once that the broker is away, where a program would wait for it."""

    async def client(self, *, persist: bool = False) -> Client:
        if not (client := await super().client(persist=persist)).bus.connection.is_up:
            raise Unreachable(_AWAY)
        return client


class MemberSession:
    """`data` is a member's folder, or that of an owner's daemon. Use it in `async with`."""

    def __init__(self, data: StrPath) -> None:
        self.data = Path(data)
        self.folder = Folder(data) if Folder(data).exists() else None
        self._exits = AsyncExitStack()
        self._owner: OwnerSession | None = None
        self._inbox: LiveInbox | None = None
        self.must_accept = False  # whether a change waits for this member, as `attend` last saw
        self._changes: Changes | None = None
        self._connecting = asyncio.Lock()
        self._stand_in: StandIn | None = None
        self._is_listed = self.folder is None
        if self.folder:
            self.member = _ImpatientMember(data=data)
            self.name = name_in(self.folder, self.folder.key)
        else:
            found = self._closing(OwnerSession(data)).member
            self.member = _ImpatientMember(found.endpoint, group=found.group, key=found.key)
            self.name = self.member.membership.identity().name
        self._exits.push_async_callback(self.member.close)
        self.listing = Listing()
        self._exits.push_async_callback(self.listing.aclose)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    def identity(self) -> Identity | None:
        """None until the group can decide and lists this member, and once it has left."""
        if self.folder and not self._is_listed:
            self._is_listed = is_listed(self.folder, self.folder.key)
        with suppress(InputError):
            return self.member.membership.identity() if self._is_listed else None
        return None

    def holds(self, role: Role) -> bool:
        identity = self.identity()
        return identity is not None and identity.holds(role)

    def group(self) -> Group:
        """This member's own copy."""
        identity = self.identity()
        return identity.group if identity else load_group(self.member.group)

    def now(self) -> int:
        return self.member.membership.now() if self.identity() else clock.now()

    async def client(self) -> Client:
        self._require_identity()
        return await self.member.client()

    def owner(self) -> OwnerSession:
        (identity := self._require_identity()).require("owner")
        if self._owner is None:
            Records.create(self.data, identity.group.id, identity.name).close()
            self._owner = self._closing(OwnerSession(self.data, self.member))
        return self._owner

    async def inbox(self) -> Inbox:
        """As `OwnerSession.inbox`, but quick enough to ask every second."""
        if self._inbox is None:
            self._inbox = LiveInbox(self.owner())
            self._exits.push_async_callback(self._inbox.aclose)
        return await self._inbox.current()

    async def changes(self) -> Changes:
        async with self._connecting:
            if self._changes is None:
                self._changes = await self._exits.enter_async_context(Changes(self.data))
        if not self._changes.stream.connection.is_up:
            raise Unreachable(_AWAY)
        return self._changes

    async def waiting_change(self) -> Waiting | None:
        """Only a hosted group has any."""
        waiting = await (await self.changes()).waiting() if self.folder else None
        self.must_accept = bool(
            waiting and self.name in waiting.missing and not is_draft(waiting.offer.group)
        )
        return waiting

    async def attend(self, notify: Hook | None = None) -> None:
        """Until cancelled: follow the group's changes, and stand in for an owner's daemon."""
        await together(self._follow_changes(), self._stand_in_as_owner(notify))

    async def _follow_changes(self) -> None:
        while True:
            with suppress(ParleyError):  # whoever needs the broker reports that
                await self.waiting_change()
            await asyncio.sleep(_LOOK_EVERY)

    async def _stand_in_as_owner(self, notify: Hook | None) -> None:
        # An owner that has only just joined is told by its daemon when there is a group to accept.
        is_new_owner = self.identity() is None and self.folder and self.folder.sheets.is_dir()
        while not (is_new_owner or self.holds("owner")):
            await asyncio.sleep(_LOOK_EVERY)
        self._stand_in = StandIn(self.data, notify)
        await self._stand_in.run()

    @property
    def daemon_trouble(self) -> str:
        """Why the daemon that `attend` runs has stopped, or nothing."""
        return self._stand_in.trouble if self._stand_in else ""

    def _require_identity(self) -> Identity:
        if identity := self.identity():
            return identity
        if self._is_listed:
            return self.member.membership.identity()  # which says why not
        raise InputError("not every member has joined and accepted the group yet")

    def _closing(self, owner: OwnerSession) -> OwnerSession:
        self._exits.push_async_callback(owner.aclose)
        return owner
