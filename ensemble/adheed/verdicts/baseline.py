"""What is usual for one viewer: where their screen is, and how their face rests.

Every part is bounded, or someone who looks away or sleeps throughout would become their own normal.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from adheed.measurements import Floats, Measurements, has_face
from adheed.verdicts import eye_contact, geometry
from adheed.verdicts.device import Camera, Device, DeviceFacts
from adheed.verdicts.fitted import Features
from adheed.verdicts.profile import GazeMode, Profile, Thresholds

# In eye spans, as (least, usual, most), from the range of people in the fitting footage.
EYE_OPEN = (0.065, 0.09, 0.13)
MOUTH_WIDTH = (0.48, 0.55, 0.62)
# Eyes more closed than this share of their resting opening do not show where they look.
READABLE_OPENING = 0.55
BEZEL_CM = 1.0
_MAX_TICKS = 600
_MIN_TICKS = 5
# Gaze further than this beyond the screen's likely edges is no evidence of where the screen is.
_PLAUSIBLE_DEGREES = 8
_HEAD_BOUND_DEGREES = (12, 25)


@dataclass(frozen=True)
class Baseline:
    device: Device
    camera: Camera
    calibrated: bool  # anchored on a "look here" target
    distance_scale: float  # corrects distances that the device rules out, as from a cropped picture
    screen_width_cm: float
    screen_height_cm: float
    screen_x_cm: float  # its middle, as this viewer's gaze finds it
    screen_y_cm: float
    head_x_degrees: float
    head_y_degrees: float
    eye_open: float
    mouth_width: float
    contact: tuple[float, ...] = ()  # this viewer's own classifier, in the eye-contact mode


def estimate(rows: Measurements, target: Measurements, facts: DeviceFacts, profile: Profile) -> Baseline:
    """`rows` share one orientation of the device, and `target` are those taken while the viewer looked at one."""
    rows = rows[:: len(rows) // _MAX_TICKS + 1]
    upright = bool((rows["height_px"] > rows["width_px"]).any())
    device = facts.device or (Device.MOBILE if upright else Device.DESKTOP)
    limits, faces = profile.of(device), rows[has_face(rows)]

    eye_open = _bounded(faces["eye_open"], 0.8, *EYE_OPEN)
    faces, target = (part[part["eye_open"] > READABLE_OPENING * eye_open] for part in (faces, target))
    seen_distance = _quantile(geometry.distance_cm(faces), 0.5, limits.nearest_cm)
    distance = min(max(seen_distance, limits.nearest_cm), limits.farthest_cm)
    camera = facts.camera or (Camera.TOP if upright or device is Device.DESKTOP else _placement(faces, profile))
    width, height = facts.screen_cm or screen_size(distance, limits, profile, device, camera)

    calibrated = len(target) >= _MIN_TICKS
    resting = target if calibrated else faces
    gaze, head = geometry.gaze(resting, profile), geometry.head(resting, profile)
    reach = geometry.distance_cm(resting) * distance / seen_distance
    points = [geometry.on_plane(gaze.x, resting["face_x"], reach), geometry.on_plane(gaze.y, resting["face_y"], reach)]
    per_degree = distance * math.tan(math.radians(1))
    likely = screen_middle(camera, width, height)
    likely = likely[0], likely[1] + per_degree * misread_down_degrees(eye_open, profile)
    if calibrated:
        watching, bounds = np.ones(len(resting), bool), (limits.target_bound_degrees,) * 2
    else:
        bounds = (limits.resting_bound_x_degrees, limits.resting_bound_y_degrees)
        near = [
            np.abs(point - middle) < size / 2 + _PLAUSIBLE_DEGREES * per_degree
            for point, middle, size in zip(points, likely, (width, height), strict=True)
        ]
        watching = near[0] & near[1]
    watching &= profile.gaze_steps.normalise

    screen_x, screen_y = (
        _around(point[watching], middle, bound * per_degree)
        for point, middle, bound in zip(points, likely, bounds, strict=True)
    )
    head_x, head_y = (
        _around(angle[watching], 0.0, limits.target_bound_degrees if calibrated else bound)
        for angle, bound in zip(head, _HEAD_BOUND_DEGREES, strict=True)
    )
    return Baseline(
        device=device,
        camera=camera,
        calibrated=calibrated,
        distance_scale=distance / seen_distance,
        screen_width_cm=width,
        screen_height_cm=height,
        screen_x_cm=screen_x,
        screen_y_cm=screen_y,
        head_x_degrees=head_x,
        head_y_degrees=head_y,
        eye_open=eye_open,
        mouth_width=_bounded(faces["mouth_width"], 0.35, *MOUTH_WIDTH),
        contact=eye_contact.learn(faces, profile) if profile.gaze.mode is GazeMode.EYE_CONTACT else (),
    )


def screen_size(
    distance_cm: float, limits: Thresholds, profile: Profile, device: Device, camera: Camera
) -> tuple[float, float]:
    """People sit further from larger screens, so the distance tells the size."""
    least, most = limits.screen_long_cm
    long = min(max(limits.screen_long_per_distance * distance_cm, least), most)
    if not profile.gaze_steps.estimate_screen:
        long = (least + most) / 2
    short = long / limits.screen_aspect
    return (short, long) if device is Device.MOBILE and camera is Camera.TOP else (long, short)


def misread_down_degrees(eye_open: float, profile: Profile) -> float:
    """Narrow eyes seem to look down, and wide ones up, wherever they look."""
    if not profile.gaze_steps.fine_tune:
        return 0.0
    return float(profile.models.linear["eye_shape"]({"eye_open": np.array(eye_open)}))


def screen_middle(camera: Camera, width_cm: float, height_cm: float) -> tuple[float, float]:
    """A camera on the viewer's left has the screen to the viewer's right, which is the picture's left."""
    if camera is Camera.TOP:
        return 0.0, height_cm / 2 + BEZEL_CM
    return (width_cm / 2 + BEZEL_CM) * (-1 if camera is Camera.LEFT else 1), 0.0


def placement_features(faces: Measurements, profile: Profile) -> Features:
    gaze, head = geometry.gaze(faces, profile), geometry.head(faces, profile)
    cues = {"face_x": faces["face_x"], "face_y": faces["face_y"], "head_x": head.x, "head_y": head.y}
    cues |= {"gaze_x": gaze.x, "gaze_y": gaze.y}
    return {name: np.median(values, keepdims=True) for name, values in cues.items()}


def _placement(faces: Measurements, profile: Profile) -> Camera:
    if len(faces) < _MIN_TICKS:
        return Camera.TOP
    features = placement_features(faces, profile)
    return max(Camera, key=lambda camera: profile.models.linear[f"camera_{camera}"](features)[0])


def _quantile(values: Floats, share: float, otherwise: float) -> float:
    return float(np.sort(values)[int(share * len(values))]) if len(values) else otherwise


def _bounded(values: Floats, share: float, least: float, usual: float, most: float) -> float:
    return min(max(_quantile(values, share, usual), least), most)


def _around(values: Floats, likely: float, bound: float) -> float:
    """The mean of the middle half: as robust as a median, and steadier when the gaze has a few favourite places."""
    quarter = len(values) // 4
    middle = float(np.sort(values)[quarter : len(values) - quarter].mean()) if len(values) else likely
    return min(max(middle, likely - bound), likely + bound)
