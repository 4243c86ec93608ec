"""A session that gives verdicts while it runs."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable

from adheed import metrics
from adheed.errors import AdheedError
from adheed.face.picture import Picture
from adheed.measurements import TICKS_PER_SECOND, tick_of
from adheed.pipeline import scoring
from adheed.pipeline.grid import Grid
from adheed.pipeline.session import Outcome, Session
from adheed.verdicts.ad_clock import AdClock, AdSecond, PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.rule import Verdict

# "For over 1 s" cannot be known of a tick until a second later.
_HOLD_BACK_TICKS = TICKS_PER_SECOND
_ANALYSED, _SKIPPED = (metrics.FRAMES.labels(outcome) for outcome in ("analysed", "skipped"))

Emit = Callable[[Verdict], Awaitable[None]]


class LiveSession:
    """Scoring has a task of its own, so that a slow signal stage or reader costs no frames."""

    def __init__(self, session: Session, emit: Emit, grid: Grid | None = None) -> None:
        """`session` may have a past already, if this is a reconnection."""
        self.timeline = session.timeline
        self.stopped: asyncio.Future[AdheedError] = asyncio.get_running_loop().create_future()
        self._session, self._emit = session, emit
        self._grid, self._clock = grid or Grid(), AdClock()
        self._due: list[AdSecond] = []  # at most one for each second of the session
        self._scorer: asyncio.Task[None] | None = None
        for event in self.timeline.events:
            self._clock.add(event)

    def stop(self, reason: AdheedError) -> None:
        """Tells the source, through `stopped`, to give the session up."""
        if not self.stopped.done():
            self.stopped.set_result(reason)

    def choose(self, capture_seconds: float) -> int | None:
        """The tick to `see` this frame at, or None if it is not needed."""
        tick = self._grid.choose(capture_seconds)
        if tick is None:
            _SKIPPED.inc()
        return tick

    async def see(self, tick: int, picture: Picture) -> None:
        await self._session.see(tick, picture)
        _ANALYSED.inc()
        self._reach(tick + 1)

    def set_facts(self, facts: DeviceFacts) -> None:
        self.timeline.set_facts(facts)

    def add_event(self, event: PlayerEvent, number: int = 0) -> None:
        """`number` counts the client's events from 1, if it may send them again."""
        event = dataclasses.replace(event, capture_seconds=self._grid.elapsed(event.capture_seconds))
        self.timeline.add_event(event)
        self._clock.add(event)
        self._reach(event.tick - TICKS_PER_SECOND)  # Events may run a second ahead of frames.

    @property
    def events_kept(self) -> int:
        """The highest `number` that the client need not send again."""
        return 0

    def no_frames_before(self, capture_seconds: float, page_heard: float | None) -> None:
        """Lets verdicts go on through an outage of video. An ad is not taken to play on in a page that is silent."""
        if self.timeline.events:
            if page_heard is None:
                return
            capture_seconds = min(capture_seconds, page_heard)
        if self._grid.origin is not None:
            self._reach(tick_of(self._grid.elapsed(capture_seconds)))

    async def finish(self) -> Outcome | None:
        """Gives the live verdicts that were held back, then the final ones."""
        await self._drain(self._clock.advance(self.timeline.close()) + self._clock.finish())
        outcome = await self._session.outcome()
        for verdict in outcome.verdicts:
            metrics.VERDICTS.labels(verdict.state).inc()
        return outcome

    async def aclose(self) -> None:
        if self._scorer:
            self._scorer.cancel()
            await asyncio.gather(self._scorer, return_exceptions=True)

    async def _drain(self, seconds: list[AdSecond]) -> None:
        self._score(seconds)
        if self._scorer:
            await self._scorer

    def _wanted(self, second: AdSecond) -> bool:
        return True

    def _reach(self, ticks: int) -> None:
        self.timeline.log.extend_to(ticks)
        self._score(self._clock.advance(ticks - _HOLD_BACK_TICKS))

    def _score(self, seconds: list[AdSecond]) -> None:
        self._due += filter(self._wanted, seconds)
        if self._scorer and self._scorer.done():
            self._scorer.result()  # A failure there ends the session here.
            self._scorer = None
        if self._due and not self._scorer:
            self._scorer = asyncio.create_task(self._score_due())

    async def _score_due(self) -> None:
        while self._due:
            seconds, self._due = self._due, []
            for verdict in await scoring.verdicts(self.timeline, self._session.stages.signals, seconds, final=False):
                await self._emit(verdict)
