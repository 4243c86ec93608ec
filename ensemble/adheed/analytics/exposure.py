"""The small summary that is kept of each exposure. Final verdicts, and all analytics, follow from it alone."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from adheed.analytics import gaze_map, quality
from adheed.analytics.quality import Quality
from adheed.signals import screen
from adheed.verdicts import rule
from adheed.verdicts.ad_clock import AdSecond
from adheed.verdicts.device import Device
from adheed.verdicts.fitted import Strict
from adheed.verdicts.marks import Mark, Marks
from adheed.verdicts.rule import State, Verdict
from adheed.verdicts.timeline import Timeline, marks_of

# A mark is stored as one letter, so that a signal's seconds are a short string.
ZERO, NOT_EXPOSED = ord("0"), "."


class Wandering(Strict):
    model: str  # its version
    values: list[float | None]  # for each second of the ad


class ExposureSummary(Strict):
    number: int  # within its session, from 1
    ad: str
    position: int  # of this ad among the session's ads, from 1
    viewing: int  # of this ad: 1 is the first
    signals: dict[str, str]  # a letter for each second of the ad
    ticks: str  # a letter for each tenth of a second: its cause, or else its first reason
    gaze: str  # where on the screen, as gaze_map.letters has it
    gaze_validity: float  # the share of its ticks in which gaze could be read
    wandering: Wandering | None = None
    quality: Quality
    device: Device
    calibrated: bool
    model_version: str
    profile_version: str

    def verdicts(self) -> Iterator[Verdict]:
        for second, letters in enumerate(zip(*self.signals.values(), strict=True)):
            if letters[0] != NOT_EXPOSED:
                yield Verdict(
                    second,
                    *_decide(letters),
                    True,
                    self.number,
                    self.ad,
                    self.wandering.values[second] if self.wandering else None,
                )

    def states(self) -> list[State]:
        """Of the exposed seconds."""
        return [
            _decide(letters)[0] for letters in zip(*self.signals.values(), strict=True) if letters[0] != NOT_EXPOSED
        ]


@lru_cache(maxsize=4096)
def _decide(letters: tuple[str, ...]) -> tuple[State, tuple[Mark, ...], Mark | None]:
    return rule.or_rule([Mark(ord(letter) - ZERO) for letter in letters])


def summarise(
    timeline: Timeline, seconds: Sequence[AdSecond], marks: Mapping[str, Marks], first_tick: int
) -> list[ExposureSummary]:
    """`seconds` are in order, and `marks` has each signal's mark for every tick from `first_tick` on."""
    summaries, positions, viewings = list[ExposureSummary](), dict[str, int](), Counter[str]()
    for (number, ad), group in itertools.groupby(seconds, lambda second: (second.exposure, second.ad)):
        shown, viewings[ad] = list(group), viewings[ad] + 1
        by_second = {second.second: marks_of(second, marks, first_tick) for second in shown}
        ticks = np.array([tick for second in shown for tick in second.ticks])
        measured = [rule.or_rule(one.values())[0] is not State.UNMEASURED for one in by_second.values()]
        middle = int(np.median(ticks))
        usual = timeline.baseline(timeline.stretches(middle, middle)[0])
        places, _ = screen.places(timeline, ticks)
        summaries.append(
            ExposureSummary(
                number=number,
                ad=ad,
                position=positions.setdefault(ad, len(positions) + 1),
                viewing=viewings[ad],
                signals={
                    name: "".join(
                        chr(ZERO + by_second[n][name]) if n in by_second else NOT_EXPOSED
                        for n in range(max(by_second) + 1)
                    )
                    for name in [*marks, rule.PAGE]
                },
                ticks=_ticks(shown, np.stack([series[ticks - first_tick] for series in marks.values()], axis=1)),
                gaze=gaze_map.letters([tick for second in shown for tick in second.ad_ticks], places),
                gaze_validity=round(float(np.isfinite(places[:, 0]).mean()), 3),
                wandering=None,
                quality=quality.assess(timeline.log.rows[np.sort(ticks)], float(np.mean(measured))),
                device=usual.device,
                calibrated=usual.calibrated,
                **timeline.profile.versions,
            )
        )
    return summaries


def _ticks(seconds: Sequence[AdSecond], marks: Marks) -> str:
    ad_ticks = [tick for second in seconds for tick in second.ad_ticks]
    hidden = [Mark.PAGE_HIDDEN * flag for second in seconds for flag in second.hidden]
    letters = [NOT_EXPOSED] * (max(ad_ticks) + 1)
    for ad_tick, page, signals in zip(ad_ticks, hidden, marks.tolist(), strict=True):
        _, reasons, cause = _decide(tuple(chr(ZERO + mark) for mark in (page, *signals)))
        letters[ad_tick] = chr(ZERO + (cause or (reasons[0] if reasons else Mark.CLEAR)))
    return "".join(letters)
