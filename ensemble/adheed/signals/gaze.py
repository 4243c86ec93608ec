"""Looking away. The eyes decide where they can be read, and the head where they cannot."""

from __future__ import annotations

import numpy as np

from adheed.measurements import Bools, Floats, clear_face, has_face
from adheed.signals import labels, series
from adheed.signals.signal import Classifier, Judgement, Signal, Window, marked
from adheed.verdicts import eye_contact, geometry
from adheed.verdicts.baseline import READABLE_OPENING
from adheed.verdicts.device import Device
from adheed.verdicts.fitted import Features
from adheed.verdicts.marks import Mark

# The memory window, to each side: long enough to outvote a blink or a stray frame.
MEMORY_SECONDS = 0.3
# Below this, in pixels of the source, an iris is about three pixels wide.
_MIN_EYE_SPAN_PX = 24
# Beyond this more degrees are no more evidence, and would only tilt the fit.
_FAR_DEGREES = 20


def eyes_readable(window: Window) -> Bools:
    rows = window.rows
    return np.asarray(
        clear_face(rows)
        & (rows["eye_open"] > READABLE_OPENING * window.baseline.eye_open)
        & (np.abs(rows["yaw_degrees"]) < window.limits.eyes_readable_degrees)
        & (rows["eye_span"] * np.maximum(rows["width_px"], rows["height_px"]) >= _MIN_EYE_SPAN_PX)
    )


def beyond_edges(window: Window) -> tuple[Floats, Floats]:
    """Degrees by which the gaze passes the screen's nearer side, and its top or bottom. Negative is inside."""
    rows, baseline = window.rows, window.baseline
    gaze, readable = geometry.gaze(rows, window.profile), eyes_readable(window)
    distance = geometry.distance_cm(rows) * baseline.distance_scale
    beyond = []
    for angle, place, middle, size in (
        (gaze.x, rows["face_x"], baseline.screen_x_cm, baseline.screen_width_cm),
        (gaze.y, rows["face_y"], baseline.screen_y_cm, baseline.screen_height_cm),
    ):
        low, high = geometry.angle_to(np.array([[middle - size / 2], [middle + size / 2]]), place, distance)
        passed = np.maximum(low - angle, angle - high) - window.limits.gaze_margin_degrees
        beyond.append(series.median(np.where(readable, passed, np.nan), MEMORY_SECONDS))
    return beyond[0], beyond[1]


def gaze_features(window: Window) -> Features:
    across, down = (edge.clip(0, _FAR_DEGREES) for edge in beyond_edges(window))
    return {
        "beyond_side_degrees": across,
        "beyond_top_or_bottom_degrees": down,
        "beyond_for_a_second_degrees": series.mean(np.hypot(across, down), 0.5, 0.5),
    }


def head_features(window: Window) -> Features:
    head, baseline = geometry.head(window.rows, window.profile), window.baseline
    turned = np.hypot(head.x - baseline.head_x_degrees, head.y - baseline.head_y_degrees)
    return {"turned_degrees": series.median(turned, MEMORY_SECONDS).clip(0, 3 * _FAR_DEGREES)}


_ON_SCREEN = frozenset({"on_screen"})
EYES = {d: Classifier(f"gaze_{d}", gaze_features, labels.OFF_SCREEN, _ON_SCREEN, labels.DISTRACTED, d) for d in Device}
HEAD = {
    d: Classifier(f"head_{d}", head_features, frozenset({"off_screen_head"}), _ON_SCREEN, labels.DISTRACTED, d)
    for d in Device
}


def judge(window: Window) -> Judgement:
    device, head = window.baseline.device, head_features(window)
    by_eyes = series.mean(eyes_readable(window).astype(np.float64), MEMORY_SECONDS, MEMORY_SECONDS) >= 0.5
    scores = np.where(by_eyes, EYES[device].scores(window), window.profile.models.linear[HEAD[device].name](head))
    if window.baseline.contact:
        contact = eye_contact.scores(window.rows, window.baseline.contact, window.profile)
        open_eyes = window.rows["eye_open"] > READABLE_OPENING * window.baseline.eye_open
        scores = -series.median(np.where(open_eyes, contact, np.nan), MEMORY_SECONDS)
    # A face that turns out of sight, or back, is still looking away while absence waits for its full second.
    seen = has_face(window.rows)
    scores, turned = (series.nearest(np.where(seen, v, np.nan), 0.5) for v in (scores, head["turned_degrees"]))
    marks = marked(scores > 0, Mark.GAZE_OFF_SCREEN)
    marks[(scores > 0) & (turned > window.limits.head_turned_degrees)] = Mark.HEAD_TURNED
    return Judgement(marks, scores)


SIGNAL = Signal("gaze", "gaze", judge, (*EYES.values(), *HEAD.values()))
