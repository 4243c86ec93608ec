"""Fits the fine-tuning step: from the mesh's head and eye angles to true ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import HuberRegressor

from adheed.measurements import TICKS_PER_SECOND, Floats, Measurements, has_face
from adheed.training.data import Aimed, Clip
from adheed.verdicts import baseline, geometry
from adheed.verdicts.device import Device, DeviceFacts
from adheed.verdicts.fitted import Linear, Models
from adheed.verdicts.profile import GazeSteps, Profile

# Beyond these the head is far past any screen, and people turn it less than they are asked to.
USABLE_YAW_DEGREES, USABLE_PITCH_DEGREES = 45, 30
_PEOPLE_FOR_EYE_SHAPE = 8


def usable_poses(aimed: Aimed) -> Aimed:
    return _subset(aimed, (np.abs(aimed.x) <= USABLE_YAW_DEGREES) & (np.abs(aimed.y) <= USABLE_PITCH_DEGREES))


def fit_head(head_poses: Sequence[Aimed]) -> dict[str, Linear]:
    """Yaw has no offset: a mirrored picture must give the mirrored angle."""
    poses = [usable_poses(aimed) for aimed in head_poses]
    rows = np.concatenate([aimed.rows for aimed in poses])
    yaw = HuberRegressor(fit_intercept=False).fit(rows["yaw_degrees"][:, None], np.concatenate([p.x for p in poses]))
    pitch = HuberRegressor().fit(rows["pitch_degrees"][:, None], np.concatenate([p.y for p in poses]))
    return {
        "head_yaw": Linear(weights={"yaw": yaw.coef_[0]}, bias=0),
        "head_pitch": Linear(weights={"pitch": pitch.coef_[0]}, bias=pitch.intercept_),
    }


def fit_eyes(screen_dots: Sequence[Aimed], profile: Profile) -> dict[str, Linear]:
    """Eyes that stay on a dot turn just as far as the head does, the other way. That gives their gain in the
    head's degrees, without knowing how large the screen was.
    """
    dots = [_subset(aimed, True) for aimed in screen_dots]
    rows = np.concatenate([aimed.rows for aimed in dots])
    x, y = np.concatenate([(aimed.x, aimed.y) for aimed in dots], axis=1)
    head, eyes = geometry.head(rows, profile), geometry.eye_features(rows)

    across, per_yaw = _robust([eyes["across"], head.x], x).coef_
    vertical = _robust([eyes["down"], eyes["lid"], head.y], y)
    iris, lid, per_pitch = vertical.coef_
    # The top of the screen is where the camera is, at 0°.
    return {
        "eye_across": Linear(weights={"across": across / per_yaw}, bias=0),
        "eye_down": Linear(
            weights={"down": iris / per_pitch, "lid": lid / per_pitch}, bias=vertical.intercept_ / per_pitch
        ),
    }


def resting_errors(clips: Sequence[Clip], profile: Profile) -> Floats:
    """A row for each person seen watching: their resting eye opening, and the degrees across and down by which
    their usual gaze misses the likely middle of the screen.
    """
    unanchored = profile.replace(gaze_steps=GazeSteps(normalise=False))
    by_person = defaultdict(list)
    for clip in clips:
        if len(rows := clip.watching()) >= TICKS_PER_SECOND // 2:
            usual = baseline.estimate(clip.rows, rows[:0], clip.facts, unanchored)
            by_person[clip.person].append((usual.eye_open, *np.median(_from_middle(rows, usual, profile), axis=1)))
    return np.array([np.mean(errors, axis=0) for errors in by_person.values()]).reshape(-1, 3)


def fit_eye_shape(clips: Sequence[Clip], profile: Profile) -> dict[str, Linear]:
    """Empty if too few people are seen watching."""
    flat = profile.models.linear | {"eye_shape": Linear(weights={"eye_open": 0}, bias=0)}
    opening, _, down = resting_errors(clips, profile.replace(models=Models(linear=flat))).T
    if len(opening) < _PEOPLE_FOR_EYE_SHAPE:
        return {}
    line = _robust([1000 * opening], down)
    return {"eye_shape": Linear(weights={"eye_open": 1000 * line.coef_[0]}, bias=line.intercept_)}


def dot_errors(scored: Sequence[Aimed], others: Sequence[Aimed], profile: Profile) -> Floats:
    """How far the gaze is from each dot, across and down, as shares of the screen.

    The screens' sizes are not known, so degrees become shares of the screen by a scale fitted on `others`.
    """
    angles, places = _angles_and_places(others, profile)
    scales = [_robust([angle], place).coef_ for angle, place in zip(angles, places, strict=True)]
    angles, places = _angles_and_places(scored, profile)
    return np.asarray(np.abs((0.5 + scales * angles).clip(0, 1) - places))


def _angles_and_places(sittings: Sequence[Aimed], profile: Profile) -> tuple[Floats, Floats]:
    """The gaze from the screen's middle, by each sitting's own baseline, and where the dots were."""
    angles, places = [], []
    for dots in (_subset(aimed, True) for aimed in sittings):
        usual = baseline.estimate(dots.rows, dots.rows[:0], DeviceFacts(Device.DESKTOP), profile)
        angles.append(_from_middle(dots.rows, usual, profile))
        places.append((dots.x, dots.y))
    return np.hstack(angles), np.hstack(places)


def _from_middle(rows: Measurements, usual: baseline.Baseline, profile: Profile) -> Floats:
    distance = geometry.distance_cm(rows) * usual.distance_scale
    middle_x = geometry.angle_to(usual.screen_x_cm, rows["face_x"], distance)
    middle_y = geometry.angle_to(usual.screen_y_cm, rows["face_y"], distance)
    return np.array(geometry.gaze(rows, profile)) - (middle_x, middle_y)


def _robust(columns: Sequence[Floats], target: Floats) -> HuberRegressor:
    return HuberRegressor(max_iter=1000, tol=1e-9).fit(np.stack(columns, axis=1), target)


def _subset(aimed: Aimed, wanted: np.ndarray | bool) -> Aimed:
    kept = has_face(aimed.rows) & wanted
    return Aimed(aimed.person, aimed.rows[kept], aimed.x[kept], aimed.y[kept])
