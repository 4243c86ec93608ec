"""Gathers single jobs from many sessions into one call to a stage."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import structlog

from adheed import metrics
from adheed.errors import StageUnavailableError

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_BATCH = 16
log = structlog.get_logger()


class Batcher(Generic[Job, Result]):
    """Jobs that arrive during one call go together in the next, so batches grow with load and an idle stage adds
    no delay. A session has one job waiting at most, so the limit on sessions bounds the queue.
    """

    def __init__(
        self,
        stage: str,
        call: Callable[[list[Job]], Awaitable[list[Result]]],
        calls_at_once: int = 1,
        most: int = MAX_BATCH,
        wait_seconds: float = 0,
    ) -> None:
        """A batch of fewer than `most` jobs waits `wait_seconds`, once, for more."""
        self._stage, self._call, self._calls_at_once = stage, call, calls_at_once
        self._most, self._wait_seconds = most, wait_seconds
        self._waiting: deque[tuple[Job, asyncio.Future[Result]]] = deque()
        self._callers: set[asyncio.Task[None]] = set()
        self._failing = False
        self._seconds, self._size = metrics.STAGE_SECONDS.labels(stage), metrics.STAGE_BATCH.labels(stage)

    def __call__(self, job: Job) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        self._callers = {caller for caller in self._callers if not caller.done()}
        if len(self._callers) < self._calls_at_once:
            self._callers.add(asyncio.create_task(self._work()))
        return future

    async def aclose(self) -> None:
        for caller in self._callers:
            caller.cancel()
        await asyncio.gather(*self._callers, return_exceptions=True)

    async def _work(self) -> None:
        while self._waiting:
            if self._wait_seconds and len(self._waiting) < self._most:
                await asyncio.sleep(self._wait_seconds)
            batch = [self._waiting.popleft() for _ in range(min(self._most, len(self._waiting)))]
            started = time.perf_counter()
            try:
                results = await self._call([job for job, _ in batch])
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:  # Whatever a stage does wrong costs seconds, not sessions.
                self._fail(batch, error)
            else:
                if self._failing:
                    log.info("stage recovered", stage=self._stage)
                self._failing = False
            self._seconds.observe(time.perf_counter() - started)
            self._size.observe(len(batch))
            if self._waiting:
                await asyncio.sleep(0)  # A stage in this process never suspends, and packets must be read.

    def _fail(self, batch: list[tuple[Job, asyncio.Future[Result]]], error: Exception) -> None:
        metrics.STAGE_ERRORS.labels(self._stage).inc()
        if not self._failing:
            log.error("stage failed", stage=self._stage, cause=f"{type(error).__name__}: {error}")
        self._failing = True
        for _, future in batch:
            if not future.done():
                future.set_exception(StageUnavailableError(f"the {self._stage} stage failed: {error}"))
