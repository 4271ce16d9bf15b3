"""A daemon's `/healthz` and Prometheus `/metrics`. Neither shows a name, title or score."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from parley.bus.connection import Connection
from parley.protocol.errors import InputError
from parley.runtime import counters
from parley.runtime.logs import log

_COUNTERS = {
    "decisions": ("status", "Decisions that this worker closed"),
    "proposals": ("answer", "Proposals that this owner was asked"),
    "confirmations": ("result", "Receipts that this auditor judged"),
    "alarms": ("check", "Faults that this member found in a receipt or in the audit log"),
    "messages_dropped": ("check", "Messages that did not verify"),
    "retries": ("kind", "Messages that will be handled again after an error"),
}


class _Readings(Collector):
    def __init__(self, connection: Callable[[], Connection | None]) -> None:
        self._connection = connection

    def is_up(self) -> bool:
        return (connection := self._connection()) is not None and connection.is_up

    def collect(self) -> Iterable[Metric]:
        yield GaugeMetricFamily("parley_connected", "1 while logged in to a broker", self.is_up())
        reconnects = connection.reconnects if (connection := self._connection()) else 0
        yield CounterMetricFamily("parley_reconnects", "Connections regained", reconnects)
        totals = counters.totals.copy()
        for name, (label, meaning) in _COUNTERS.items():
            family = CounterMetricFamily(f"parley_{name}", meaning, labels=[label])
            for (counted, value), total in totals.items():
                if counted == name:
                    family.add_metric([value], total)
            yield family


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve_metrics(address: str, connection: Callable[[], Connection | None]) -> Iterator[None]:
    """`address` is PORT, which listens on loopback, or HOST:PORT."""
    registry, readings = CollectorRegistry(), _Readings(connection)
    registry.register(readings)
    ProcessCollector(registry=registry)
    metrics = make_wsgi_app(registry)

    def route(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return list(metrics(environ, respond))
        status = "200 OK" if readings.is_up() else "503 Service Unavailable"
        status = status if environ["PATH_INFO"] == "/healthz" else "404 Not Found"
        respond(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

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
