"""Maps capture time to ad time, from the player's events."""

from __future__ import annotations

import bisect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from adheed.measurements import TICKS_PER_SECOND
from adheed.verdicts.marks import Mark
from adheed.verdicts.rule import MIN_VIEWED_TICKS

# The label of an `ended` event that marks the end of an uploaded recording, before its ad's own end.
RECORDING_RAN_OUT = "recording_ran_out"


class EventKind(StrEnum):
    PLAYING = "playing"  # started, resumed, or still going: the ad is at `ad_seconds` and runs on
    STOPPED = "stopped"  # paused, buffering or seeking
    ENDED = "ended"  # playing the ad again is a new exposure
    HIDDEN = "hidden"
    VISIBLE = "visible"
    TARGET_SHOWN = "target_shown"  # a "look here" target in the middle of the screen
    TARGET_GONE = "target_gone"
    LABEL = "label"  # from now on the viewer was asked to do what `label` says; an empty one ends that
    PROBE = "probe"  # asked about the last moments of an ad, the viewer answered `label`: wandering or focused


@dataclass(frozen=True, slots=True)
class PlayerEvent:
    capture_seconds: float
    kind: EventKind
    ad: str = ""
    ad_seconds: float = 0.0
    label: str = ""
    duration_seconds: float = 0.0  # with `playing`: the ad's length, if the player knows it

    @property
    def tick(self) -> int:
        return round(self.capture_seconds * TICKS_PER_SECOND)


@dataclass(slots=True)
class AdSecond:
    exposure: int
    ad: str
    second: int
    duration_seconds: float = 0.0  # the ad's; 0 if it is not known
    ticks: list[int] = field(default_factory=list)  # in capture time
    ad_ticks: list[int] = field(default_factory=list)
    hidden: list[bool] = field(default_factory=list)

    @property
    def page_marks(self) -> list[Mark]:
        return [Mark.PAGE_HIDDEN if hidden else Mark.CLEAR for hidden in self.hidden]

    @property
    def viewed(self) -> bool:
        """Whether half of it was shown. An ad's last second can be a short one."""
        ticks_to_end = _last_tick(self.duration_seconds) + 1 - self.second * TICKS_PER_SECOND
        return len(self.ticks) >= min(MIN_VIEWED_TICKS, ticks_to_end / 2)


def whole_seconds(duration_seconds: float) -> int:
    """How many seconds of an ad get a verdict. A last one of under half a second gets none."""
    return int(duration_seconds + 0.5)


def _last_tick(duration_seconds: float) -> float:
    if not duration_seconds:
        return math.inf
    return round(TICKS_PER_SECOND * min(duration_seconds, whole_seconds(duration_seconds))) - 1


class AdClock:
    """Walks the ticks in order, and gives out each ad second once: the first time that most of it is shown.

    Until an ad plays, seconds count from the first frame, as exposure 0. So a bare camera gets verdicts too.
    Nothing counts past an ad's end, whatever its player reports or fails to report.
    """

    def __init__(self, durations: Mapping[str, float] | None = None) -> None:
        """`durations` has the seconds of each ad whose length the study knows. They win over a player's word."""
        self.tick = 0
        self._durations = durations or {}
        self._duration_seconds = 0.0
        self._events: list[PlayerEvent] = []
        self._exposure = 0
        self._ad = ""
        self._ended = True
        self._ad_offset: int | None = 0  # ad tick less capture tick, while playing
        self._hidden = False
        self._open: dict[int, AdSecond] = {}
        self._shown: set[int] = set()  # ad ticks, of open seconds only
        self._given: set[int] = set()

    @property
    def open_exposure(self) -> int | None:
        """The exposure that would go on if its ad played again now."""
        return None if self._ended else self._exposure

    def add(self, event: PlayerEvent) -> None:
        """An event for a tick that is already past takes effect now, with the ad time that it implies."""
        bisect.insort(self._events, event, key=lambda event: event.capture_seconds)

    def advance(self, until_tick: int) -> list[AdSecond]:
        done: list[AdSecond] = []
        while self.tick < until_tick:
            done += self.apply_due_events()
            if self._ad_offset is not None:
                done += self._show(self.tick + self._ad_offset)
            self.tick += 1
        return done

    def apply_due_events(self) -> list[AdSecond]:
        done: list[AdSecond] = []
        while self._events and self._events[0].tick <= self.tick:
            done += self._apply(self._events.pop(0))
        return done

    def finish(self) -> list[AdSecond]:
        """Ends the exposure, and gives out its seconds that were shown in part."""
        done = [second for second in self._open.values() if second.viewed]
        self._open.clear()
        self._shown.clear()
        self._given.clear()
        self._ended = True
        return done

    def _apply(self, event: PlayerEvent) -> list[AdSecond]:
        done = []
        if event.kind in (EventKind.HIDDEN, EventKind.VISIBLE):
            self._hidden = event.kind is EventKind.HIDDEN
        elif event.kind is EventKind.PLAYING:
            if self._ended or event.ad != self._ad:
                done = self.finish()
                self._exposure += 1
                self._ad = event.ad
                self._ended = False
                self._duration_seconds = self._durations.get(event.ad, 0.0)
            self._duration_seconds = self._duration_seconds or event.duration_seconds
            self._ad_offset = round(event.ad_seconds * TICKS_PER_SECOND) - event.tick
        elif event.kind in (EventKind.STOPPED, EventKind.ENDED) and self._exposure:
            self._ad_offset = None
            if event.kind is EventKind.ENDED:
                done = self.finish()
        return done

    def _show(self, ad_tick: int) -> list[AdSecond]:
        number, place = divmod(ad_tick, TICKS_PER_SECOND)
        is_new = number not in self._given and ad_tick not in self._shown
        if is_new and ad_tick <= _last_tick(self._duration_seconds):
            second = self._open.setdefault(number, AdSecond(self._exposure, self._ad, number, self._duration_seconds))
            second.ticks.append(self.tick)
            second.ad_ticks.append(ad_tick)
            second.hidden.append(self._hidden)
            self._shown.add(ad_tick)
        # A second is over at its last tick, or at the next one if the player's clock skipped that.
        over = [n for n in (number - 1, number) if n in self._open and (n < number or place == TICKS_PER_SECOND - 1)]
        done = [self._open.pop(n) for n in over if self._open[n].viewed]
        for second in done:
            self._given.add(second.second)
            self._shown.difference_update(
                range(second.second * TICKS_PER_SECOND, (second.second + 1) * TICKS_PER_SECOND)
            )
        return done
