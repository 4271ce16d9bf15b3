"""A daemon's `/healthz` and Prometheus `/metrics`. Neither shows a name, title or score."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from parley.bus.bus import Bus
from parley.bus.errors import BusError
from parley.bus.names import KINDS
from parley.bus.open_decisions import count_open
from parley.daemon import health
from parley.protocol.errors import InputError
from parley.protocol.messages.shapes import Kind
from parley.runtime import counters
from parley.runtime.logs import log

_COUNTERS = {
    "decisions": ("status", "Decisions that this worker closed"),
    "proposals": ("answer", "Proposals that this owner was asked"),
    "confirmations": ("result", "Receipts that this auditor judged"),
    "alarms": ("check", "Faults that this member found in a receipt or in the audit log"),
    "messages_dropped": ("check", "Messages that did not verify"),
    "retries": ("kind", "Messages that will be handled again after an error"),
    "events": ("type", "Events that this watcher found"),
    "deliveries": ("result", "Tries to hand an event to a program or a webhook"),
}
_GAUGES = {
    "open_decisions": "Proposals in the group that have no receipt",
    "inbox": "Decisions that wait for this owner's person",
    "backlog": "Messages that wait for this daemon",
    "events_waiting": "Events that this watcher has yet to deliver",
    "events_set_aside": "Events that this watcher has given up on",
    "event_wait_seconds": "The longest that a waiting event has been failing",
}


async def _read_gauges(bus: Bus | None) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, read in counters.gauges:
        values[name] = values.get(name, 0) + read()
    if bus and bus.connection.is_up:
        with suppress(BusError, TimeoutError):
            async with asyncio.timeout(health.PATIENCE):
                values["open_decisions"] = await count_open(bus)
    return values


def _decision_seconds() -> Metric:
    bounds = [*(str(float(bound)) for bound in counters.DECISION_SECONDS), "+Inf"]
    return HistogramMetricFamily(
        "parley_decision_seconds",
        "From a proposal to its receipt, for those that this worker closed",
        buckets=list(zip(bounds, accumulate(counters.decisions_by_bucket), strict=True)),
        sum_value=sum(counters.seconds_by_bucket),
    )


class _Readings(Collector):
    def __init__(self, bus: Callable[[], Bus | None]) -> None:
        self._bus = bus

    def collect(self) -> Iterable[Metric]:
        bus = self._bus()
        is_up, reconnects = (bus.connection.is_up, bus.connection.reconnects) if bus else (False, 0)
        yield GaugeMetricFamily("parley_connected", "1 while logged in to a broker", is_up)
        yield CounterMetricFamily("parley_reconnects", "Connections regained", reconnects)
        totals = counters.totals.copy()
        for name, (label, meaning) in _COUNTERS.items():
            family = CounterMetricFamily(f"parley_{name}", meaning, labels=[label])
            for (counted, value), total in totals.items():
                if counted == name:
                    family.add_metric([value], total)
            yield family
        yield _decision_seconds()


class _Gauges(Collector):
    def __init__(self, bus: Callable[[], Bus | None], loop: asyncio.AbstractEventLoop) -> None:
        self._bus, self._loop = bus, loop

    def collect(self) -> Iterable[Metric]:
        reading = asyncio.run_coroutine_threadsafe(_read_gauges(self._bus()), self._loop)
        with suppress(TimeoutError):  # a gauge that cannot be read is left out
            for name, value in reading.result(health.PATIENCE + 1).items():
                yield GaugeMetricFamily(f"parley_{name}", _GAUGES[name], value)


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        pass


def _ask_health(
    bus: Bus | None, kinds: Callable[[], Sequence[Kind]], loop: asyncio.AbstractEventLoop
) -> str | None:
    """Asked in the daemon's own event loop, so that one that is stuck is not called healthy."""

    async def ask() -> str | None:
        return await health.why_unhealthy(bus, kinds())

    answer = asyncio.run_coroutine_threadsafe(ask(), loop)
    try:
        return answer.result(health.PATIENCE + 1)
    except TimeoutError:
        return "the daemon is too busy to answer"


@contextmanager
def serve_metrics(
    address: str, bus: Callable[[], Bus | None], kinds: Callable[[], Sequence[Kind]] = lambda: KINDS
) -> Iterator[None]:
    """`address` is PORT, which listens on loopback, or HOST:PORT. Health checks `kinds`."""
    registry, loop = CollectorRegistry(), asyncio.get_running_loop()
    registry.register(_Readings(bus))
    registry.register(_Gauges(bus, loop))
    ProcessCollector(registry=registry)
    metrics = make_wsgi_app(registry)

    def route(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return list(metrics(environ, respond))
        status, cause = "404 Not Found", None
        if environ["PATH_INFO"] == "/healthz":
            cause = _ask_health(bus(), kinds, loop)
            status = "503 Service Unavailable" if cause else "200 OK"
        respond(status, [("Content-Type", "text/plain")])
        return [f"{cause or status}\n".encode()]

    host, _, port = address.rpartition(":")
    try:
        server = make_server(host or "127.0.0.1", int(port), route, ThreadingWSGIServer, _Quiet)
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"cannot serve metrics on {address!r}: {error}") from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        log().info("metrics", host=server.server_address[0], port=server.server_port)
        try:
            yield
        finally:
            server.shutdown()
