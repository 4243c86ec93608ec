"""Eyes closed for longer than any blink, judged against how far this viewer opens them."""

from __future__ import annotations

from adheed.signals import labels, mouth, series
from adheed.signals.signal import Classifier, Judgement, Signal, Window, marked
from adheed.verdicts.fitted import Features
from adheed.verdicts.marks import Mark


def features(window: Window) -> Features:
    opening = series.median(window.rows["eye_open"], 0.2)
    return {
        "eye_open": opening.clip(0, 0.09),
        "share_of_usual": (opening / window.baseline.eye_open).clip(0, 1),
        "smile": mouth.smile(window),  # smiling narrows the eyes
    }


MODEL = Classifier("eyes_closed", features, frozenset({"eyes_closed"}), labels.AWAKE, labels.HIDDEN)


def judge(window: Window) -> Judgement:
    scores = MODEL.scores(window)
    fired = series.episodes(scores > 0, window.limits.eyes_closed_seconds, 0.1)
    return Judgement(marked(fired, Mark.EYES_CLOSED), scores)


SIGNAL = Signal("eyes_closed", "drowsiness", judge, (MODEL,))
