"""Logs go to stderr, as JSON lines unless it is a terminal. None holds a sheet, score or secret."""

import sys
from functools import cache
from typing import TYPE_CHECKING, cast

from parley.protocol.errors import ParleyError

if TYPE_CHECKING:
    from structlog.typing import FilteringBoundLogger, Processor


class _Stderr:
    """Whatever `sys.stderr` is at the time of writing."""

    def msg(self, line: str) -> None:
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()

    debug = info = warning = error = msg


class Complaint:
    """A trouble that is met again and again. It is logged only when its cause changes."""

    def __init__(self, level: str, event: str, **facts: object) -> None:
        self._level, self._event, self._facts = level, event, facts
        self.cause = ""  # empty while all is well

    def tell(self, cause: object) -> None:
        if str(cause) != self.cause:
            self.cause = str(cause)
            getattr(log(), self._level)(self._event, **self._facts, cause=self.cause)


def loggable(error: Exception) -> str:
    """Only Parley's own messages are known to hold no score or secret."""
    return str(error) if isinstance(error, ParleyError) else type(error).__name__


@cache
def log() -> "FilteringBoundLogger":
    """A program that has configured structlog itself keeps its own configuration."""
    import structlog  # slow to import, and most commands log nothing

    if structlog.is_configured():
        return cast("FilteringBoundLogger", structlog.get_logger("parley"))
    # Both renderers escape control characters in values.
    renderer: Processor = (
        structlog.dev.ConsoleRenderer(repr_native_str=True, sort_keys=False)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    stamp = structlog.processors.TimeStamper(fmt="iso")
    processors: list[Processor] = [structlog.processors.add_log_level, stamp, renderer]
    return cast("FilteringBoundLogger", structlog.wrap_logger(_Stderr(), processors).bind())
