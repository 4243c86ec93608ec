"""Fixations and saccades, from gaze at any rate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adheed.measurements import Bools, Floats
from adheed.wandering.choices import Method

IVT_DEGREES_PER_SECOND = 30  # van Dijk's
_SPREADS = 6  # Engbert and Kliegl's
# Chosen. At a high rate, sample-to-sample speed is mostly noise, and a short pause within a saccade is no fixation.
_SMOOTH_SECONDS, _MIN_FIXATION_SECONDS = 0.01, 0.06
# In steps. A longer one is a hole in the data, and not a movement.
_LONGEST_STEP = 2.5


@dataclass(frozen=True)
class Gaze:
    seconds: Floats
    places: Floats  # (samples, 2): 0 to 1 from the screen's top left, and NaN where it is not known
    screen_degrees: tuple[float, float]

    @property
    def valid(self) -> Bools:
        return np.asarray(np.isfinite(self.places).all(axis=1))

    @property
    def step_seconds(self) -> float:
        return float(np.median(np.diff(self.seconds))) if len(self.seconds) > 1 else 1.0

    def between(self, start_seconds: float, end_seconds: float) -> Gaze:
        kept = slice(*np.searchsorted(self.seconds, (start_seconds, end_seconds)))
        return Gaze(self.seconds[kept], self.places[kept], self.screen_degrees)


@dataclass(frozen=True)
class Fixations:
    """A saccade is the way from one to the next."""

    starts: Floats  # NaN if only their order is known
    durations: Floats
    places: Floats
    screen_degrees: tuple[float, float]
    saccade_seconds: Floats  # one fewer; NaN if not known
    joined: Bools  # False where the gaze was lost on the way


def velocities(gaze: Gaze) -> Floats:
    """Degrees a second over each step between samples."""
    degrees, steps = gaze.places * gaze.screen_degrees, np.diff(gaze.seconds)
    if 0 < (reach := int(_SMOOTH_SECONDS / gaze.step_seconds / 2 + 0.01)) < len(degrees):
        padded = np.pad(degrees, [(reach, reach), (0, 0)], mode="edge")
        degrees = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0).mean(axis=2)
    return np.asarray(
        np.diff(degrees, axis=0) / np.where(steps < _LONGEST_STEP * gaze.step_seconds, steps, np.nan)[:, None]
    )


def saccadic(velocity: Floats, method: Method) -> Bools:
    """I-VT has one threshold for all. Engbert and Kliegl's follows each recording's noise, on each axis."""
    if method is Method.IVT:
        return np.asarray(np.hypot(*velocity.T) >= IVT_DEGREES_PER_SECOND)
    # Samples that merely repeat say nothing of the noise.
    moving = velocity[np.isfinite(velocity).all(axis=1) & velocity.any(axis=1)]
    if not len(moving):
        return np.zeros(len(velocity), bool)
    spread = np.sqrt(np.median((moving - np.median(moving, axis=0)) ** 2, axis=0)).clip(1e-6)
    return np.asarray(np.hypot(*(velocity / (_SPREADS * spread)).T) > 1)


def detect(gaze: Gaze, method: Method) -> Fixations:
    """A fixation lasts a step longer than its samples span. So at a low rate one sample is enough, as Zhao has it."""
    velocity, step = velocities(gaze), gaze.step_seconds
    lost = ~np.isfinite(velocity).all(axis=1)
    cuts = np.flatnonzero(saccadic(velocity, method) | lost) + 1
    first, last = np.append(0, cuts)[: len(gaze.seconds)], np.append(cuts, len(gaze.seconds))[: len(gaze.seconds)] - 1
    durations = gaze.seconds[last] - gaze.seconds[first] + step
    places = np.add.reduceat(gaze.places, first) / (last - first + 1)[:, None]
    kept = gaze.valid[first] & (durations >= _MIN_FIXATION_SECONDS)
    first, last, losses = first[kept], last[kept], np.append(0, np.cumsum(lost))
    between = gaze.seconds[first[1:]] - gaze.seconds[last[:-1]]
    joined = losses[first[1:]] == losses[last[:-1]]
    return Fixations(gaze.seconds[first], durations[kept], places[kept], gaze.screen_degrees, between, joined)
