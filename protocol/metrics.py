"""Serves a service's figures to Prometheus. They are read when it asks, and cost nothing until then."""

import json
import logging
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from msgspec import Meta
from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

log = logging.getLogger(__name__)

ServiceKind = Literal["hub", "worker", "node"]
Host = Annotated[str, Meta(pattern=r"^[\w.:%-]+\Z")]
Port = Annotated[int, Meta(ge=0, le=65_535)]

USUAL_PORTS: dict[ServiceKind, int] = {"hub": 9750, "worker": 9751, "node": 9752}
# Says where a service listens, in the form of Prometheus's `file_sd_configs`.
TARGET_FILE = "metrics.json"
IDLE_CLIENT_S = 10
HEED_STOP_EVERY_S = 0.1


class Reading(NamedTuple):
    # Follows `rollsight_`. A counter's ends in `_total`.
    name: str
    meaning: str
    value: float
    labels: Mapping[str, str] = {}


class MetricsSettings(Protocol):
    @property
    def metrics_host(self) -> str: ...

    @property
    def metrics_port(self) -> int | None: ...


def service_reading(kind: ServiceKind) -> Reading:
    return Reading("service", "Always 1. Says which kind of service this is.", 1, {"kind": kind})


@contextmanager
def serving_metrics(
    kind: ServiceKind, settings: MetricsSettings, folder: Path, read: Callable[[], Iterable[Reading]]
) -> Iterator[None]:
    """A port that cannot be had stops no inspection: it is logged, and Prometheus sees the target down."""
    registry = CollectorRegistry()
    registry.register(_Readings(read))
    ProcessCollector(registry=registry)
    try:
        server = _listen(kind, settings, MetricsHandler.factory(registry))
    except OSError as error:
        host, port = settings.metrics_host, settings.metrics_port or USUAL_PORTS[kind]
        log.error("Cannot serve metrics on %s, port %d: %s", host, port, error.strerror)
        server = None
    _note_target(folder / TARGET_FILE, server)
    if server is None:
        yield
        return
    log.info("The %s's metrics are at http://%s/metrics", kind, server.target)
    Thread(target=server.serve_forever, args=(HEED_STOP_EVERY_S,), name="metrics", daemon=True).start()
    with server:
        try:
            yield
        finally:
            server.shutdown()


class _Readings(Collector):
    def __init__(self, read: Callable[[], Iterable[Reading]]) -> None:
        self._read = read

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for reading in self._read():
            name = f"rollsight_{reading.name}"
            if name not in families:
                family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                families[name] = family(name, reading.meaning)
            families[name].add_sample(name, dict(reading.labels), reading.value)
        return families.values()


class _Server(ThreadingTCPServer):
    """prometheus-client's own waits for an idle client for ever, and for a name server when it starts."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, handler: type[BaseRequestHandler]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), handler)

    @property
    def target(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.settimeout(IDLE_CLIENT_S)
        super().finish_request(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.warning("Cannot answer a request for metrics: %r", sys.exc_info()[1])


def _listen(kind: ServiceKind, settings: MetricsSettings, handler: type[BaseRequestHandler]) -> _Server:
    if settings.metrics_port is not None:
        return _Server(settings.metrics_host, settings.metrics_port, handler)
    try:
        return _Server(settings.metrics_host, USUAL_PORTS[kind], handler)
    except OSError:
        return _Server(settings.metrics_host, 0, handler)


def _note_target(path: Path, server: _Server | None) -> None:
    try:
        path.write_text(json.dumps([{"targets": [server.target] if server else []}]))
    except OSError as error:
        log.warning("Cannot save %s: %s", path, error.strerror)
