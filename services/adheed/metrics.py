"""Every Prometheus metric. Labels have a fixed set of values, and none names a viewer, a study or a tenant."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import TypeVar

import psutil
from prometheus_client import (
    PROCESS_COLLECTOR,
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
    start_http_server,
)
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from adheed.errors import AdheedError
from adheed.verdicts.marks import Mark
from adheed.verdicts.rule import State, Verdict

Labelled = TypeVar("Labelled", Counter, Gauge, Histogram)

# With several workers, this variable names the folder in which prometheus_client keeps the values of each.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_LIVE, _PASSES = ("webrtc", "grpc"), ("live", "final")
_DOUBLING_SECONDS = [2**n / 1000 for n in range(12)]

disable_created_metrics()  # type: ignore[no-untyped-call]


def _from_zero(metric: Labelled, *values: Sequence[str]) -> Labelled:
    """A series that first appears at 1 shows no increase, so the first fault of a kind would raise no alert."""
    for labels in itertools.product(*values):
        metric.labels(*labels)
    return metric


def _counter(name: str, text: str, **labels: Sequence[str]) -> Counter:
    return _from_zero(Counter(f"adheed_{name}", text, list(labels)), *labels.values())


BUILD = Gauge("adheed_build_info", "The version that runs", ["version"], multiprocess_mode="livemax")
BUILD.labels(version("adheed")).set(1)
PROFILE = Gauge(
    "adheed_profile_info",
    "The server's models and thresholds",
    ["model_version", "profile_version"],
    multiprocess_mode="livemax",
)
PROVIDER = Gauge("adheed_provider_info", "Where the face models run", ["provider"], multiprocess_mode="livemax")
REMOTE_STAGE = Gauge("adheed_remote_stage_info", "The stages called over gRPC", ["stage"], multiprocess_mode="livemax")
WORKERS = Gauge("adheed_workers", "Workers that are up", multiprocess_mode="livesum")
DRAINING = Gauge("adheed_draining", "1 after SIGTERM", multiprocess_mode="livemax")
LOAD = Gauge("adheed_load", "Cores that the sessions need; a worker is full at 0.85", multiprocess_mode="livesum")
ANALYSIS_RATE = Gauge("adheed_analysis_rate", "Frames a second, at the slowest worker", multiprocess_mode="livemin")
LOOP_LAG = Histogram("adheed_event_loop_lag_seconds", "How late a timer fires", buckets=_DOUBLING_SECONDS)

SESSIONS_ACTIVE = _from_zero(
    Gauge("adheed_sessions_active", "Connections and uploads now", ["source"], multiprocess_mode="livesum"),
    (*_LIVE, "upload"),
)
SESSIONS_BUFFERING = Gauge("adheed_sessions_buffering", "Sessions waiting for the store", multiprocess_mode="livesum")
SESSIONS_REFUSED = _counter(
    "sessions_refused", "Connections refused", cause=("limit", "overload", "draining", "store", "face_stage")
)
SESSIONS_ENDED = _counter(
    "sessions_ended", "Sessions of studies that have ended", ending=("completed", "declined", "failed", "abandoned")
)
SESSIONS_UNSTORED = Counter("adheed_sessions_unstored", "Connections whose end was lost, as the store stayed away")
CONNECTIONS_ENDED = _counter(
    "connections_ended",
    "By the client, by its silence, by never connecting, by us (ended, erased, taken over or too long), or by a fault",
    source=_LIVE,
    cause=("client", "silence", "ice_failed", "server", "draining", "error"),
)

FRAMES = _counter(
    "frames",
    "Frames received: analysed, skipped (between ticks or ads), shed (overload), dropped (stage behind), undecodable",
    outcome=("analysed", "skipped", "shed", "dropped", "undecodable"),
)
PACKETS_DROPPED = Counter("adheed_packets_dropped", "Video packets dropped because one viewer sent too many at once")
MESSAGES_DROPPED = Counter("adheed_messages_dropped", "Live verdicts not sent because the client was not reading")
_VERDICTS = _counter("verdicts", "Verdicts", kind=_PASSES, state=list(State))
_REASONS = _counter(
    "verdict_reasons", "Reasons and causes in verdicts", kind=_PASSES, reason=[mark.word for mark in Mark if mark]
)
VERDICT_LAG = _from_zero(
    Histogram(
        "adheed_verdict_lag_seconds",
        "From the end of a second to its live verdict, of which 0.9 s is by design",
        ["source"],
        buckets=(0.9, 1, 1.1, 1.2, 1.3, 1.5, 2, 3, 5),
    ),
    _LIVE,
)

# `side` is "caller" in the service, which counts the network too, and "server" in a stage's own process.
STAGE_SECONDS = Histogram("adheed_stage_seconds", "Time for one call", ["stage", "side"], buckets=_DOUBLING_SECONDS)
STAGE_BATCH = Histogram("adheed_stage_batch", "Jobs in one call", ["stage", "side"], buckets=[2**n for n in range(9)])
STAGE_ERRORS = Counter("adheed_stage_errors", "Calls that failed or ran out of time, after retries", ["stage", "side"])
STORE_ERRORS = Counter("adheed_store_errors", "Calls to the store that failed")
WEBHOOKS = _counter("webhooks", "Tries at a webhook", outcome=("delivered", "failed", "given_up"))


def count(verdict: Verdict) -> None:
    kind = _PASSES[verdict.final]
    _VERDICTS.labels(kind, verdict.state).inc()
    for mark in (verdict.cause,) if verdict.cause else verdict.reasons:
        _REASONS.labels(kind, mark.word).inc()


class _Workers(Collector):
    """The usual process metrics, summed over the workers."""

    def collect(self) -> Iterator[Metric]:
        cpu_seconds = memory_bytes = files = 0.0
        for worker in psutil.Process(os.getppid()).children():
            with suppress(psutil.Error):
                memory_bytes, files = memory_bytes + worker.memory_info().rss, files + worker.num_fds()
                cpu_seconds += sum(worker.cpu_times()[:2])
        ended = sum(psutil.Process(os.getppid()).cpu_times()[2:4])
        yield CounterMetricFamily("process_cpu_seconds", "CPU time of all workers", cpu_seconds + ended)
        yield GaugeMetricFamily("process_resident_memory_bytes", "Memory of all workers", memory_bytes)
        yield GaugeMetricFamily("process_open_fds", "Files and sockets of all workers", files)


def exposition() -> bytes:
    if SHARED_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_Workers())
    return generate_latest(registry)


def forget_worker(pid: int | None) -> None:
    """Its gauges go; its counts stay."""
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


def serve_for_stage(host: str, port: int) -> int:
    """Without the service's metrics, whose zeros would read as facts. Gives the port."""
    registry = CollectorRegistry()
    for collector in (PROCESS_COLLECTOR, BUILD, PROVIDER, STAGE_SECONDS, STAGE_BATCH, STAGE_ERRORS):
        registry.register(collector)
    try:
        return int(start_http_server(port, host, registry)[0].server_port)
    except OSError as error:
        raise AdheedError(f"cannot listen for metrics on port {port}: {error.strerror}") from error
