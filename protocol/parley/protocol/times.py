"""Times on the wire are whole milliseconds since 1970, UTC."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_YEAR_9000 = 221_845_392_000_000

Millis = Annotated[int, Meta(ge=0, le=_YEAR_9000)]
Instant = Annotated[datetime, Meta(tz=True)]


def to_millis(instant: datetime) -> int:
    """A time without an offset is in UTC, wherever it was given."""
    return (instant.replace(tzinfo=instant.tzinfo or UTC) - _EPOCH) // _MILLISECOND


def to_instant(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND
