"""The sink of a study's live session: it stores what was measured and decided, about once a second, under a lease."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager, suppress

import structlog

from adheed import metrics
from adheed.errors import AdheedError, StoreUnavailableError
from adheed.measurements import FIELDS
from adheed.pipeline.grid import Grid
from adheed.pipeline.sink import Emit
from adheed.storage import chunks, verdict_log
from adheed.storage.base import Step
from adheed.storage.lease import Lease, LeaseLostError
from adheed.verdicts.ad_clock import AdSecond
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.rule import Verdict
from adheed.wandering.session import Estimator

# A little over a second, so that while an ad plays each verdict's write takes the measurements with it.
FLUSH_SECONDS = 1.2
# A connection that has ended keeps its slot and its data this long while the store is away.
LAST_FLUSH_SECONDS = 3600


class Recorder:
    stores = True

    def __init__(
        self, past: chunks.Past, lease: Lease, ads: Collection[str], emit: Emit | None, estimator: Estimator | None
    ) -> None:
        self.grid = Grid(past.origin, len(past.timeline.log.rows))
        self._past = past
        self._timeline = past.timeline
        self._lease = lease
        self._ads = ads
        self._emit = emit
        self._estimator = estimator
        self._viewing = estimator.viewing(past.timeline) if estimator else None
        self._last_event_number = past.last_event_number
        # What is not stored yet, and how far the store has got.
        self._chunk = chunks.Header(fields=list(FIELDS))
        self._verdicts: list[Verdict] = []
        self._stored_facts: dict[int, DeviceFacts] = {}
        self._stored_events = len(past.timeline.events)
        self._writer: asyncio.Task[None] | None = None
        self._wake = asyncio.Event()
        self._closing = False

    @property
    def events_kept(self) -> int:
        return self._past.last_event_number

    def is_new_event(self, number: int) -> bool:
        if 0 < number <= self._last_event_number:
            return False
        self._last_event_number = max(number, self._last_event_number)
        return True

    def has_ad(self, ad: str) -> bool:
        return ad in self._ads

    def add_frame(self, tick: int) -> None:
        self._chunk.ticks.append(tick)

    def add_second(self, second: AdSecond) -> bool:
        if self._viewing:
            self._viewing.add(second)
        return bool(second.exposure) and (second.exposure, second.second) not in self._past.live

    async def add_verdict(self, verdict: Verdict, second: AdSecond) -> None:
        if self._estimator and self._viewing:
            verdict = dataclasses.replace(verdict, wandering=self._estimator.probability(self._viewing, second))
        self._verdicts.append(verdict)
        self._wake.set()
        if self._emit:
            await self._emit(verdict)

    @asynccontextmanager
    async def writing(self, on_lease_lost: Callable[[AdheedError], None]) -> AsyncIterator[None]:
        """On the way out, it stores whatever is left."""
        writer = self._writer = asyncio.create_task(self._keep_writing(on_lease_lost))
        try:
            yield
        finally:
            self._closing = True
            self._wake.set()
            try:
                await asyncio.wait([writer], timeout=LAST_FLUSH_SECONDS)
            finally:
                self.give_up()
            if writer.done() and not writer.cancelled():
                writer.result()

    def give_up(self) -> None:
        """On what is not stored yet."""
        if self._writer and not self._writer.done() and not self._writer.cancelling():
            self._writer.cancel()
            metrics.SESSIONS_UNSTORED.inc()
            structlog.get_logger().error("the end of a session could not be stored", session=self._lease.ref.session)

    async def _keep_writing(self, on_lease_lost: Callable[[AdheedError], None]) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                async with asyncio.timeout(FLUSH_SECONDS):
                    await self._wake.wait()
            self._wake.clear()
            is_last = self._closing
            event_number = self._last_event_number
            try:
                await self._write(self._take_unstored(), is_last)
            except LeaseLostError as error:
                on_lease_lost(error)
                return
            self._past.last_event_number = event_number

    def _take_unstored(self) -> list[Step]:
        """Nothing, if nothing happened: the write then only renews the lease."""
        chunk = self._chunk
        verdicts = self._verdicts
        chunk.events = self._timeline.events[self._stored_events :]
        if not (chunk.ticks or chunk.events or verdicts):
            return []
        self._chunk = chunks.Header()
        self._verdicts = []
        self._stored_events = len(self._timeline.events)

        chunk.last_event_number = self._last_event_number
        chunk.live = [(verdict.exposure, verdict.second) for verdict in verdicts]
        if self.grid.origin != self._past.origin:
            chunk.origin = self._past.origin = self.grid.origin
        if self._timeline.facts != self._stored_facts:
            chunk.facts = self._stored_facts = dict(self._timeline.facts)
        ref = self._lease.ref
        return [chunks.append(ref, chunk, self._timeline.log.rows), *verdict_log.append(ref, verdicts)]

    async def _write(self, steps: list[Step], is_last: bool) -> None:
        """While the store is away the timeline itself is the buffer, and the session's limit bounds it."""
        while True:
            try:
                return await self._lease.write(*steps, last=is_last)
            except StoreUnavailableError:
                with metrics.SESSIONS_BUFFERING.track_inprogress():
                    await asyncio.sleep(0.25)
