"""Admits sessions, from any source, while this worker has room."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from adheed import logs, metrics
from adheed.errors import BusyError, DrainingError
from adheed.pipeline.load import Governor

WATCH_SECONDS = 0.5
_SCHEDULING = Path("/proc/thread-self/schedstat")


def _occupied_seconds() -> float:
    """How long this thread has worked, and on Linux waited for a core that others share: both are time it lacks."""
    return time.thread_time() + (int(_SCHEDULING.read_text().split()[1]) / 1e9 if _SCHEDULING.exists() else 0)


class Slots:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.active, self.draining, self.governor = 0, False, Governor()
        self.report: Callable[[int, bool], None] = lambda active, free: None  # to the other workers
        self._last_look = time.monotonic(), _occupied_seconds()

    async def watch_load(self) -> None:
        """Call on the event loop, every WATCH_SECONDS."""
        (then, worked), self._last_look = self._last_look, (time.monotonic(), _occupied_seconds())
        rate, seconds = self.governor.rate, self._last_look[0] - then
        self.governor.update(seconds, self._last_look[1] - worked, self.active)
        if self.governor.rate != rate:
            structlog.get_logger().info("analysis rate changed", per_second=self.governor.rate, sessions=self.active)
        self._changed(0)
        metrics.LOAD.set(self.governor.load(self.active))
        metrics.ANALYSIS_RATE.set(self.governor.rate)
        metrics.LOOP_LAG.observe(max(seconds - WATCH_SECONDS, 0))

    @contextmanager
    def take(self, source: str, session: str = "", resuming: bool = False) -> Iterator[None]:
        """`session` is ours, and random; it names all that is logged from here on. A participant's own id never is."""
        if cause := self._refusal(resuming):
            metrics.SESSIONS_REFUSED.labels(cause).inc()
            if self.draining:
                raise DrainingError
            raise BusyError(f"the server is full, with {self.active} sessions on this worker")
        logs.SESSION.set(session or uuid.uuid4().hex[:12])
        structlog.get_logger().info("session admitted", source=source, resuming=resuming)
        self._changed(1)
        self.governor.note_join()
        try:
            with metrics.SESSIONS_ACTIVE.labels(source).track_inprogress():
                yield
        finally:
            self._changed(-1)

    def _refusal(self, resuming: bool = False) -> str | None:
        if self.draining:
            return "draining"
        if self.active >= self._limit:
            return "limit"
        return None if self.governor.admits(self.active, resuming) else "overload"

    def _changed(self, by: int) -> None:
        self.active += by
        self.report(self.active, not self._refusal())
