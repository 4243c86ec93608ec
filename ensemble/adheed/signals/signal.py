"""What every signal takes and gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adheed.measurements import Bools, Floats, Measurements, Status
from adheed.verdicts.baseline import Baseline
from adheed.verdicts.device import Device
from adheed.verdicts.fitted import Features
from adheed.verdicts.marks import Mark, Marks
from adheed.verdicts.profile import MAX_EPISODE_SECONDS, Profile, Thresholds

# No signal looks further than this to either side of a tick.
CONTEXT_SECONDS = MAX_EPISODE_SECONDS + 2


@dataclass(frozen=True)
class Window:
    rows: Measurements
    baseline: Baseline
    profile: Profile

    @property
    def limits(self) -> Thresholds:
        return self.profile.of(self.baseline.device)


class Judgement(NamedTuple):
    marks: Marks
    scores: Floats  # above zero speaks for the behaviour; NaN where nothing shows it


@dataclass(frozen=True)
class Classifier:
    """A linear model that a signal needs, and the labels that `adheed fit` learns it from."""

    name: str
    features: Callable[[Window], Features]
    positive: frozenset[str]
    negative: frozenset[str]
    excused: frozenset[str] = frozenset()  # labels that void a negative
    device: Device | None = None  # None: one model for both

    def scores(self, window: Window) -> Floats:
        """A new signal shows nothing until it is fitted, which itself needs the pipeline to run."""
        model = window.profile.models.linear.get(self.name)
        return model(self.features(window)) if model else np.full(len(window.rows), np.nan)


@dataclass(frozen=True)
class Signal:
    name: str
    stage: str
    judge: Callable[[Window], Judgement]
    classifiers: tuple[Classifier, ...] = ()

    def __call__(self, window: Window) -> Judgement:
        """Where nothing was seen, a signal is unavailable whatever the ticks around it suggest."""
        marks, scores = self.judge(window)
        status = window.rows["status"]
        marks[status == Status.NO_FRAME] = Mark.NO_FRAMES
        marks[status == Status.STAGE_FAILED] = Mark.STAGE_UNAVAILABLE
        return Judgement(marks, scores)


def marked(fired: Bools, reason: Mark) -> Marks:
    return fired.astype(np.uint8) * np.uint8(reason)
