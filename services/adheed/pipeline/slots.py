"""Admits sessions, from any source, while this worker has room."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from adheed import metrics
from adheed.errors import BusyError
from adheed.pipeline.load import Governor


class Slots:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.active, self.governor = 0, Governor()
        self.report: Callable[[int, bool], None] = lambda active, free: None  # to the other workers
        self._last_look = time.monotonic(), time.thread_time()

    @property
    def free(self) -> bool:
        return self.active < self._limit and self.governor.admits(self.active)

    async def watch_load(self) -> None:
        """Call on the event loop, a few times a second."""
        (then, worked), self._last_look = self._last_look, (time.monotonic(), time.thread_time())
        rate = self.governor.rate
        self.governor.update(self._last_look[0] - then, self._last_look[1] - worked, self.active)
        if self.governor.rate != rate:
            structlog.get_logger().info("analysis rate changed", per_second=self.governor.rate, sessions=self.active)
        self.report(self.active, self.free)
        metrics.LOAD.set(self.governor.load(self.active))
        metrics.ANALYSIS_RATE.set(self.governor.rate)

    @contextmanager
    def take(self, source: str, session: str = "") -> Iterator[None]:
        """`session` is ours, and random. A participant's own id is never logged."""
        if not self.free:
            metrics.SESSIONS_REFUSED.inc()
            raise BusyError(f"the server is full, with {self.active} sessions on this worker")
        log = structlog.get_logger().bind(session=session or uuid.uuid4().hex[:12], source=source)
        log.info("connection opened")
        self.active += 1
        self.report(self.active, self.free)
        try:
            with metrics.SESSIONS_ACTIVE.labels(source).track_inprogress():
                yield
        finally:
            self.active -= 1
            self.report(self.active, self.free)
            log.info("connection closed")
