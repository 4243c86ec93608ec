"""The no-face tree: is the viewer there, gone, or hidden from us by the picture?"""

from __future__ import annotations

import numpy as np

from adheed.measurements import Status, has_face
from adheed.signals import series
from adheed.signals.signal import Judgement, Signal, Window, marked
from adheed.verdicts.fitted import Features
from adheed.verdicts.marks import Mark

MODEL = "presence"
PRESENT, ABSENT, POOR = "present", "no_face", "poor_image"
_EXTREME_DEGREES = 45
# A tick with this many times a frozen picture's change has moved, whatever follows. Less may be a codec settling.
_PLAIN_MOVEMENT = 10


def features(window: Window) -> Features:
    """Logarithms, so that the tree's thresholds fall midway between classes by ratio."""
    rows = window.rows
    found = np.where(rows["status"] == Status.SEEN, has_face(rows), np.nan)
    # Frozen means still for two seconds, before, around or after a tick. A keyframe's flicker is no change.
    change = np.fmin.reduce([series.quantile(rows["change"], 0.6, before, 2 - before) for before in (0, 1, 2)])
    change = np.fmax(change, rows["change"] / _PLAIN_MOVEMENT)
    # A face lit by the screen in a dark room is a good picture.
    light = np.maximum(np.where(has_face(rows), rows["face_luma"], rows["luma"]) - 15, 1)
    return {
        "face_found": series.median(found, 0.1),
        "extreme_pose_degrees": np.fmax(np.hypot(rows["yaw_degrees"], rows["pitch_degrees"]) - _EXTREME_DEGREES, 0),
        "log_luma": np.log10(light),
        "log_detail": np.log10(rows["detail"] + 0.1),
        "log_detail_per_luma": np.log10((rows["detail"] + 0.1) / light),
        "log_change_per_luma": np.log10((change + 0.001) / light),
    }


def judge(window: Window) -> Judgement:
    classes = window.profile.models.trees[MODEL].root(features(window))
    absent = (classes == ABSENT) & (window.rows["status"] == Status.SEEN)
    marks = marked(series.episodes(absent, window.limits.no_face_seconds, 0.2), Mark.NO_FACE)
    marks[classes == POOR] = Mark.POOR_IMAGE
    return Judgement(marks, np.where(absent, 1.0, -1.0))


SIGNAL = Signal("no_face", "presence", judge)
