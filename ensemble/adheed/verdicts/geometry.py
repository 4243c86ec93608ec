"""Head pose and eye rotation give a ray, and the ray meets the plane of the screen.

The camera lies in that plane, at the origin. As in the picture, x runs to its right (the viewer's left) and y down.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adheed.measurements import Floats, Measurements
from adheed.verdicts.fitted import Features
from adheed.verdicts.profile import Profile

# Typical of adults and of webcams. An error in either scales all distances alike, and so leaves angles as they are.
EYE_SPAN_CM = 9.0
FOCAL_LENGTH = 0.8  # in longer sides of the picture: a field of view of 64°
EYEBALL_RADIUS_CM = 1.2
_STEEPEST_DEGREES = 80


class Angles(NamedTuple):
    """Degrees from the line to the camera."""

    x: Floats
    y: Floats


def distance_cm(rows: Measurements) -> Floats:
    return FOCAL_LENGTH * EYE_SPAN_CM / rows["eye_span"].astype(np.float64)


def eye_features(rows: Measurements) -> Features:
    """How far the eyeballs have turned in the head, in degrees along the picture's axes, by plain geometry."""
    roll = np.radians(rows["roll_degrees"].astype(np.float64))
    cos, sin = np.cos(roll), np.sin(roll)
    offsets = np.stack([rows["iris_x"], rows["iris_y"], rows["lid_y"]]) * (EYE_SPAN_CM / EYEBALL_RADIUS_CM)
    across, down, lid = np.degrees(np.arcsin(offsets.clip(-1, 1)))
    return {"across": across, "down": down, "lid": lid, "cos": cos, "sin": sin}


def head(rows: Measurements, profile: Profile) -> Angles:
    yaw, pitch = rows["yaw_degrees"].astype(np.float64), rows["pitch_degrees"].astype(np.float64)
    if not profile.gaze_steps.fine_tune:
        return Angles(yaw, pitch)
    models = profile.models.linear
    return Angles(models["head_yaw"]({"yaw": yaw}), models["head_pitch"]({"pitch": pitch}))


def gaze(rows: Measurements, profile: Profile) -> Angles:
    eyes, turned = eye_features(rows), head(rows, profile)
    across, down = eyes["across"], eyes["down"]
    if profile.gaze_steps.fine_tune:  # The mesh understates how far eyes turn, most of all up and down.
        across, down = profile.models.linear["eye_across"](eyes), profile.models.linear["eye_down"](eyes)
    cos, sin = eyes["cos"], eyes["sin"]
    return Angles(turned.x + cos * across - sin * down, turned.y + sin * across + cos * down)


def on_plane(angle: Floats, face_place: Floats, distance: Floats) -> Floats:
    """Along one axis, where a ray meets the screen's plane, in cm from the camera."""
    bearing = face_place / FOCAL_LENGTH
    steepest = np.radians(_STEEPEST_DEGREES)
    return np.asarray(distance * (bearing + np.tan((np.radians(angle) - np.arctan(bearing)).clip(-steepest, steepest))))


def angle_to(place_cm: Floats | float, face_place: Floats, distance: Floats) -> Floats:
    """The inverse of `on_plane`."""
    bearing = face_place / FOCAL_LENGTH
    return np.asarray(np.degrees(np.arctan(place_cm / distance - bearing) + np.arctan(bearing)))
