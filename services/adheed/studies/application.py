"""Puts the application together, and keeps its recurring work going."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial

import structlog

from adheed.errors import StoreUnavailableError
from adheed.pipeline.slots import WATCH_SECONDS, Slots
from adheed.settings import Settings
from adheed.stages.stages import Stages
from adheed.studies import errands, idempotency
from adheed.studies.access import Access
from adheed.studies.analysis import Analysis
from adheed.studies.catalog import Catalog
from adheed.studies.connections import Connections
from adheed.studies.erasure import Erasure
from adheed.studies.errands import Errands
from adheed.studies.fieldwork import Fieldwork
from adheed.studies.journal import Journal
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
    def __init__(self, data: Records, stages: Stages, profile: Profile, settings: Settings) -> None:
        self.data, self.access, self.webhooks = data, Access(data), Webhooks(data, settings.allow_private_webhooks)
        self.slots, self.errands = Slots(settings.max_sessions), Errands(data)
        self.journal = Journal(settings.media_folder, data)
        self.catalog = Catalog(data, profile, settings.media_folder, self.webhooks)
        self.connections = Connections(data, self.catalog, stages, self.slots, self.errands, profile)
        self.fieldwork = Fieldwork(data, self.catalog, self.connections, self.journal, settings.abandon_seconds)
        self.sessions = Sessions(data, self.access, self.catalog, self.fieldwork)
        self.visits = Visits(data, self.access, self.catalog, self.sessions, self.fieldwork)
        self.uploads = Uploads(data, self.catalog, self.connections, self.fieldwork)
        self.results = Results(data, self.catalog, self.fieldwork)
        self.analysis = Analysis(data, self.catalog)
        self.segments = SegmentImport(data, self.catalog)
        self.erasure = Erasure(data, self.access, self.catalog, self.connections, self.fieldwork, self.journal)
        self.privacy = Privacy(data, self.catalog, self.results, self.erasure)

    @asynccontextmanager
    async def upkeep(self) -> AsyncIterator[None]:
        """Every server on a store does all of it; the store's expectations keep them from doing any twice."""
        jobs: list[tuple[float, Callable[[], Awaitable[None]]]] = [
            (WATCH_SECONDS, self.slots.watch_load),
            (errands.POLL_SECONDS, self.errands.take_up),
            (1, self.webhooks.send_due),
            (5, self.fieldwork.end_lapsed),
            (5, self.journal.catch_up),
            (5, self.erasure.finish_interrupted),
            (600, self.privacy.enforce_retention),
            (600, partial(idempotency.forget_old, self.data)),
        ]
        tasks = [asyncio.create_task(_every(*job)) for job in jobs]
        async with aclosing(self.webhooks), aclosing(self.errands):
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)


async def _every(seconds: float, job: Callable[[], Awaitable[None]]) -> None:
    waiting = False
    while True:
        try:
            await job()
            waiting = False
        except StoreUnavailableError as error:
            if not waiting:
                structlog.get_logger().warning("upkeep is waiting for the store", cause=str(error))
            waiting = True
        except Exception:  # One bad row must not end retention for good.
            structlog.get_logger().exception("upkeep failed")
        await asyncio.sleep(seconds)
