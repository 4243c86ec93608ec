"""The CUDA path: whether it gives the CPU's landmarks, and how fast."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from adheed.bench import tracking, turns
from adheed.bench.turns import BenchPlan, Figures
from adheed.errors import AdheedError
from adheed.face import runtime, weights
from adheed.face.engine import FaceEngine, graphs_for
from adheed.face.jobs import FaceJob, Task
from adheed.face.provider import GPU_BATCHES, Provider
from adheed.load import local
from adheed.settings import Settings
from adheed.stages import client

BATCH = max(GPU_BATCHES)
MAX_LANDMARK_ERROR = 0.01
_SECONDS = 1.0


def measure(plan: BenchPlan) -> Iterator[Figures]:
    """Faces a wall-clock second at batch 256. The worst landmark is a percentage of the distance between the irises."""
    if not runtime.cuda_present():
        yield {"provider": "cuda", "result": "not measured: there is no NVIDIA GPU"}
        return
    for provider in (Provider.CUDA, Provider.CUDA16):
        yield on(provider, plan)


def on(provider: Provider, plan: BenchPlan) -> Figures:
    cpu, engine = FaceEngine(plan.models, Provider.CPU), FaceEngine(plan.models, provider)
    cut = [job for _, frames in tracking.sources(plan) for job in tracking.faces_cut(cpu, frames)]
    if not cut:
        raise AdheedError("no face was found in the clips")
    jobs = [cut[index * len(cut) // BATCH] for index in range(BATCH)]
    crops = tracking.as_rgb(jobs)
    error = tracking.landmark_error(*(one.models[Task.MEASURE](crops)[0] for one in (engine, cpu)))
    graphs = graphs_for(provider, weights.load(plan.models)).values()
    on_cpu = set[str]().union(*(runtime.operators_on_cpu(graph, provider) for graph in graphs))
    models = local.models_option(plan.models)
    with local.listening("stage", "face", "--port=0", f"--provider={provider}", *models) as (_, said):
        sides: turns.Sides = {
            "mesh": partial(_rate, partial(engine.models[Task.MEASURE], crops)),
            "stage": partial(_rate, partial(engine, jobs)),
            "through_grpc": lambda: asyncio.run(_through_grpc(said["address"], jobs)),
        }
        rates = turns.medians(sides, plan.rounds)
    return {
        "provider": provider.value,
        **rates,
        "worst_landmark": 100 * error,
        "operators_on_cpu": len(on_cpu) and " ".join(sorted(on_cpu)),
        "result": "agrees" if error < MAX_LANDMARK_ERROR else "DOES NOT AGREE",
    }


def _rate(batch: Callable[[], object]) -> float:
    started, count = time.perf_counter(), 0
    while time.perf_counter() < started + _SECONDS:
        batch()
        count += BATCH
    return count / (time.perf_counter() - started)


async def _through_grpc(address: str, jobs: list[FaceJob]) -> float:
    """As one gateway would call it, with a session for each job."""
    async with client.connect(Settings(stage=(f"face={address}",)), FaceEngine) as stages:

        async def session(job: FaceJob) -> int:
            count = 0
            while time.perf_counter() < started + _SECONDS:
                await stages.face(job)
                count += 1
            return count

        await stages.face(jobs[0])
        started = time.perf_counter()
        return int(np.sum(await asyncio.gather(*map(session, jobs)))) / (time.perf_counter() - started)
