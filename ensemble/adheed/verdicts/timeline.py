"""All that is known of one session, and the verdicts that follow from it once the signals have spoken."""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from adheed.errors import InputError
from adheed.measurements import MAX_SESSION_SECONDS, TICKS_PER_SECOND, Log, Measurements, Status, has_face
from adheed.verdicts import baseline, rule
from adheed.verdicts.ad_clock import AdClock, AdSecond, EventKind, PlayerEvent
from adheed.verdicts.baseline import Baseline
from adheed.verdicts.device import Camera, Device, DeviceFacts
from adheed.verdicts.marks import Mark, Marks
from adheed.verdicts.profile import Profile

MAX_EVENTS, MAX_TARGETS = 100_000, 100
MAX_NAME = 200
# Eyes take a moment to reach a target, and do not stay on it for long.
_TARGET_TICKS = (TICKS_PER_SECOND // 2, 5 * TICKS_PER_SECOND)
# A face must be there for this long, beside the viewer's, to be reported.
_SECOND_FACE_TICKS = 3 * TICKS_PER_SECOND // 2


class Stretch(NamedTuple):
    """Ticks over which the device is held one way, and which share a baseline."""

    start: int
    end: int
    facts: DeviceFacts


@dataclass(frozen=True)
class Summary:
    """What was assumed in reaching a session's verdicts."""

    device: Device
    device_inferred: bool
    camera: Camera
    calibrated: bool
    second_face: bool
    model_version: str
    profile_version: str


class Timeline:
    def __init__(self, facts: DeviceFacts, profile: Profile, durations: Mapping[str, float] | None = None) -> None:
        """`durations` has the seconds of each ad whose length is known."""
        self.profile = profile
        self.durations = durations or {}
        self.log = Log()
        self.measured_by: set[str] = set()  # for stored measurements: the versions of the code that took them
        self.events: list[PlayerEvent] = []
        self._target_events: list[PlayerEvent] = []
        self.facts = {0: facts}  # by the tick that they hold from
        self._upright: bool | None = None
        self._baselines: dict[Stretch, Baseline] = {}  # until the next measurement or target

    @classmethod
    def of(
        cls, rows: Measurements, facts: DeviceFacts, profile: Profile, events: Iterable[PlayerEvent] = ()
    ) -> Timeline:
        timeline = cls(facts, profile)
        for event in events:
            timeline.add_event(event)
        seen = np.flatnonzero(rows["status"] != Status.NO_FRAME)
        timeline.put_many(seen, rows[seen])
        timeline.log.extend_to(len(rows))
        return timeline

    @property
    def versions(self) -> dict[str, str]:
        return self.profile.versions_for(self.measured_by) if self.measured_by else self.profile.versions

    def put_many(self, ticks: NDArray[np.intp], rows: Measurements) -> None:
        self.log.extend_to(int(ticks.max(initial=-1)) + 1)
        self.log.rows[ticks] = rows
        self._baselines.clear()
        seen = rows["status"] == Status.SEEN
        upright = (rows["height_px"] > rows["width_px"])[seen]
        for index in np.flatnonzero(np.diff(upright, prepend=~upright[:1])):
            self._note_orientation(int(ticks[seen][index]), bool(upright[index]))

    def put(self, tick: int, values: tuple[float, ...]) -> None:
        self.log.put(tick, values)
        self._baselines.clear()
        if values[0] == Status.SEEN:
            _, width_px, height_px = values[:3]
            self._note_orientation(tick, height_px > width_px)

    def _note_orientation(self, tick: int, upright: bool) -> None:
        if self._upright is not None and upright != self._upright:
            start = max(self.facts)
            # Only a phone turns, and what the client said of its camera and screen holds only if it was just said.
            said = self.facts[start] if start and tick <= start + TICKS_PER_SECOND else DeviceFacts()
            self.facts = {t: dataclasses.replace(f, device=f.device or Device.MOBILE) for t, f in self.facts.items()}
            self.facts[max(tick, start)] = dataclasses.replace(said, device=self.facts[start].device)
        self._upright = upright

    def set_facts(self, facts: DeviceFacts) -> None:
        """Facts that come within a second of the last change describe that change."""
        start, now = max(self.facts), len(self.log.rows)
        if facts != self.facts[start]:
            self.facts[start if now <= start + TICKS_PER_SECOND else now] = facts

    def add_event(self, event: PlayerEvent) -> None:
        if len(self.events) >= MAX_EVENTS:
            raise InputError(f"a session can have at most {MAX_EVENTS:,} player events")
        if not abs(event.capture_seconds) <= MAX_SESSION_SECONDS or not 0 <= event.ad_seconds <= MAX_SESSION_SECONDS:
            raise InputError(
                f"an event is {event.capture_seconds:g} s from the first frame, at ad time {event.ad_seconds:g} s; "
                f"both must be within {MAX_SESSION_SECONDS} s, and ad time cannot be negative"
            )
        if not 0 <= event.duration_seconds <= MAX_SESSION_SECONDS:
            raise InputError(
                f"an ad's duration_seconds is {event.duration_seconds:g}; the limit is {MAX_SESSION_SECONDS}"
            )
        if (length := max(len(event.ad), len(event.label))) > MAX_NAME:
            raise InputError(f"an event's ad or label has {length} characters; the limit is {MAX_NAME}")
        if event.kind in (EventKind.TARGET_SHOWN, EventKind.TARGET_GONE):
            if len(self._target_events) >= 2 * MAX_TARGETS:
                raise InputError(f"a session can have at most {MAX_TARGETS} targets")
            self._target_events.append(event)
            self._baselines.clear()
        self.events.append(event)

    def stretches(self, first: int = 0, last: float = math.inf) -> list[Stretch]:
        """Those with any tick from `first` to `last`."""
        edges = [*self.facts, len(self.log.rows)]
        edges = edges[max(bisect.bisect(edges, first) - 1, 0) : bisect.bisect(edges, last) + 1]
        return [Stretch(start, end, self.facts[start]) for start, end in itertools.pairwise(edges) if end > start]

    def baseline(self, stretch: Stretch) -> Baseline:
        if stretch not in self._baselines:
            (start, end, facts), rows = stretch, self.log.rows
            target = rows[np.array([tick for tick in self._target_ticks() if start <= tick < end], np.intp)]
            self._baselines[stretch] = baseline.estimate(rows[start:end], target, facts, self.profile)
        return self._baselines[stretch]

    def _target_ticks(self) -> Iterator[int]:
        events = sorted(self._target_events, key=lambda event: event.capture_seconds)
        for event, following in itertools.zip_longest(events, events[1:]):
            if event.kind is EventKind.TARGET_SHOWN:
                first, last = (event.tick + ticks for ticks in _TARGET_TICKS)
                yield from range(first, min(following.tick, last) if following else last)

    def close(self) -> int:
        """The session's length in ticks. It runs to the last event, since a hidden page sends no frames."""
        self.log.extend_to(max((event.tick for event in self.events), default=0))
        return len(self.log.rows)

    def reported_durations(self) -> dict[str, float]:
        """The seconds of each ad, as its player last gave them."""
        return {event.ad: event.duration_seconds for event in self.events if event.duration_seconds}

    def clock(self) -> AdClock:
        """At tick 0, with the events so far."""
        clock = AdClock(self.durations)
        for event in self.events:
            clock.add(event)
        return clock

    def ad_seconds(self) -> list[AdSecond]:
        """With every event known. If any ad played, only ads count."""
        clock = self.clock()
        seconds = clock.advance(self.close()) + clock.finish()
        if any(event.kind is EventKind.PLAYING for event in self.events):
            seconds = [second for second in seconds if second.exposure]
        return sorted(seconds, key=lambda second: (second.exposure, second.second))

    def summary(self) -> Summary:
        longest = max(self.stretches(), key=lambda s: s.end - s.start, default=Stretch(0, 0, self.facts[0]))
        usual, rows = self.baseline(longest), self.log.rows
        return Summary(
            device=usual.device,
            device_inferred=self.facts[0].device is None,
            camera=usual.camera,
            calibrated=usual.calibrated,
            second_face=second_face(rows),
            **self.versions,
        )


def second_face(rows: Measurements) -> bool:
    return int(np.sum((rows["other_faces"] > 0) & has_face(rows))) >= _SECOND_FACE_TICKS


def marks_of(second: AdSecond, marks: Mapping[str, Marks], first_tick: int) -> dict[str, Mark]:
    """`marks` has each signal's mark for every tick from `first_tick` on."""
    ticks = np.array(second.ticks) - first_tick
    by_signal = {name: rule.mark_of_second(series[ticks].tolist()) for name, series in marks.items()}
    return by_signal | {rule.PAGE: rule.mark_of_second(second.page_marks)}


def verdict(second: AdSecond, marks: Mapping[str, Marks], first_tick: int, final: bool) -> rule.Verdict:
    decided = rule.or_rule(marks_of(second, marks, first_tick).values())
    return rule.Verdict(second.second, *decided, final, second.exposure, second.ad)
