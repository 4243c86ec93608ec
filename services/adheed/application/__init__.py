"""Puts the application together, and keeps its recurring work going."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial

import structlog

from adheed.errors import StoreUnavailableError
from adheed.pipeline.slots import WATCH_SECONDS, Slots
from adheed.privacy.erasure import Erasure
from adheed.privacy.rights import Privacy
from adheed.reports.analysis import Reports
from adheed.sessions.connections import Connections
from adheed.sessions.finalize import Finalizer
from adheed.sessions.invitations import Sessions
from adheed.sessions.results import Results
from adheed.sessions.streams import Streams
from adheed.sessions.uploads import Uploads
from adheed.sessions.visits import Visits
from adheed.settings import Settings
from adheed.stages.stages import Stages
from adheed.storage import idempotency, worker_rpc
from adheed.storage.journal import Journal
from adheed.storage.records import Records
from adheed.storage.worker_rpc import WorkerRpc
from adheed.studies.access import Access
from adheed.studies.ads import Ads
from adheed.studies.catalog import Catalog
from adheed.studies.segments import SegmentImport
from adheed.studies.webhooks import Webhooks
from adheed.verdicts.profile import Profile


class Application:
    def __init__(self, data: Records, stages: Stages, profile: Profile, settings: Settings) -> None:
        self.data = data
        self.slots = Slots(settings.max_sessions)
        self.rpc = WorkerRpc(data)
        self.journal = Journal(settings.media_folder, data)

        self.access = Access(data)
        self.webhooks = Webhooks(data, settings.allow_private_webhooks)
        self.catalog = Catalog(data, profile, self.webhooks)
        self.ads = Ads(data, self.access, self.catalog, settings.media_folder)
        self.segments = SegmentImport(data, self.catalog)

        self.connections = Connections(data, self.catalog, stages, self.slots, self.rpc, profile)
        self.finalizer = Finalizer(data, self.catalog, self.connections, self.journal, settings.abandon_seconds)
        self.sessions = Sessions(data, self.access, self.catalog, self.finalizer)
        self.visits = Visits(data, self.access, self.catalog, self.ads, self.sessions, self.finalizer)
        self.streams = Streams(data, self.access, self.catalog, self.visits, self.connections, self.finalizer)
        self.uploads = Uploads(data, self.catalog, self.connections, self.finalizer)
        self.results = Results(data, self.catalog, self.finalizer)

        self.reports = Reports(data, self.catalog)
        self.erasure = Erasure(
            data, self.access, self.catalog, self.ads, self.connections, self.finalizer, self.journal
        )
        self.privacy = Privacy(data, self.catalog, self.results, self.erasure)

    @asynccontextmanager
    async def upkeep(self) -> AsyncIterator[None]:
        """Every server on a store does all of it; the store's expectations keep them from doing any twice."""
        jobs: list[tuple[float, Callable[[], Awaitable[None]]]] = [
            (WATCH_SECONDS, self.slots.watch_load),
            (worker_rpc.POLL_SECONDS, self.rpc.take_up),
            (1, self.webhooks.send_due),
            (5, self.finalizer.end_lapsed),
            (5, self.journal.catch_up),
            (5, self.erasure.finish_interrupted),
            (600, self.privacy.enforce_retention),
            (600, partial(idempotency.forget_old, self.data)),
        ]
        tasks = [asyncio.create_task(_every(*job)) for job in jobs]
        async with aclosing(self.webhooks), aclosing(self.rpc):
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
