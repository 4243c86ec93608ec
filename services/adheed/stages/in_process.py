"""A stage in this process, for the service and for the stage's own gRPC server alike."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

from adheed.face.jobs import Engine
from adheed.face.provider import GPU_BATCHES, Provider
from adheed.signals import registry
from adheed.stages.batching import Batcher
from adheed.stages.stages import FACE

GPU_BATCH, GPU_WAIT_SECONDS = GPU_BATCHES[-1], 0.004


@asynccontextmanager
async def batched(stage: str, make_engine: Callable[[], Engine], side: str) -> AsyncIterator[Batcher[Any, Any]]:
    """A GPU is waited for on a thread. On the CPU a thread would only add switches, and a cold cache."""
    engine = make_engine() if stage == FACE else None
    work: Callable[[list[Any]], list[Any]] = engine or partial(registry.judge, stage)

    async def here(jobs: list[Any]) -> list[Any]:
        return work(jobs)

    async def on_thread(jobs: list[Any]) -> list[Any]:
        return await asyncio.get_running_loop().run_in_executor(thread, work, jobs)

    with ThreadPoolExecutor(1, "face") as thread:
        if engine and engine.provider is not Provider.CPU:
            batcher = Batcher(stage, on_thread, most=GPU_BATCH, wait_seconds=GPU_WAIT_SECONDS, side=side)
        else:
            batcher = Batcher(stage, here, side=side)
        async with aclosing(batcher):
            yield batcher
