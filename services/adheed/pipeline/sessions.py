"""Admits live sessions, from any source, up to the server's limit."""

from __future__ import annotations

import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import structlog

from adheed import metrics
from adheed.errors import BusyError
from adheed.pipeline.live import Emit, LiveSession
from adheed.pipeline.session import Session
from adheed.stages.stages import Stages
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import Profile


class Sessions:
    def __init__(self, stages: Stages, profile: Profile, limit: int) -> None:
        self._stages, self._profile, self._limit = stages, profile, limit
        self.active = 0

    @asynccontextmanager
    async def open(self, source: str, facts: DeviceFacts, emit: Emit) -> AsyncIterator[LiveSession]:
        if self.active >= self._limit:
            metrics.SESSIONS_REFUSED.inc()
            raise BusyError(f"the server has {self.active} sessions, which is its limit")
        log = structlog.get_logger().bind(session=uuid.uuid4().hex[:12], source=source)
        log.info("session opened")
        self.active += 1
        try:
            with metrics.SESSIONS_ACTIVE.labels(source).track_inprogress():
                async with aclosing(LiveSession(Session(self._stages, facts, self._profile), emit)) as session:
                    yield session
        finally:
            self.active -= 1
            log.info("session closed")
