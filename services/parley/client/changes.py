"""A member's side of a change to a hosted group: see what waits, and accept it."""

import asyncio
import time
from contextlib import AsyncExitStack
from typing import Self

import msgspec

from parley import clock
from parley.bus.changes import ChangeStream, Waiting, name_in, open_changes
from parley.bus.endpoint import Endpoint
from parley.bus.errors import Unreachable
from parley.files.cards import load_card
from parley.files.disk import StrPath
from parley.files.folder import Folder
from parley.files.membership import load_secret
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group import offers
from parley.protocol.group.cards import (
    Card,
    card_fingerprint,
    encode_card,
    is_fingerprint,
    parse_card,
)
from parley.protocol.group.revisions import why_incomplete
from parley.protocol.group.roster import Group

__all__ = ["Changes", "Waiting"]

_HOST_TAKES = 3.0  # seconds, to send an offer or date a change
_PAUSE = 0.1
_MOST_BACKDATING = 300_000


class Changes:
    """Use it in `async with`. It serves a newcomer too, whose copy does not list it yet."""

    def __init__(self, data: Folder | StrPath, endpoint: Endpoint | None = None) -> None:
        self.folder = folder = data if isinstance(data, Folder) else Folder.open(data)
        self.endpoint = endpoint or Endpoint.of_folder(folder)
        self.name = name_in(folder, folder.key)
        self._exits = AsyncExitStack()
        self.stream: ChangeStream

    async def __aenter__(self) -> Self:
        opening = open_changes(self.endpoint, self.folder, self.folder.key, quiet=True)
        self.stream = await self._exits.enter_async_context(opening)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    async def group(self) -> Group:
        """This member's copy, with every change that it has accepted and the host has dated."""
        return await self.stream.catch_up()

    async def waiting(self) -> Waiting | None:
        """Raises `CheckFailed` for an offer that is forged, invalid or made for another copy."""
        give_up = time.monotonic() + _HOST_TAKES
        while True:
            try:
                offer = await self.stream.offer()
                return await self.stream.waiting(offer) if offer else None
            except CheckFailed:
                # Just after a change, the offer that led to it is still there.
                if time.monotonic() > give_up:
                    raise
            await asyncio.sleep(_PAUSE)

    async def accept(self, fingerprint: str) -> Waiting | None:
        """Accept the offer that has this fingerprint. None if that was the last one needed."""
        waiting = await self._waiting_with(fingerprint)
        offer, (now, _) = waiting.offer, await self.stream.state()
        member, keys = offers.own_place(offer, load_secret(self.folder.key))
        if missing := why_incomplete(offer.group, 0):
            raise InputError(f"there is nothing to accept until more have joined: {missing}")
        if now < clock.now() - _MOST_BACKDATING:
            raise InputError("the broker's clock is over 5 minutes behind this one; set them right")
        acceptance = offers.make_acceptance(offer, keys, now)
        await self.stream.write(self.stream.names.acceptance(member.name), acceptance)
        give_up = time.monotonic() + _HOST_TAKES
        while (still := await self.waiting()) and not still.missing:
            if time.monotonic() > give_up:
                break
            await asyncio.sleep(_PAUSE)
        return still

    async def until_offered(self, wanted: Group) -> None:
        """For the host: wait until members can see the offer that it has just made."""
        give_up = time.monotonic() + _HOST_TAKES
        while True:
            waiting = await self.waiting()
            if wanted == (waiting.offer.group if waiting else offers.latest(self.stream.own)):
                return
            if time.monotonic() > give_up:
                raise Unreachable("the host has not sent the offer")
            await asyncio.sleep(_PAUSE)

    async def send_card(self) -> Card:
        """Hand the host the card of a rotated key. It takes it only by its fingerprint."""
        card = load_card(self.folder.card)
        if (await self.group()).holders_of(card.keys.sign):
            raise InputError("the group has this key; `parley keygen --rotate` makes a new one")
        await self.stream.write(self.stream.names.card(self.name), encode_card(card))
        return card

    async def sent_card(self, fingerprint: str) -> Card:
        """For the host. Whoever stole a key can send a card too, so a name is not enough."""
        for member in offers.latest(await self.group()).members:
            try:
                sent = await self.stream.read(self.stream.names.card(member.name))
                card = parse_card(msgspec.json.decode(sent or b""))
            except (ValueError, RecursionError):
                continue
            actual = card_fingerprint(card.name, card.keys)
            if card.name == member.name and is_fingerprint(fingerprint, actual):
                return card
        raise CheckFailed("wrong_fingerprint", "no member has sent a card with this fingerprint")

    async def _waiting_with(self, fingerprint: str) -> Waiting:
        if (waiting := await self.waiting()) is None:
            raise InputError("no change waits")
        if not is_fingerprint(fingerprint, waiting.fingerprint):
            detail = "the change that waits has another fingerprint; nothing was accepted"
            raise CheckFailed("wrong_fingerprint", detail)
        return waiting
