"""How soon adheed is of use, once the models are fetched, and what it costs while it is not used."""

from __future__ import annotations

import asyncio
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from adheed.bench import turns
from adheed.bench.turns import BenchPlan, Figures
from adheed.client import over_grpc
from adheed.load import local, usage
from adheed.simulate import portrait
from adheed.verdicts.device import DeviceFacts

_IDLE_SECONDS = 10


def measure(plan: BenchPlan) -> Iterator[Figures]:
    """Wall-clock seconds from starting a process, and CPU ms a second with no viewer."""
    pictures = list(portrait.pictures([(portrait.Act.WATCH, 3)]))

    def first_verdict() -> float:
        started, times = time.perf_counter(), list[float]()
        with local.service(models=plan.models) as (server, _):
            asyncio.run(
                over_grpc.stream(server, DeviceFacts(), iter(pictures), lambda _: times.append(time.perf_counter()))
            )
        return times[0] - started

    sides: turns.Sides = {
        "adheed --help": partial(_seconds, "--help"),
        "adheed serve, to a first verdict by gRPC": first_verdict,
    }
    for name, value in turns.medians(sides, 2 * plan.rounds + 1).items():
        yield {"what": name, "value": value}
    with local.service(models=plan.models) as ours:
        meter = usage.of_processes(ours.pids)
        before = asyncio.run(meter())
        time.sleep(_IDLE_SECONDS)
        spent = asyncio.run(meter()).cpu_seconds - before.cpu_seconds
    yield {"what": "an idle server", "value": 1000 * spent / _IDLE_SECONDS}


def _seconds(*words: str) -> float:
    started = time.perf_counter()
    subprocess.run([*local.COMMAND, *words], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started
