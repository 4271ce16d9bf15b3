"""What a daemon does about changes to a hosted group: wait to join, and tell its person."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from parley.bus.changes import ChangeStream, HostedMembership, is_listed, name_in, open_changes
from parley.bus.endpoint import Endpoint, Servers
from parley.bus.errors import BusError
from parley.files.disk import StrPath
from parley.files.folder import Folder
from parley.files.membership import Membership
from parley.protocol.errors import CheckFailed, InputError
from parley.protocol.group.offers import NOTICE
from parley.protocol.group.revisions import is_draft
from parley.protocol.group.roster import Role
from parley.runtime.logs import log
from parley.runtime.tasks import together

Tell = Callable[..., None]  # takes an event, and its facts as keywords

_LOOK_TO_JOIN = 0.25
_LOOK_FOR_OFFERS = 5.0


def tell_log(event: str, **facts: object) -> None:
    log().warning(event, **facts)


async def joined(
    role: Role, server: Servers, group: StrPath, key: StrPath, tell: Tell = tell_log
) -> Membership:
    """A daemon's membership. In a hosted group, wait until it can decide and lists this member."""
    if (folder := Folder.holding(group)) is None:
        return Membership(group, key, early=True)
    if not is_listed(folder, key):
        log().info("waiting_to_join", cause="not every member has joined and accepted the group")
        async with open_changes(Endpoint.of(server), folder, key, persist=True) as stream:
            await stream.listen()
            await together(
                stream.connection.until_refused(),
                stream.follow(),
                _until_listed(stream, folder, key),
                tell_of_offers(stream, name_in(folder, key), tell),
            )
    elif not HostedMembership(folder, key, early=True).identity().holds(role):
        async with open_changes(Endpoint.of(server), folder, key) as stream:
            # It may have gained the role while it was away, or be about to.
            instant = max((await stream.catch_up()).changes, default=0)
            await asyncio.sleep(min(instant - (await stream.state())[0], NOTICE) / 1000)
    return HostedMembership(folder, key, early=True)


async def tell_of_offers(stream: ChangeStream, member: str, tell: Tell) -> None:
    """Once for each offer that waits for this member. Runs until cancelled."""
    told = None
    while True:
        with suppress(BusError, CheckFailed, InputError):  # `parley doctor` explains these
            offer = await stream.offer()
            if offer and offer != told and member in offer.group.at(0).members:
                if not is_draft(offer.group) and not await stream.acceptance(offer, member):
                    tell("change_waits", fingerprint=offer.fingerprint, run="parley group adopt")
                told = offer
        await stream.until_offer(_LOOK_FOR_OFFERS)


async def _until_listed(stream: ChangeStream, folder: Folder, key: StrPath) -> None:
    own = None
    while own is stream.own or not is_listed(folder, key):
        own = stream.own
        await asyncio.sleep(_LOOK_TO_JOIN)
