"""What a server has used so far."""

from __future__ import annotations

import time
from collections.abc import Callable, Coroutine, Sequence
from typing import NamedTuple

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families


class Usage(NamedTuple):
    at: float
    cpu_seconds: float
    megabytes: float


Meter = Callable[[], Coroutine[None, None, Usage]]


def of_processes(pids: Sequence[int]) -> Meter:
    """With their children."""

    async def read() -> Usage:
        family = [one for pid in pids for one in (psutil.Process(pid), *psutil.Process(pid).children(recursive=True))]
        cpu_seconds = sum(sum(one.cpu_times()[:2]) for one in family)
        return Usage(time.monotonic(), cpu_seconds, sum(one.memory_info().rss for one in family) / 1e6)

    return read


def as_reported(http: httpx.AsyncClient) -> Meter:
    """For a server elsewhere. Stages in other processes are not counted."""

    async def read() -> Usage:
        found = await metrics(http)
        return Usage(
            time.monotonic(), found["process_cpu_seconds_total",], found["process_resident_memory_bytes",] / 1e6
        )

    return read


async def metrics(http: httpx.AsyncClient) -> dict[tuple[str, ...], float]:
    """By name, and label values in the order of the labels' names."""
    families = text_string_to_metric_families((await http.get("/metrics")).text)
    return {
        (one.name, *(value for _, value in sorted(one.labels.items()))): one.value
        for family in families
        for one in family.samples
    }
