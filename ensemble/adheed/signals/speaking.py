"""Speaking, told from the lips alone: they open and close several times a second."""

from __future__ import annotations

import numpy as np

from adheed.measurements import Floats, clear_face
from adheed.signals import labels, mouth, series
from adheed.signals.signal import Classifier, Judgement, Signal, Window, marked
from adheed.verdicts.fitted import Features
from adheed.verdicts.marks import Mark

# In eye spans a step: the jitter of a still mouth, and the step beyond which more is no more like speech.
_STILL, _LARGEST_STEP = 0.004, 0.06
_STEP_SECONDS = 0.1
# A gap between words that does not end an episode.
_PAUSE_SECONDS = 0.4
# The windows, and the lips' lead on the voice, make an episode seem this much longer than the speech.
_BLUR_SECONDS = 0.3


def _swing(steps: Floats, before_seconds: float, after_seconds: float) -> Floats:
    """Movement that is taken back. A mouth that only opens, or only closes, has none."""
    opening, closing = (series.mean(np.maximum(way, 0), before_seconds, after_seconds) for way in (steps, -steps))
    return np.asarray(np.log(np.minimum(opening, closing) + _STILL))


def features(window: Window) -> Features:
    opening = np.where(clear_face(window.rows), window.rows["mouth_open"], np.nan).astype(np.float64)
    steps = np.nan_to_num(opening - series.windows(opening, _STEP_SECONDS, 0)[:, 0]).clip(-_LARGEST_STEP, _LARGEST_STEP)
    next_steps = np.nan_to_num(series.windows(steps, 0, _STEP_SECONDS)[:, -1])
    # Wanting movement on both sides of a tick keeps an episode's edges sharp, so that one word stays short.
    before, after = series.mean(np.abs(steps), 0.3, 0), series.mean(np.abs(next_steps), 0, 0.3)
    return {
        "swing": _swing(steps, 0.5, 0.5),
        "movement_on_both_sides": np.log(np.fmin(before, after) + _STILL),
        "never_shut": series.quantile(opening, 0.1, 0.5, 0.5).clip(0.05, 0.2),
        "smile": mouth.smile(window),
    }


MODEL = Classifier(
    "speaking", features, frozenset({"speaking"}), frozenset({"silent", "yawning", "smiling"}), labels.HIDDEN
)


def judge(window: Window) -> Judgement:
    scores = MODEL.scores(window)
    fired = series.episodes(scores > 0, window.limits.speaking_seconds + _BLUR_SECONDS, _PAUSE_SECONDS)
    return Judgement(marked(fired, Mark.SPEAKING), scores)


SIGNAL = Signal("speaking", "speaking", judge, (MODEL,))
