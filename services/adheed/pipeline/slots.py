"""Admits sessions, from any source, up to the server's limit."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import structlog

from adheed import metrics
from adheed.errors import BusyError


class Slots:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.active = 0

    @contextmanager
    def take(self, source: str, session: str = "") -> Iterator[None]:
        """`session` is ours, and random. A participant's own id is never logged."""
        if self.active >= self._limit:
            metrics.SESSIONS_REFUSED.inc()
            raise BusyError(f"the server has {self.active} sessions, which is its limit")
        log = structlog.get_logger().bind(session=session or uuid.uuid4().hex[:12], source=source)
        log.info("connection opened")
        self.active += 1
        try:
            with metrics.SESSIONS_ACTIVE.labels(source).track_inprogress():
                yield
        finally:
            self.active -= 1
            log.info("connection closed")
