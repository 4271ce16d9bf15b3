"""The host's side of a change: it keeps the group that it wants, offers it, and dates it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from parley.bus.changes import ChangeStream, open_changes
from parley.bus.endpoint import Endpoint
from parley.files.disk import file_version
from parley.files.folder import Folder
from parley.files.locks import try_lock
from parley.files.membership import load_group, load_secret, save_group
from parley.protocol.errors import InputError, ParleyError
from parley.protocol.group import edits, offers
from parley.protocol.group.cards import Card
from parley.protocol.group.keys import Keys, Secret
from parley.protocol.group.revisions import Plan, why_incomplete
from parley.protocol.group.roster import Group, Role
from parley.runtime.logs import Complaint, log

_LOOK_EVERY = 0.2


class Offering:
    """Works on the host's folder. Any process may make an offer, and one `run`s to send it."""

    def __init__(self, folder: Folder) -> None:
        if not folder.is_hosts():
            raise InputError("only the host changes this group; ask it to")
        self._folder = folder
        self._wanted, self._logins = folder.path / "offered.toml", folder.path / "logins.toml"

    def offered(self) -> Group:
        """The group as it will be once every member has accepted, without dates."""
        return offers.latest(
            load_group(self._wanted if self._wanted.exists() else self._folder.group)
        )

    def write_logins(self) -> Path:
        """The group file for the broker, which goes by the offer in whom it lets in."""
        logins = offers.admitted(load_group(self._folder.group), self.offered())
        if not self._logins.exists() or load_group(self._logins) != logins:
            save_group(self._logins, logins)
        return self._logins

    async def change(self, edit: Callable[[Plan], Plan]) -> tuple[Group, Group]:
        """Add to the offer, which everyone must then accept anew. Gives the copy and the offer."""
        async with self._locked():
            own = load_group(self._folder.group)
            wanted = offers.offerable(own, edit({0: self.offered()})[0])
            self._require_own_members(own, wanted)
            save_group(self._wanted, wanted)
            self.write_logins()
        return own, wanted

    async def admit(self, card: Card, roles: Sequence[Role]) -> tuple[Group, Group]:
        def add(plan: Plan) -> Plan:
            is_repeat = any((m.name, m.keys) == (card.name, card.keys) for m in plan[0].members)
            return plan if is_repeat else edits.add_member(plan, card, roles)

        return await self.change(add)

    async def withdraw(self) -> tuple[Group, Group]:
        return await self.change(lambda _: {0: offers.latest(load_group(self._folder.group))})

    def forget(self) -> None:
        """For a copy that is replaced, whose offer would undo each change that it lacked."""
        self._wanted.unlink(missing_ok=True)

    async def run(self, endpoint: Endpoint) -> None:
        """Keep the offer on the broker, and date it once all have accepted. Until cancelled."""
        folder, trouble = self._folder, Complaint("error", "offer_failed")
        async with open_changes(endpoint, folder, folder.coordinator_key, persist=True) as stream:
            seen, waits = None, False
            while True:
                try:
                    news = [file_version(self._wanted), stream.connection.reconnects]
                    news.append(await self._messages(stream) if waits else None)
                    if news != seen:
                        waits, seen, trouble.cause = await self._step(stream), news, ""
                except ParleyError as error:
                    trouble.tell(error)
                await asyncio.sleep(_LOOK_EVERY)

    async def _messages(self, stream: ChangeStream) -> int:
        return (await stream.state())[1]

    async def _step(self, stream: ChangeStream) -> bool:
        """True if an offer still waits."""
        while True:
            own, wanted, secrets = await stream.catch_up(), self.offered(), self._secrets()
            async with self._locked():
                self.write_logins()
            offer = offers.open_offer(own, offers.make_offer(own, wanted, self._host_keys(own)))
            for member in wanted.members:  # first, so that no offer seems to wait for the host
                keys = offers.keys_for(member, secrets)
                if keys and not await stream.acceptance(offer, member.name):
                    acceptance = offers.make_acceptance(offer, keys, (await stream.state())[0])
                    await stream.write(stream.names.acceptance(member.name), acceptance)
            if await stream.read(stream.names.offer) != offer.message:
                await stream.write(stream.names.offer, offer.message)
            if wanted == offers.latest(own):
                return False
            waiting = await stream.waiting(offer)
            if waiting.missing or why_incomplete(wanted, 0):
                log().info("offered", fingerprint=offer.fingerprint, waits_for=waiting.missing)
                return True
            async with self._locked():  # or a newcomer could be handed the copy that this ends
                if self.offered() == wanted:
                    change = offers.make_change(offer, waiting.acceptances, self._host_keys(own))
                    await stream.date(own, change)
                    await stream.catch_up()

    def _secrets(self) -> list[Secret]:
        return [load_secret(self._folder.coordinator_key), load_secret(self._folder.key)]

    def _host_keys(self, own: Group) -> Keys:
        if keys := offers.keys_for(offers.host_of(own), self._secrets()):
            return keys
        raise InputError(f"{self._folder.coordinator_key} is not the key of the coordinator")

    def _require_own_members(self, own: Group, wanted: Group) -> None:
        secrets = self._secrets()

        def places(group: Group) -> dict[str, tuple[Role, ...]]:
            return {m.name: m.roles for m in group.members if offers.keys_for(m, secrets)}

        for name, roles in places(offers.latest(own)).items():
            if places(wanted).get(name) != roles:
                raise InputError(
                    f"the host runs {name!r}, which keeps its role and a key from here"
                )

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        with (self._folder.path / "offered.lock").open("w") as lock:
            while not try_lock(lock.fileno()):
                await asyncio.sleep(0.02)
            yield
