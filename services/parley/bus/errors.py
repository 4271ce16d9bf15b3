"""What can go wrong between a member and the broker."""

from parley.protocol.errors import ParleyError


class BusError(ParleyError):
    pass


class Unreachable(BusError):
    """No answer came in time. A message that was being sent may still have been stored."""


class Reconnected(Unreachable):
    """The connection was lost and is back, so what the broker showed before may be gone."""


class Refused(BusError):
    """The broker does not accept this key, or does not let it do this."""


class NoStream(BusError):
    """The broker has no such stream: it was never created, or it was deleted."""


class Full(BusError):
    """The stream or the disk has no room. Nothing that was stored before is lost."""
