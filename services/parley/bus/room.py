"""On a broker with limits, a proposer first makes sure that its decision will be able to close."""

import asyncio
from collections.abc import Mapping

import msgspec

from parley.bus import api
from parley.bus.bus import Bus
from parley.bus.errors import Full
from parley.bus.stored import Stored
from parley.bus.streams import LOWERED_AT_MOST, largest_message
from parley.protocol.errors import LimitError
from parley.protocol.messages.proposals import VerifiedProposal
from parley.protocol.messages.shapes import Kind
from parley.protocol.messages.sizes import largest_messages

_USABLE = 0.8  # of a capped stream. The rest is for the decisions that are open
_ATTESTATION_BYTES = 1024


class _Limits(msgspec.Struct):
    max_msg_size: int = -1
    max_bytes: int = -1


async def store_proposal(
    bus: Bus, proposal: VerifiedProposal, data: bytes, headers: dict[str, str] | None
) -> Stored | None:
    """As `Bus.store`. A retry needs no room, and gets the proposal that is there."""
    try:
        await _require_room(bus, proposal, len(data))
    except (Full, LimitError):
        if earlier := await bus.read("proposal", proposal.id):
            return earlier
        raise
    return await bus.store("proposal", proposal.id, data, headers=headers)


async def _require_room(bus: Bus, proposal: VerifiedProposal, sealed_bytes: int) -> None:
    """It asks the broker only if the streams have caps, since their settings come with its time."""
    stream, largest = _limits(bus.clock.stream_config), None
    if 0 < stream.max_msg_size <= LOWERED_AT_MOST:
        largest = stream.max_msg_size
    if own := largest_message(bus.connection.link.max_payload):
        largest = min(own, largest or own)
    if largest is None and stream.max_bytes < 0:
        return
    sizes = largest_messages(proposal)
    for kind, size in {"proposal": sealed_bytes, **sizes}.items():
        if largest and size > largest:
            raise LimitError(
                f"this decision's {kind} would take up to {size:,} bytes, and the broker's"
                f" max_payload leaves {largest:,}; propose fewer or smaller options"
            )
    if stream.max_bytes > 0:
        await asyncio.gather(
            _require_free(bus, "ballot", sizes["ballot"] * len(proposal.owners)),
            _require_free(bus, "receipt", sizes["receipt"]),
            _require_free(bus, "audit", _ATTESTATION_BYTES),
            _require_free(bus, "confirm", _ATTESTATION_BYTES * len(proposal.roster.auditors)),
        )


async def _require_free(bus: Bus, kind: Kind, needed: int) -> None:
    found = await api.call(bus.connection, bus.names.api("STREAM.INFO", kind))
    cap = _limits(found.config).max_bytes
    if found.state and cap > 0 and found.state.bytes + needed > _USABLE * cap:
        raise Full(
            f"the broker has no room for this decision: its {kind} stream holds"
            f" {found.state.bytes:,} of {cap:,} bytes, a fifth is kept for open decisions, and"
            f" this one needs {needed:,}; its operator can raise --max-stream-bytes"
        )


def _limits(config: Mapping[str, object]) -> _Limits:
    return msgspec.convert(config, _Limits)
