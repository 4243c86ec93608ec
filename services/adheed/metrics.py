"""Every Prometheus metric. Labels have a fixed set of values, and none names a viewer."""

import os
from collections.abc import Iterator
from contextlib import suppress

import psutil
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

# With several workers, this variable names the folder in which prometheus_client keeps the values of each.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

SESSIONS_ACTIVE = Gauge("adheed_sessions_active", "Sessions open now", ["source"], multiprocess_mode="livesum")
SESSIONS_REFUSED = Counter("adheed_sessions_refused", "Sessions refused because the server was full")
SESSIONS_ENDED = Counter("adheed_sessions_ended", "Sessions of studies that have ended", ["ending"])
FRAMES = Counter(
    "adheed_frames",
    "Frames received, by outcome: analysed, skipped (between ticks or between ads), shed (the worker was overloaded), "
    "dropped (the face stage was behind), undecodable",
    ["outcome"],
)
PACKETS_DROPPED = Counter("adheed_packets_dropped", "Video packets dropped because one viewer sent too many at once")
LOAD = Gauge(
    "adheed_load", "The share of its core that the busiest worker's sessions need", multiprocess_mode="livemax"
)
ANALYSIS_RATE = Gauge(
    "adheed_analysis_rate", "Frames analysed in a second by the slowest worker", multiprocess_mode="livemin"
)
MESSAGES_DROPPED = Counter("adheed_messages_dropped", "Live verdicts not sent because the client was not reading")
VERDICTS = Counter("adheed_verdicts", "Final verdicts", ["state"])
STAGE_SECONDS = Histogram(
    "adheed_stage_seconds", "Time for one call to a stage", ["stage"], buckets=[2**n / 1000 for n in range(12)]
)
STAGE_BATCH = Histogram(
    "adheed_stage_batch", "Jobs in one call to a stage", ["stage"], buckets=[2**n for n in range(9)]
)
STORE_ERRORS = Counter("adheed_store_errors", "Writes of live sessions that had to wait for the store")
WEBHOOKS = Counter("adheed_webhooks", "Tries at a webhook: delivered, failed or given_up", ["outcome"])
STAGE_ERRORS = Counter("adheed_stage_errors", "Calls to a stage that failed or ran out of time", ["stage"])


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
