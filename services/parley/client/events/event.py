"""One CloudEvents 1.0 event, in its JSON format."""

from typing import TypedDict

from parley.client.standing import Standing
from parley.protocol.decision.trust import Refuted
from parley.protocol.errors import CheckFailed
from parley.protocol.times import to_instant

CONFIRMED = "parley.decision.confirmed"
REFUTED = "parley.decision.refuted"


class Event(TypedDict):
    specversion: str
    id: str
    source: str
    type: str
    subject: str  # the decision's id
    time: str
    datacontenttype: str
    data: dict[str, object]


def confirmed_event(group_id: str, standing: Standing) -> Event:
    """Without verdicts even for a reader of them: events end up in logs and other systems."""
    data = standing.summary(transcript=False)
    return _event(group_id, standing.id, CONFIRMED, standing.closed or 0, data)


def refuted_event(group_id: str, id: str, fault: CheckFailed, time: int) -> Event:
    """It names no status or winner that a careless consumer could act on."""
    data: dict[str, object] = {
        "id": id,
        "status": "refuted",
        "confirmed": False,
        "decision": None,
        "code": fault.code,
        "reason": fault.detail,
        "culprit": fault.culprit,
        "refuted_by": fault.evidence.auditor if isinstance(fault, Refuted) else None,
    }
    return _event(group_id, id, REFUTED, time, data)


def _event(group_id: str, id: str, type: str, time: int, data: dict[str, object]) -> Event:
    return Event(
        specversion="1.0",
        id=f"{id}.{type.rpartition('.')[2]}",
        source=f"/parley/{group_id}",
        type=type,
        subject=id,
        time=to_instant(time).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        datacontenttype="application/json",
        data=data,
    )
