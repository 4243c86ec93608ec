"""Yawning: the jaw drops far and stays down, and the mouth does not widen as in a laugh."""

from __future__ import annotations

import numpy as np

from adheed.signals import labels, mouth, series
from adheed.signals.signal import Classifier, Judgement, Signal, Window, marked
from adheed.verdicts.fitted import Features
from adheed.verdicts.marks import Mark


def features(window: Window) -> Features:
    rows = window.rows
    aspect = (rows["mouth_open"] / rows["mouth_width"]).clip(0, 0.6).astype(np.float64)
    return {
        "mouth_aspect": series.median(aspect, 0.2),
        "held_mouth_aspect": np.fmax(series.quantile(aspect, 0.2, 0.7, 0), series.quantile(aspect, 0.2, 0, 0.7)),
        "smile": mouth.smile(window),
    }


MODEL = Classifier(
    "yawning", features, frozenset({"yawning"}), frozenset({"silent", "speaking", "smiling"}), labels.HIDDEN
)


def judge(window: Window) -> Judgement:
    scores = MODEL.scores(window)
    return Judgement(marked(series.episodes(scores > 0, window.limits.yawning_seconds, 0.2), Mark.YAWNING), scores)


SIGNAL = Signal("yawning", "drowsiness", judge, (MODEL,))
