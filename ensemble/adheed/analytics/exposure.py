"""The small summary that is kept of each exposure. Final verdicts, and all analytics, follow from it alone."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from adheed.analytics import gaze_map, quality
from adheed.analytics.quality import Quality
from adheed.measurements import TICKS_PER_SECOND
from adheed.signals import screen
from adheed.strictness import Open, Stored
from adheed.verdicts import rule
from adheed.verdicts.ad_clock import RECORDING_RAN_OUT, AdSecond, EventKind
from adheed.verdicts.device import Device
from adheed.verdicts.marks import Mark, Marks
from adheed.verdicts.rule import State, Verdict
from adheed.verdicts.timeline import Timeline, marks_of

# A mark is stored as one letter, so that a signal's seconds are a short string.
ZERO = ord("0")
NOT_EXPOSED = "."
# A signal that is left out of the rule no longer fires, and its own outage no longer matters. A useless picture does.
IGNORABLE = [mark for mark in Mark if mark.fired or mark is Mark.STAGE_UNAVAILABLE]
# What a mark from a later release counts as. This one has no stage that could say what it means.
UNKNOWN_MARK = Mark.STAGE_UNAVAILABLE
_MARKS = {chr(ZERO + mark): mark for mark in Mark}
_IGNORED = {ZERO + mark: ZERO for mark in IGNORABLE}


class Wandering(Stored):
    model: str  # its version
    values: list[float | None]  # for each second of the ad


class ExposureSummary(Stored):
    number: int  # within its session, from 1
    ad: str
    position: int  # of this ad among the session's ads, from 1
    viewing: int  # of this ad in this session: 1 is the first
    duration_seconds: float | None = None  # the ad's, from the study or else from the player
    signals: dict[str, str]  # a letter for each second of the ad
    ticks: str  # a letter for each tenth of a second: its cause, or else its first reason
    # Each run of ad ticks in which a signal was not clear, as `signal:start:end:mark`, with spaces between. It is text
    # because most analyses pass over it, and JSON's lists would make each of them a third slower.
    episodes: str | None = None
    gaze: str  # where on the screen, as gaze_map.letters has it
    gaze_validity: float  # the share of its ticks in which gaze could be read
    wandering: Wandering | None = None
    quality: Quality
    device: Open[Device]
    calibrated: bool
    model_version: str
    profile_version: str

    def verdicts(self) -> Iterator[Verdict]:
        for second, decided in self._decided():
            wandering = self.wandering.values[second] if self.wandering else None
            yield Verdict(second, *decided, final=True, exposure=self.number, ad=self.ad, wandering=wandering)

    def states(self) -> list[State]:
        """Of the exposed seconds."""
        return [state for _, (state, _, _) in self._decided()]

    def without(self, signals: Collection[str]) -> Self:
        """With these signals left out of its verdicts."""
        letters = {name: found.translate(_IGNORED) for name, found in self.signals.items() if name in signals}
        return self.model_copy(update={"signals": self.signals | letters}) if letters else self

    def _decided(self) -> Iterator[tuple[int, rule.Decision]]:
        for second, letters in enumerate(zip(*self.signals.values(), strict=True)):
            if letters[0] != NOT_EXPOSED:
                yield second, _decide(letters)


@lru_cache(maxsize=4096)
def _decide(letters: tuple[str, ...]) -> rule.Decision:
    return rule.or_rule([_MARKS.get(letter, UNKNOWN_MARK) for letter in letters])


def summarise(
    timeline: Timeline, seconds: Sequence[AdSecond], marks: Mapping[str, Marks], first_tick: int
) -> list[ExposureSummary]:
    """`seconds` are in order, and `marks` has each signal's mark for every tick from `first_tick` on."""
    summaries = []
    positions: dict[str, int] = {}
    viewings: Counter[str] = Counter()
    ran_out = sorted(e.tick for e in timeline.events if e.kind is EventKind.ENDED and e.label == RECORDING_RAN_OUT)
    for (number, ad), group in itertools.groupby(seconds, lambda second: (second.exposure, second.ad)):
        shown = list(group)
        viewings[ad] += 1
        ticks = np.array([tick for second in shown for tick in second.ticks])
        ad_ticks = [tick for second in shown for tick in second.ad_ticks]
        by_second = {second.second: marks_of(second, marks, first_tick) for second in shown}
        by_tick = {name: series[ticks - first_tick].tolist() for name, series in marks.items()}
        by_tick[rule.PAGE] = [mark for second in shown for mark in second.page_marks]

        measured = [rule.or_rule(one.values())[0] is not State.UNMEASURED for one in by_second.values()]
        cut_short = bisect.bisect(ran_out, ticks[-1]) < bisect.bisect(ran_out, ticks[-1] + TICKS_PER_SECOND)
        middle = int(np.median(ticks))
        usual = timeline.baseline(timeline.stretches(middle, middle)[0])
        places, _ = screen.places(timeline, ticks)
        summaries.append(
            ExposureSummary(
                number=number,
                ad=ad,
                position=positions.setdefault(ad, len(positions) + 1),
                viewing=viewings[ad],
                duration_seconds=shown[-1].duration_seconds or None,
                signals={name: _second_letters(by_second, name) for name in by_tick},
                ticks=_tick_letters(ad_ticks, by_tick),
                episodes=" ".join(_episodes(ad_ticks, by_tick)),
                gaze=gaze_map.letters(ad_ticks, places),
                gaze_validity=round(float(np.isfinite(places[:, 0]).mean()), 3),
                wandering=None,
                quality=quality.assess(timeline.log.rows[np.sort(ticks)], float(np.mean(measured)), cut_short),
                device=usual.device,
                calibrated=usual.calibrated,
                **timeline.versions,
            )
        )
    return summaries


def _second_letters(by_second: Mapping[int, Mapping[str, Mark]], signal: str) -> str:
    letters = [NOT_EXPOSED] * (max(by_second) + 1)
    for second, marks in by_second.items():
        letters[second] = chr(ZERO + marks[signal])
    return "".join(letters)


def _tick_letters(ad_ticks: Sequence[int], by_tick: Mapping[str, Sequence[int]]) -> str:
    letters = [NOT_EXPOSED] * (max(ad_ticks) + 1)
    for ad_tick, *marks in zip(ad_ticks, *by_tick.values(), strict=True):
        _, reasons, cause = _decide(tuple(chr(ZERO + mark) for mark in marks))
        letters[ad_tick] = chr(ZERO + (cause or (reasons[0] if reasons else Mark.CLEAR)))
    return "".join(letters)


def _episodes(ad_ticks: Sequence[int], by_tick: Mapping[str, Sequence[int]]) -> Iterator[str]:
    for signal, marks in by_tick.items():
        in_order = sorted(zip(ad_ticks, marks, strict=True)) if any(marks) else []
        for mark, pairs in itertools.groupby(in_order, lambda pair: pair[1]):
            run = [ad_tick for ad_tick, _ in pairs]
            if mark:
                yield f"{signal}:{run[0]}:{run[-1] + 1}:{mark:d}"


def read_episodes(stored: str) -> Iterator[tuple[str, slice, int]]:
    """Each one's signal, ad ticks and mark."""
    for episode in stored.split():
        signal, start, end, mark = episode.split(":")
        yield signal, slice(int(start), int(end)), int(mark)
