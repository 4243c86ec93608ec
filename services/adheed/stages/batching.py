"""Gathers single jobs from many sessions into one call to a stage."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Generic, TypeVar

import structlog

from adheed import logs, metrics
from adheed.errors import StageUnavailableError

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_BATCH = 16
# During a call to a stage, the session of each of its jobs.
SESSIONS = ContextVar[Sequence[str]]("sessions", default=())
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
        side: str = "caller",
    ) -> None:
        """A batch of fewer than `most` jobs waits `wait_seconds`, once, for more."""
        self._stage, self._call, self._calls_at_once = stage, call, calls_at_once
        self._most, self._wait_seconds = most, wait_seconds
        self._waiting: deque[tuple[Job, asyncio.Future[Result], str]] = deque()
        self._callers: set[asyncio.Task[None]] = set()
        self._failing = False
        self._seconds, self._size = metrics.STAGE_SECONDS.labels(stage, side), metrics.STAGE_BATCH.labels(stage, side)
        self._errors = metrics.STAGE_ERRORS.labels(stage, side)

    def __call__(self, job: Job) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future, logs.SESSION.get()))
        self._callers = {caller for caller in self._callers if not caller.done()}
        if len(self._callers) < self._calls_at_once:
            self._callers.add(asyncio.create_task(self._work()))
        return future

    async def aclose(self) -> None:
        for caller in self._callers:
            caller.cancel()
        await asyncio.gather(*self._callers, return_exceptions=True)

    async def _work(self) -> None:
        logs.SESSION.set("")  # It works for all of them.
        while self._waiting:
            if self._wait_seconds and len(self._waiting) < self._most:
                await asyncio.sleep(self._wait_seconds)
            taken = [self._waiting.popleft() for _ in range(min(self._most, len(self._waiting)))]
            jobs, futures, sessions = zip(*taken, strict=True)
            SESSIONS.set(sessions)
            log.debug("stage called", stage=self._stage, sessions=sessions)
            started = time.perf_counter()
            try:
                results = await self._call(list(jobs))
                for future, result in zip(futures, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:  # Whatever a stage does wrong costs seconds, not sessions.
                self._fail(futures, error)
            else:
                if self._failing:
                    log.info("stage recovered", stage=self._stage)
                self._failing = False
            self._seconds.observe(time.perf_counter() - started)
            self._size.observe(len(jobs))
            if self._waiting:
                await asyncio.sleep(0)  # A stage in this process never suspends, and packets must be read.

    def _fail(self, futures: Sequence[asyncio.Future[Result]], error: Exception) -> None:
        self._errors.inc()
        if not self._failing:
            log.error(
                "stage failed", stage=self._stage, sessions=SESSIONS.get(), cause=f"{type(error).__name__}: {error}"
            )
        self._failing = True
        for future in futures:
            if not future.done():
                future.set_exception(StageUnavailableError(f"the {self._stage} stage failed: {error}"))
