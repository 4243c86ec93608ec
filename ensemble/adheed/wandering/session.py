"""The toolkit on a session of ours. A window is the last so many seconds of ad that were viewed, over any pauses."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adheed.analytics.exposure import ExposureSummary, Wandering
from adheed.measurements import TICKS_PER_SECOND
from adheed.signals import screen
from adheed.verdicts.ad_clock import AdSecond, EventKind
from adheed.verdicts.rule import PAGE
from adheed.verdicts.timeline import Timeline
from adheed.wandering import events, features
from adheed.wandering.choices import FeatureSet, Method
from adheed.wandering.detector import Detector
from adheed.wandering.features import Box, Values

ANSWERS = {"wandering": True, "focused": False}
# Chosen. With less, a window says more of the camera than of the viewer.
_MIN_VALIDITY = 0.5

Areas = Mapping[str, Mapping[str, Box]]  # by ad, and by name


def gaze(timeline: Timeline, ticks: Sequence[int]) -> events.Gaze:
    return events.Gaze(np.array(ticks) / TICKS_PER_SECOND, *screen.places(timeline, np.array(ticks, np.intp)))


def known_features(areas: Areas) -> set[str]:
    nothing = events.detect(events.Gaze(np.zeros(0), np.zeros((0, 2)), (1, 1)), Method.IVT)
    return {name for boxes in (*areas.values(), {}) for name in features.of(nothing, list(FeatureSet), boxes)}


class Viewing:
    """The ticks in which ads played in a visible page."""

    def __init__(self, timeline: Timeline, areas: Areas, window_seconds: int) -> None:
        self._timeline, self._areas, self._length = timeline, areas, window_seconds * TICKS_PER_SECOND
        self._ticks: list[int] = []

    def add(self, second: AdSecond) -> None:
        for tick, hidden in zip(second.ticks, second.hidden, strict=True):
            if second.exposure and not hidden:
                bisect.insort(self._ticks, tick)

    def features(self, second: AdSecond, last_tick: int | None = None) -> Values | None:
        """Of the window that ends with this second, if it is whole and has enough gaze."""
        end = bisect.bisect_right(self._ticks, second.ticks[-1] if last_tick is None else last_tick)
        if end < self._length or all(second.hidden):
            return None
        seen = gaze(self._timeline, self._ticks[end - self._length : end])
        if seen.valid.mean() < _MIN_VALIDITY:
            return None
        return features.of(events.detect(seen, Method.IVT), list(FeatureSet), self._areas.get(second.ad, {}))


@dataclass(frozen=True)
class Estimator:
    detector: Detector
    areas: Areas

    def viewing(self, timeline: Timeline) -> Viewing:
        assert self.detector.window_seconds
        return Viewing(timeline, self.areas, self.detector.window_seconds)

    def probability(self, viewing: Viewing, second: AdSecond) -> float | None:
        found = viewing.features(second)
        return None if found is None else round(self.detector.probability(found), 3)

    def with_probabilities(self, summaries: Sequence[ExposureSummary], timeline: Timeline) -> list[ExposureSummary]:
        """The same exposures, with a probability for each second."""
        viewing = self.viewing(timeline)
        seconds = {(second.exposure, second.second): second for second in timeline.ad_seconds()}
        for second in seconds.values():
            viewing.add(second)
        found = []
        for one in summaries:
            shown = (seconds.get((one.number, n)) for n in range(len(one.signals[PAGE])))
            values = [self.probability(viewing, second) if second else None for second in shown]
            found.append(one.model_copy(update={"wandering": Wandering(model=self.detector.version, values=values)}))
        return found


def probes(timeline: Timeline, areas: Areas, window_seconds: int) -> Iterator[tuple[str, bool, Values]]:
    """For each answer with a window before it: the ad, whether the mind had wandered, and the features."""
    if not (answers := [e for e in timeline.events if e.kind is EventKind.PROBE and e.label in ANSWERS]):
        return
    viewing, seconds = Viewing(timeline, areas, window_seconds), sorted(timeline.ad_seconds(), key=lambda s: s.ticks[0])
    for second in seconds:
        viewing.add(second)
    for event in answers:
        last = bisect.bisect_right(seconds, event.tick, key=lambda second: second.ticks[0]) - 1
        if last >= 0 and (found := viewing.features(seconds[last], event.tick)):
            yield seconds[last].ad, ANSWERS[event.label], found
