"""The face stage in this process, for the service and for its own gRPC server alike."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager

from adheed.face.jobs import Engine, FaceJob, FaceResult
from adheed.face.provider import Provider
from adheed.stages.batching import Batcher
from adheed.stages.stages import FACE

GPU_BATCH, GPU_WAIT_SECONDS = 256, 0.004


@asynccontextmanager
async def batched(engine: Engine) -> AsyncIterator[Batcher[FaceJob, FaceResult]]:
    """A GPU is waited for on a thread. On the CPU a thread would only add switches, and a cold cache."""

    async def here(jobs: list[FaceJob]) -> list[FaceResult]:
        return engine(jobs)

    async def on_thread(jobs: list[FaceJob]) -> list[FaceResult]:
        return await asyncio.get_running_loop().run_in_executor(thread, engine, jobs)

    on_cpu = engine.provider is Provider.CPU
    with ThreadPoolExecutor(1, "face") as thread:
        batcher = Batcher(FACE, here) if on_cpu else Batcher(FACE, on_thread, 1, GPU_BATCH, GPU_WAIT_SECONDS)
        async with aclosing(batcher):
            yield batcher
