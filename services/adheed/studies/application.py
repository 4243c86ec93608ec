"""Puts the application together, and keeps its recurring work going."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

import structlog

from adheed.errors import StoreUnavailableError
from adheed.pipeline.slots import Slots
from adheed.stages.stages import Stages
from adheed.studies import idempotency
from adheed.studies.access import Access
from adheed.studies.analysis import Analysis
from adheed.studies.catalog import Catalog
from adheed.studies.fieldwork import Fieldwork
from adheed.studies.privacy import Privacy
from adheed.studies.records import Records
from adheed.studies.results import Results
from adheed.studies.segments import SegmentImport
from adheed.studies.sessions import Sessions
from adheed.studies.uploads import Uploads
from adheed.studies.visits import Visits
from adheed.studies.webhooks import Webhooks
from adheed.verdicts.profile import Profile


class Application:
    def __init__(
        self, data: Records, stages: Stages, profile: Profile, media: Path, max_sessions: int, private_webhooks: bool
    ) -> None:
        self.data, self.access, self.webhooks = data, Access(data), Webhooks(data, private_webhooks)
        self.catalog = Catalog(data, profile, media, self.webhooks)
        self.fieldwork = Fieldwork(data, self.catalog, stages, Slots(max_sessions), profile)
        self.sessions = Sessions(data, self.access, self.catalog, self.fieldwork)
        self.visits = Visits(data, self.access, self.catalog, self.sessions, self.fieldwork)
        self.uploads = Uploads(data, self.catalog, self.fieldwork)
        self.results = Results(data, self.catalog, self.fieldwork)
        self.analysis = Analysis(data, self.catalog, self.results)
        self.segments = SegmentImport(data, self.catalog)
        self.privacy = Privacy(data, self.catalog, self.fieldwork, self.results)

    @asynccontextmanager
    async def upkeep(self) -> AsyncIterator[None]:
        """Every server on a store does all of it; the store's expectations keep them from doing any twice."""
        jobs: list[tuple[float, Callable[[], Awaitable[None]]]] = [
            (0.5, self.fieldwork.slots.watch_load),
            (1, self.webhooks.send_due),
            (5, self.fieldwork.end_lapsed),
            (600, self.privacy.enforce_retention),
            (600, partial(idempotency.forget_old, self.data)),
        ]
        tasks = [asyncio.create_task(_every(*job)) for job in jobs]
        async with aclosing(self.webhooks):
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)


async def _every(seconds: float, job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except StoreUnavailableError as error:
            structlog.get_logger().warning("upkeep is waiting for the store", cause=str(error))
        except Exception:  # One bad row must not end retention for good.
            structlog.get_logger().exception("upkeep failed")
        await asyncio.sleep(seconds)
