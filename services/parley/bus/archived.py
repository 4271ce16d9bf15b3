"""A member's way to what has left the streams for the archive. See `parley.broker.archive`.

Audit records never leave. A decision's record dates it, so a member asks the archive only about
decisions that are old enough to be there, and a silent archive holds up no new one.
"""

import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

import msgspec

from parley.bus.broker_clock import BrokerClock
from parley.bus.connection import Connection
from parley.bus.errors import BusError, NoStream, Reconnected, Unreachable
from parley.bus.names import Names
from parley.bus.stored import Stored
from parley.protocol.errors import CheckFailed
from parley.protocol.group.roster import Role
from parley.protocol.messages.ballots import lacks_parcel
from parley.protocol.messages.shapes import Kind
from parley.runtime.recent import Recent

SHARED: tuple[Kind, ...] = ("proposal", "receipt", "confirm")  # any member may read these

_ALLOWANCE = 5_000  # for clocks that differ
_REMEMBERED = 4_096


class Retention(NamedTuple):
    """What the proposal stream's metadata tells members. Times are in milliseconds."""

    archive: str  # its id
    since: int  # when this was last changed
    keep: int  # nothing has left sooner than this after its decision's audit record...
    keep_ballots: int  # ...but for ballots and seeds

    @classmethod
    def of(cls, config: Mapping[str, object]) -> Self | None:
        text = msgspec.convert(config.get("metadata", {}), dict[str, str]).get("parley-retention/1")
        return msgspec.json.decode(text, type=cls) if text else None

    def metadata(self) -> dict[str, str]:
        return {"parley-retention/1": msgspec.json.encode(self).decode()}

    def of_kind(self, kind: Kind) -> int:
        return self.keep_ballots if kind in ("ballot", "seed") else self.keep


class Query(msgspec.Struct, omit_defaults=True):
    """For a slot, or for a sequence."""

    subject: str = ""
    kind: Kind = "proposal"
    seq: int = 0


class Answer(msgspec.Struct):
    message: Stored | None = None
    error: str = ""


def archive_subject(names: Names, token: str) -> str:
    """`shared`, an owner's token for its own ballots, or `ballots` for anyone's."""
    return f"{names.root}.archive.{token}"


def may_ask_archive(names: Names, member: str, roles: Collection[Role]) -> list[str]:
    tokens = {"owner": names.token(member), "coordinator": "ballots", "auditor": "ballots"}
    allowed = ["shared", *(tokens[role] for role in sorted(roles) if role in tokens)]
    return [archive_subject(names, token) for token in allowed]


class Archived:
    def __init__(
        self,
        connection: Connection,
        names: Names,
        member: str,
        clock: BrokerClock,
        read_record: Callable[[str], Awaitable[Stored | None]],
    ) -> None:
        self._connection, self._names, self._clock = connection, names, clock
        self._member, self._read_record = member, read_record
        self._unlogged_at: Recent[float] = Recent(_REMEMBERED)  # by the monotonic clock
        self._logged: Recent[tuple[int, int]] = Recent(_REMEMBERED)  # reconnects, and the time
        self._config, self._retention = clock.stream_config, Retention.of(clock.stream_config)

    async def retention(self) -> Retention | None:
        """It comes with each reading of the broker's clock, and so costs no request."""
        with suppress(NoStream):
            await self._clock.check()
        if (config := self._clock.stream_config) is not self._config:
            self._config, self._retention = config, Retention.of(config)
        return self._retention

    async def closed_long_ago(self, kind: Kind, id: str) -> int | None:
        """The time of the audit record, if the decision's messages of this kind may have left."""
        if kind == "audit" or (retention := await self.retention()) is None:
            return None
        keep = retention.of_kind(kind)
        age = max(keep - _ALLOWANCE, keep // 2)
        reconnects, logged = self._logged.get(id) or (None, 0)
        if reconnects != self._connection.reconnects:
            asked_at, last = time.monotonic(), self._unlogged_at.get(id)
            if last is not None and 1000 * (asked_at - last) < age:
                return None
            if (record := await self._read_record(id)) is None:
                self._unlogged_at.put(id, asked_at)
                return None
            self._logged.put(id, (self._connection.reconnects, logged := record.time))
        return logged if self._clock.now() - logged >= age else None

    async def read(self, kind: Kind, id: str, member: str | None) -> Stored | None:
        """The first message of a slot, which stands whatever has been put there since."""
        if kind == "seed" or await self.closed_long_ago(kind, id) is None:
            return None
        token = "shared"
        if kind == "ballot":
            token = self._names.token(member) if member == self._member else "ballots"
        found = await self._ask(token, Query(self._names.slot(kind, id, member)))
        if found and kind == "ballot" and member != self._member and lacks_parcel(found.data):
            raise BusError(f"the parcels of {id} are gone, since it is archived")  # not invalid
        return found

    async def is_spent(self, stored: Stored, role: Role) -> bool:
        """Whether a delivery is not to be handled, since its decision closed long ago.

        The broker takes a second proposal once the first has left its slot. Here it ends.
        """
        if stored.kind not in ("proposal", "ballot"):
            return False
        if (closed := await self.closed_long_ago("ballot", stored.id)) is None:
            return False
        if stored.kind == "proposal" and stored.time > closed:
            raise CheckFailed("archived_id", "this id has been decided, and is never decided again")
        return role == "coordinator"

    async def read_seq(self, kind: Kind, seq: int) -> Stored | None:
        if kind not in SHARED or await self.retention() is None:
            return None
        return await self._ask("shared", Query(kind=kind, seq=seq))

    async def _ask(self, token: str, query: Query) -> Stored | None:
        subject = archive_subject(self._names, token)
        try:
            frame = await self._connection.request(subject, msgspec.msgpack.encode(query))
            answer = msgspec.msgpack.decode(frame.data, type=Answer)
        except Unreachable as error:
            if isinstance(error, Reconnected) or not self._connection.is_up:
                raise
            raise Unreachable(
                "the broker's archive does not answer; is `parley broker archive` running?"
            ) from None
        except ValueError:
            raise BusError(f"the reply to {subject} is not an archive's") from None
        if answer.error:
            raise BusError(f"the broker cannot read its archive: {answer.error}")
        return answer.message
