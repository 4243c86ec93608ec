"""A session that gives verdicts while it runs."""

from __future__ import annotations

import asyncio
import dataclasses
import math
import time
from collections.abc import Callable

from adheed import metrics
from adheed.errors import AdheedError, InputError
from adheed.face.picture import Picture
from adheed.measurements import TICKS_PER_SECOND, tick_of
from adheed.pipeline import scoring
from adheed.pipeline.grid import Grid, Thinner
from adheed.pipeline.load import Governor
from adheed.pipeline.pipeline import Outcome, Pipeline
from adheed.pipeline.rejoin import Rejoin
from adheed.pipeline.sink import Sink
from adheed.pipeline.sliding import SlidingMinimum
from adheed.signals.signal import CONTEXT_SECONDS
from adheed.verdicts.ad_clock import AdClock, AdSecond, EventKind, PlayerEvent
from adheed.verdicts.device import DeviceFacts
from adheed.verdicts.profile import MAX_EPISODE_SECONDS
from adheed.verdicts.rule import HOLD_TICKS

# "For over 1 s" cannot be known of a tick until a second later.
_HOLD_BACK_TICKS = TICKS_PER_SECOND
# Between ads, once no episode can still reach back into the last one. Every tick can still borrow a frame, so that
# no second is lost if the next ad's start is reported late.
_REST_AFTER_TICKS = MAX_EPISODE_SECONDS * TICKS_PER_SECOND
_RESTING_RATE = TICKS_PER_SECOND / (HOLD_TICKS + 1)
# The SDK tries to reconnect for this long, and then sends the events of all that time.
_LONGEST_OUTAGE_SECONDS = 60
_ANALYSED, _SKIPPED, _SHED = (metrics.FRAMES.labels(outcome) for outcome in ("analysed", "skipped", "shed"))

# After a reconnection, the events that say what happened meanwhile must come before any verdict on it.
_CATCH_UP_SECONDS = 2


class LiveSession:
    """Scoring has a task of its own, so that a slow signal stage or reader costs no frames."""

    def __init__(
        self, pipeline: Pipeline, sink: Sink, governor: Governor, source: str, grid: Grid | None = None
    ) -> None:
        """The pipeline's timeline may have a past already, if this is a reconnection."""
        self.timeline = pipeline.timeline
        self.sink = sink
        self.source = source
        self.stopped: asyncio.Future[AdheedError] = asyncio.get_running_loop().create_future()
        self.cause = "client"  # of its end, for the metrics
        self.checking = False  # The camera check is shown, and it must see the camera's own rate.
        self.now: Callable[[], float] | None = None  # the clock of its timestamps, if that is one of ours
        self._pipeline = pipeline
        self._governor = governor
        self._grid = grid or Grid()
        self._clock = AdClock(self.timeline.durations)
        self._rejoin = Rejoin(self.timeline)
        self._catch_up_until = None if self.timeline.events else 0.0  # None until the first frame or event
        self._due: list[AdSecond] = []  # at most one for each second of the session
        self._scorer: asyncio.Task[None] | None = None
        self._thinner = Thinner()
        self._rest_tick = math.inf
        self._has_played = False
        self._has_begun = False
        self._lag = metrics.VERDICT_LAG.labels(source)
        self._start = SlidingMinimum()  # of tick 0, on our clock
        for event in self.timeline.events:
            self._follow(event)

    def stop(self, reason: AdheedError) -> None:
        """Tells the source, through `stopped`, to give the session up."""
        if not self.stopped.done():
            self.stopped.set_result(reason)

    def choose(self, capture_seconds: float) -> int | None:
        """The tick to `see` this frame at, or None if it is not needed."""
        if self._grid.origin is not None and self._rejoin.frame_is_on_new_clock(capture_seconds - self._grid.origin):
            self._restart_clock(capture_seconds, CONTEXT_SECONDS)
        tick = self._grid.choose(capture_seconds)
        if tick is None:
            _SKIPPED.inc()
            return None
        now = time.monotonic()
        self._start.add(now - self._grid.elapsed(capture_seconds), now)
        resting = tick >= self._rest_tick
        if not resting:
            self._governor.note_tick()
        if self.checking or self._thinner.keeps(tick, _RESTING_RATE if resting else self._governor.rate):
            return tick
        (_SKIPPED if resting else _SHED).inc()
        return None

    async def see(self, tick: int, picture: Picture) -> None:
        started = time.monotonic()
        await self._pipeline.see(tick, picture)
        self.sink.add_frame(tick)
        self._governor.note_analysed(time.monotonic() - started)
        _ANALYSED.inc()
        self._reach(tick + 1)

    def set_facts(self, facts: DeviceFacts) -> None:
        self.timeline.set_facts(facts)

    def add_event(self, event: PlayerEvent, number: int = 0) -> None:
        """`number` counts the client's events from 1, if it may send them again."""
        if not self.sink.is_new_event(number):
            return
        if event.kind is EventKind.PLAYING and not self.sink.has_ad(event.ad):
            self.add_event(PlayerEvent(event.capture_seconds, EventKind.ENDED))  # It is not the last ad playing on.
            raise InputError(f"the study has no ad {event.ad[:64]!r}", "ad_not_found")
        if self._grid.origin is not None:
            on_old_clock = dataclasses.replace(event, capture_seconds=event.capture_seconds - self._grid.origin)
            if self._rejoin.has(on_old_clock):
                return
            starts_something_else = self._rejoin.starts_something_else(on_old_clock)
            if self._rejoin.event_is_on_new_clock(on_old_clock):
                self._restart_clock(event.capture_seconds, CONTEXT_SECONDS)
            elif starts_something_else:
                self.stop_last_player()
        seconds = self._grid.elapsed(event.capture_seconds)
        if self.now:  # A small step of our clock must not put a page's events before those that it sent earlier.
            seconds = max(seconds, self._rejoin.last_event_seconds)
        event = dataclasses.replace(event, capture_seconds=seconds)
        self._keep(event)
        self._reach(event.tick - TICKS_PER_SECOND)  # Events may run a second ahead of frames.

    def use_clock(self, now: Callable[[], float]) -> None:
        """For a source whose timestamps are taken here. The last connection's may have come from another machine."""
        self.now = now
        if self._grid.origin is not None and self._rejoin.present_is_on_new_clock(now() - self._grid.origin):
            self._restart_clock(now(), _LONGEST_OUTAGE_SECONDS)

    def stop_last_player(self, number: int = 0) -> None:
        """Whatever the last connection was playing stopped when it was last heard of."""
        if self.sink.is_new_event(number) and self._has_played:
            last_event_seconds = max(event.capture_seconds for event in self.timeline.events)
            self._rejoin.last_event_seconds = max(self._rejoin.end_seconds, last_event_seconds)
            self._keep(PlayerEvent(self._rejoin.last_event_seconds, EventKind.STOPPED))

    def end_ad(self) -> None:
        """With the last frame."""
        self._keep(PlayerEvent(len(self.timeline.log.rows) / TICKS_PER_SECOND, EventKind.ENDED))

    @property
    def between_ads(self) -> bool:
        """Or before the first: a moment at which a reconnection costs nothing."""
        return not self._has_begun or len(self.timeline.log.rows) >= self._rest_tick

    def no_frames_before(self, capture_seconds: float, page_heard: float | None) -> None:
        """Lets verdicts go on through an outage of video. An ad is not taken to play on in a page that is silent."""
        if self.timeline.events:
            if page_heard is None:
                return
            capture_seconds = min(capture_seconds, page_heard)
        if self._grid.origin is not None:
            self._reach(tick_of(self._grid.elapsed(capture_seconds)))

    async def finish(self) -> Outcome | None:
        """Emits the live verdicts that were held back. Gives the final ones, unless the session may go on."""
        held_back = self._clock.advance(self.timeline.close())
        if self.sink.stores:
            await self._drain(held_back)
            return None
        await self._drain(held_back + self._clock.finish())
        outcome = await self._pipeline.outcome()
        for verdict in outcome.verdicts:
            metrics.count(verdict)
        return outcome

    async def aclose(self) -> None:
        if self._scorer:
            self._scorer.cancel()
            await asyncio.gather(self._scorer, return_exceptions=True)

    async def _drain(self, seconds: list[AdSecond]) -> None:
        self._score(seconds)
        if self._scorer:
            await self._scorer

    def _restart_clock(self, capture_seconds: float, gap_seconds: float) -> None:
        """Goes on after the end of what is stored, with a gap, so that no episode runs across."""
        self.stop_last_player()
        self._grid.restart(capture_seconds, math.ceil(self._rejoin.end_seconds) + gap_seconds)

    def _keep(self, event: PlayerEvent) -> None:
        self.timeline.add_event(event)
        self._follow(event)

    def _follow(self, event: PlayerEvent) -> None:
        self._clock.add(event)
        self._has_played |= event.kind is EventKind.PLAYING
        if event.kind in (EventKind.STOPPED, EventKind.ENDED) and self._has_played:
            self._rest_tick = min(self._rest_tick, event.tick + _REST_AFTER_TICKS)
        elif event.kind not in (EventKind.HIDDEN, EventKind.VISIBLE):
            self._rest_tick = math.inf
            self._has_begun |= event.kind not in (EventKind.STOPPED, EventKind.ENDED)

    def _reach(self, ticks: int) -> None:
        self.timeline.log.extend_to(ticks)
        if self._catch_up_until is None:
            self._catch_up_until = time.monotonic() + _CATCH_UP_SECONDS
        if time.monotonic() >= self._catch_up_until:
            self._score(self._clock.advance(ticks - _HOLD_BACK_TICKS))

    def _score(self, seconds: list[AdSecond]) -> None:
        self._due += filter(self.sink.add_second, seconds)
        if self._scorer and self._scorer.done():
            self._scorer.result()  # A failure there ends the session here.
            self._scorer = None
        if self._due and not self._scorer:
            self._scorer = asyncio.create_task(self._score_due())

    async def _score_due(self) -> None:
        while self._due:
            seconds = self._due
            self._due = []
            verdicts = await scoring.verdicts(self.timeline, self._pipeline.stages.signals, seconds, final=False)
            for second, verdict in zip(seconds, verdicts, strict=True):
                metrics.count(verdict)
                if self._start.value:
                    ended = self._start.value + (second.ticks[-1] + 1) / TICKS_PER_SECOND
                    self._lag.observe(max(time.monotonic() - ended, 0))
                await self.sink.add_verdict(verdict, second)
