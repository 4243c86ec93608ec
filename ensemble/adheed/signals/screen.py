"""Where on the screen the gaze falls."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from adheed.measurements import Floats
from adheed.signals import gaze
from adheed.signals.signal import Window
from adheed.verdicts import geometry, rule
from adheed.verdicts.timeline import Timeline


def within(window: Window) -> Floats:
    """For each tick, 0 to 1 from the viewer's top left, or NaN if it cannot be read."""
    rows, usual = window.rows, window.baseline
    angles, distance = geometry.gaze(rows, window.profile), geometry.distance_cm(rows) * usual.distance_scale
    x = 0.5 - (geometry.on_plane(angles.x, rows["face_x"], distance) - usual.screen_x_cm) / usual.screen_width_cm
    y = 0.5 + (geometry.on_plane(angles.y, rows["face_y"], distance) - usual.screen_y_cm) / usual.screen_height_cm
    return np.where(gaze.eyes_readable(window), [x, y], np.nan).T


def places(timeline: Timeline, ticks: NDArray[np.intp]) -> tuple[Floats, tuple[float, float]]:
    """`within` for any ticks of a session; and the screen in degrees."""
    found, degrees = np.full((len(ticks), 2), np.nan), (1.0, 1.0)
    for stretch in timeline.stretches(ticks.min(), ticks.max()) if len(ticks) else ():
        if not (inside := (stretch.start <= ticks) & (ticks < stretch.end)).any():
            continue
        usual, first = timeline.baseline(stretch), max(ticks[inside].min() - rule.HOLD_TICKS, stretch.start)
        rows = rule.hold(timeline.log.rows[first : ticks[inside].max() + 1])[ticks[inside] - first]
        found[inside] = within(Window(rows, usual, timeline.profile))
        if (readable := ~np.isnan(found[inside, 0])).any():
            per_cm = math.degrees(1 / np.median(geometry.distance_cm(rows[readable]) * usual.distance_scale))
            degrees = per_cm * usual.screen_width_cm, per_cm * usual.screen_height_cm
    return found, degrees
