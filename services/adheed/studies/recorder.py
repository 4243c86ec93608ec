"""A live session of a study: what it measures and decides is stored about once a second, under its lease."""

from __future__ import annotations

import asyncio
import dataclasses
import time
from collections.abc import Collection
from contextlib import suppress

import structlog

from adheed import metrics
from adheed.errors import InputError, StoreUnavailableError
from adheed.face.picture import Picture
from adheed.measurements import FIELDS
from adheed.pipeline.grid import Grid
from adheed.pipeline.live import Emit, LiveSession
from adheed.pipeline.load import Governor
from adheed.pipeline.session import Session
from adheed.stages.stages import Stages
from adheed.store.base import Step
from adheed.studies import chunks, verdict_log
from adheed.studies.lease import Lease, LeaseLostError
from adheed.verdicts.ad_clock import AdSecond, EventKind, PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.rule import Verdict
from adheed.wandering.session import Estimator

# A little over a second, so that while an ad plays each verdict's write takes the measurements with it.
FLUSH_SECONDS = 1.2
# A connection that has ended keeps its slot and its data this long while the store is away.
LAST_FLUSH_SECONDS = 3600
_CATCH_UP_SECONDS = 2


class Recorder(LiveSession):
    shows_verdicts = False

    def __init__(
        self,
        stages: Stages,
        governor: Governor,
        source: str,
        past: chunks.Past,
        lease: Lease,
        ads: Collection[str],
        emit: Emit | None,
        estimator: Estimator | None,
    ) -> None:
        super().__init__(
            Session(stages, past.timeline),
            self._decided,
            governor,
            source,
            Grid(past.origin, len(past.timeline.log.rows)),
        )
        self._past, self._lease, self._ads, self._forward = past, lease, ads, emit
        self._wandering = estimator and (estimator, estimator.viewing(past.timeline))
        self._chunk = chunks.Header(fields=list(FIELDS))
        self._verdicts: list[Verdict] = []
        self._stored_facts: dict[int, DeviceFacts] = {}
        self._stored_events = len(self.timeline.events)
        self._last_event_number = past.last_event_number
        self._resumed, self._catch_up_until = bool(self.timeline.events), 0.0
        self._wake, self._closing = asyncio.Event(), False
        self._writer = asyncio.create_task(self._keep_writing())

    async def see(self, tick: int, picture: Picture) -> None:
        await super().see(tick, picture)
        self._chunk.ticks.append(tick)

    def add_event(self, event: PlayerEvent, number: int = 0) -> None:
        if not self._is_new(number):
            return
        if event.kind is EventKind.PLAYING and event.ad not in self._ads:
            super().add_event(PlayerEvent(event.capture_seconds, EventKind.ENDED))  # It is not the last ad playing on.
            raise InputError(f"the study has no ad {event.ad[:64]!r}", "ad_not_found")
        super().add_event(event)

    def stop_last_player(self, number: int = 0) -> None:
        if self._is_new(number):
            super().stop_last_player()

    def _is_new(self, number: int) -> bool:
        if 0 < number <= self._last_event_number:
            return False
        self._last_event_number = max(number, self._last_event_number)
        return True

    @property
    def events_kept(self) -> int:
        return self._past.last_event_number

    async def finish(self) -> None:
        """The connection is over, though the session may go on with another. Final verdicts come when it ends."""
        await self._drain(self._clock.advance(self.timeline.close()))

    async def aclose(self) -> None:
        await super().aclose()
        self._closing = True
        self._wake.set()
        try:
            await asyncio.wait([self._writer], timeout=LAST_FLUSH_SECONDS)
        finally:
            self.give_up()
        if self._writer.done() and not self._writer.cancelled():
            self._writer.result()

    def give_up(self) -> None:
        """On what is not stored yet."""
        if not self._writer.done() and not self._writer.cancelling():
            self._writer.cancel()
            metrics.SESSIONS_UNSTORED.inc()
            structlog.get_logger().error("the end of a session could not be stored", session=self._lease.ref.session)

    def _reach(self, ticks: int) -> None:
        """After a reconnection, the events that say what happened meanwhile must come before any verdict on it."""
        if self._resumed:
            self._resumed, self._catch_up_until = False, time.monotonic() + _CATCH_UP_SECONDS
        if time.monotonic() < self._catch_up_until:
            self.timeline.log.extend_to(ticks)
        else:
            super()._reach(ticks)

    def _wanted(self, second: AdSecond) -> bool:
        if self._wandering:
            self._wandering[1].add(second)
        return bool(second.exposure) and (second.exposure, second.second) not in self._past.live

    def _beside(self, verdict: Verdict, second: AdSecond) -> Verdict:
        if not self._wandering:
            return verdict
        estimator, viewing = self._wandering
        return dataclasses.replace(verdict, wandering=estimator.probability(viewing, second))

    async def _decided(self, verdict: Verdict) -> None:
        self._verdicts.append(verdict)
        self._wake.set()
        if self._forward:
            await self._forward(verdict)

    async def _keep_writing(self) -> None:
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(FLUSH_SECONDS):
                        await self._wake.wait()
                self._wake.clear()
                last, number = self._closing, self._last_event_number
                await self._write(self._unstored(), last)
                self._past.last_event_number = number
                if last:
                    return
        except LeaseLostError as error:
            self.stop(error)

    def _unstored(self) -> list[Step]:
        """Nothing, if nothing happened: the write then only renews the lease."""
        timeline, chunk, verdicts = self.timeline, self._chunk, self._verdicts
        chunk.events = timeline.events[self._stored_events :]
        if not (chunk.ticks or chunk.events or verdicts):
            return []
        self._chunk, self._verdicts, self._stored_events = chunks.Header(), [], len(timeline.events)
        chunk.last_event_number = self._last_event_number
        chunk.live = [(verdict.exposure, verdict.second) for verdict in verdicts]
        if self._grid.origin != self._past.origin:
            chunk.origin = self._past.origin = self._grid.origin
        if timeline.facts != self._stored_facts:
            chunk.facts = self._stored_facts = dict(timeline.facts)
        ref = self._lease.ref
        return [chunks.append(ref, chunk, timeline.log.rows), *verdict_log.append(ref, verdicts)]

    async def _write(self, steps: list[Step], last: bool) -> None:
        """While the store is away the timeline itself is the buffer, and the session's limit bounds it."""
        while True:
            try:
                return await self._lease.write(*steps, last=last)
            except StoreUnavailableError:
                with metrics.SESSIONS_BUFFERING.track_inprogress():
                    await asyncio.sleep(0.25)
