"""Keeps a member's copy of a hosted group in step with the changes that it has accepted."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec

from parley.bus import api
from parley.bus.change_names import ChangeNames
from parley.bus.connection import RETRY_PAUSE, Connection
from parley.bus.endpoint import Endpoint
from parley.bus.errors import BusError, Refused, Unreachable
from parley.bus.link import Frame
from parley.bus.names import Names
from parley.bus.stored import parse_time
from parley.files.cards import load_card
from parley.files.disk import StrPath, file_version
from parley.files.folder import Folder
from parley.files.membership import Membership, load_group, load_secret, save_group
from parley.protocol.errors import CheckFailed, ParleyError
from parley.protocol.group import offers
from parley.protocol.group.offers import NOTICE, VerifiedOffer
from parley.protocol.group.revisions import group_fingerprint, is_draft
from parley.protocol.group.roster import Group
from parley.runtime.logs import Complaint, log
from parley.runtime.tasks import is_set_within

# A look that finds no change shows that none takes effect within NOTICE. Both are in seconds.
_GOOD_FOR = 0.8 * NOTICE / 1000
_LOOK_EVERY = 0.5 * NOTICE / 1000

_LOGIN_GRACE = 5.0  # for a newcomer whose login the broker has yet to load

_AT_ONCE = 32
_ONLY_ONCE = {"Nats-Expected-Last-Subject-Sequence": "0"}
_TAKEN = (10071, 10164)


class HostedMembership(Membership):
    """Its bus also follows the group's changes."""

    def __init__(self, folder: Folder, key: StrPath, *, early: bool = False) -> None:
        super().__init__(folder.group, key, early=early)
        self.folder, self.key = folder, key

    def look_again(self) -> None:
        """At the files, even within the same millisecond."""
        self._checked = -1


class Waiting(NamedTuple):
    """An offer that would change `own`, and the acceptances that it has, by member."""

    own: Group
    offer: VerifiedOffer
    acceptances: dict[str, bytes]

    @property
    def fingerprint(self) -> str:
        return self.offer.fingerprint

    @property
    def missing(self) -> list[str]:
        return [m.name for m in self.offer.group.members if m.name not in self.acceptances]


class ChangeStream:
    """One member's use of the stream. It needs no place in the group, which a newcomer lacks."""

    def __init__(
        self,
        connection: Connection,
        folder: Folder,
        key: StrPath,
        on_look: Callable[[], None] = lambda: None,
        *,
        quiet: bool = False,
    ) -> None:
        """`quiet` logs no change, for a command that tells its person itself."""
        self._on_look, self._quiet = on_look, quiet
        self.connection, self._path, self._key = connection, folder.group, key
        self._version = file_version(self._path)
        self._own = load_group(self._path)
        self._base = offers.base_of(self._own)
        self.names = ChangeNames(Names(self._own.id))
        self._looking, self._news, self._offered = asyncio.Lock(), asyncio.Event(), asyncio.Event()
        self._looked_at, self._reconnects = -math.inf, connection.reconnects
        self._refusal = Complaint("error", "change_refused")
        self._offer: tuple[bytes, str, VerifiedOffer] | None = None

    @property
    def own(self) -> Group:
        """The copy as it is on disk, where another process of this member may have changed it."""
        if (version := file_version(self._path)) != self._version:
            self._own = load_group(self._path)
            self._version, self._base = version, offers.base_of(self._own)
        return self._own

    async def catch_up(self) -> Group:
        """Take every change that has been dated. Raises `CheckFailed` for one that is wrong."""
        while True:
            own = self.own
            if (found := await self._get(self.names.change(self._base))) is None:
                return own
            new = offers.take_change(
                own, load_secret(self._key), found.data, parse_time(found.time)
            )
            if self.own is own:
                save_group(self._path, new)
                if not self._quiet:
                    fingerprint = group_fingerprint(offers.latest(new), 0)
                    log().info("group_changed", fingerprint=fingerprint)

    async def keep_up(self, max_age: float = _GOOD_FOR) -> None:
        """Catch up, unless nothing can have been missed."""
        if not self._is_doubtful(max_age):
            return
        async with self._looking:
            if self._is_doubtful(max_age):
                asked_at, reconnects = time.monotonic(), self.connection.reconnects
                if self._news.is_set():
                    self._looked_at = -math.inf
                    self._news.clear()
                try:
                    await self.catch_up()
                except CheckFailed as error:
                    self._refusal.tell(error)  # the copy stays as it is, and is still trusted
                self._looked_at, self._reconnects = asked_at, reconnects
                self._on_look()

    async def listen(self) -> None:
        def hear(frame: Frame) -> None:
            (self._offered if frame.subject.endswith(".offer") else self._news).set()

        await self.connection.subscribe(self.names.announcements, hear)

    async def until_offer(self, seconds: float) -> None:
        await is_set_within(self._offered, seconds)
        self._offered.clear()

    async def follow(self) -> None:
        """Look ahead of need, so that no decision waits for it. Runs until cancelled."""
        while True:
            await is_set_within(self._news, _LOOK_EVERY)
            try:
                await self.keep_up(0)
            except ParleyError:  # whoever needs the broker or the files reports that
                await asyncio.sleep(1)

    async def offer(self) -> VerifiedOffer | None:
        """The host's offer, unless it would change nothing. Raises `CheckFailed`."""
        found = await self._get(self.names.offer)
        own = await self.catch_up()
        if found is None:
            return None
        if self._offer is None or self._offer[:2] != (found.data, self._base):
            self._offer = (found.data, self._base, offers.open_offer(own, found.data))
        offer = self._offer[2]
        return None if offer.group == offers.latest(own) else offer

    async def acceptance(self, offer: VerifiedOffer, name: str) -> bytes | None:
        member = offer.group.at(0).members[name]
        found = await self._get(self.names.acceptance(name))
        is_valid = found and offers.accepted_at(offer, member, found.data) is not None
        return found.data if found and is_valid else None

    async def waiting(self, offer: VerifiedOffer) -> Waiting:
        own, names = self.own, [member.name for member in offer.group.members]
        found: list[bytes | None] = []
        for start in range(0, len(names), _AT_ONCE):
            window = names[start : start + _AT_ONCE]
            found += await asyncio.gather(*(self.acceptance(offer, name) for name in window))
        return Waiting(own, offer, {name: it for name, it in zip(names, found, strict=True) if it})

    async def read(self, subject: str) -> bytes | None:
        return found.data if (found := await self._get(subject)) else None

    async def write(self, subject: str, message: bytes) -> None:
        await api.call(self.connection, subject, message)

    async def date(self, own: Group, change: bytes) -> None:
        """A repeat must not replace it, since its timestamp gives the instant."""
        subject = self.names.change(offers.base_of(own))
        await api.call(self.connection, subject, change, _ONLY_ONCE, expect=_TAKEN)

    async def state(self) -> tuple[int, int]:
        """The broker's time, and a number that grows with each message."""
        reply = await api.call(self.connection, self.names.api("STREAM.INFO"))
        if reply.state is None:
            raise BusError("the broker does not describe the change stream")
        return parse_time(reply.ts), reply.state.last_seq

    def _is_doubtful(self, max_age: float) -> bool:
        return (
            self._news.is_set()
            or self._reconnects != self.connection.reconnects
            or time.monotonic() - self._looked_at >= max_age
        )

    async def _get(self, subject: str) -> api.Message | None:
        get, query = (
            self.names.api("STREAM.MSG.GET"),
            msgspec.json.encode({"last_by_subj": subject}),
        )
        return (await api.call(self.connection, get, query, expect=(api.NO_MESSAGE,))).message


def name_in(folder: Folder, key: StrPath) -> str:
    """Whose key this is. A newcomer is not in its copy yet, and has only its card to go by."""
    group = load_group(folder.group)
    for keys in load_secret(key).keys:
        if holders := group.holders_of(keys.public.sign):
            return holders[0].name
    return load_card(folder.card).name


def is_about_tls(error: Refused) -> bool:
    return "certificate" in str(error) or "TLS" in str(error)


def is_listed(folder: Folder, key: StrPath) -> bool:
    """Whether the copy is that of a group that can decide, and has this key."""
    group = load_group(folder.group)
    holders = (group.holders_of(keys.public.sign) for keys in load_secret(key).keys)
    return not is_draft(group) and any(holders)


@asynccontextmanager
async def open_changes(
    endpoint: Endpoint, folder: Folder, key: StrPath, *, persist: bool = False, quiet: bool = False
) -> AsyncIterator[ChangeStream]:
    inbox = Names(load_group(folder.group).id).inbox(name_in(folder, key))
    connection = Connection(endpoint, lambda: [k.login_seed for k in load_secret(key).keys], inbox)
    give_up = time.monotonic() + (_LOGIN_GRACE if persist or not is_listed(folder, key) else 0)
    while True:
        try:
            await connection.open(persist=persist)
            break
        except Refused as error:
            if time.monotonic() > give_up or is_about_tls(error):
                raise
        except Unreachable as error:  # the reload that adds a login drops whoever is logging in
            if time.monotonic() > give_up or not str(error).endswith("hung up"):
                raise
        await asyncio.sleep(RETRY_PAUSE)
    try:
        yield ChangeStream(connection, folder, key, quiet=quiet)
    finally:
        await connection.close()
