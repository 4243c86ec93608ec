"""Takes the measurements from the mesh's 478 landmarks. Landmarks go no further than this."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from adheed.face.detection import CROP_MARGIN
from adheed.face.picture import CROP_SIDE, Region

_CORNERS = [33, 133, 362, 263]
_MOUTH_CORNERS = [61, 291]
# Each row is the mean of some landmarks less the mean of others. The head's axes use only parts that do not
# move with the jaw.
_VECTORS = {
    "across": ([263, 362, 356, 454, 323, 389, 251, 284, 345, 280], [33, 133, 127, 234, 93, 162, 21, 54, 116, 50]),
    "down": ([2, 98, 327, 164, 205, 425], [10, 151, 109, 338, 9]),
    "span": ([263], [33]),
    "eyes": (_CORNERS, []),
    "iris": ([468, 473], _CORNERS),
    "lid": ([158, 159, 160, 385, 386, 387], _CORNERS),
    "eye_open": ([144, 145, 153, 373, 374, 380], [158, 159, 160, 385, 386, 387]),
    "mouth_open": ([14, 87, 317], [13, 82, 312]),
    "mouth_width": ([291], [61]),
    "mouth_lift": ([13, 14], _MOUTH_CORNERS),
}
# The face's outline, and the nose, which passes it in profile.
_OUTLINE = [10, 297, 284, 389, 454, 361, 397, 379, 400, 152, 176, 150, 172, 132, 234, 162, 54, 67, 1, 4]
_USED = sorted({point for pair in _VECTORS.values() for points in pair for point in points} | set(_OUTLINE))


def _weights() -> NDArray[np.float64]:
    weights = np.zeros((len(_VECTORS) + len(_OUTLINE), 478))
    for row, (plus, minus) in zip(weights, [*_VECTORS.values(), *(([p], []) for p in _OUTLINE)], strict=True):
        row[plus] += 1 / len(plus)
        row[minus] -= 1 / max(len(minus), 1)
    return weights[:, _USED]


_WEIGHTS, _USED_INDEX = _weights(), np.array(_USED)


def measure(landmarks: NDArray[np.float32], crop: Region) -> tuple[tuple[float, ...], Region]:
    """The face's fields from `face_x` to `mouth_lift`, and where to crop next.

    One face at a time, in plain floats: that is faster than numpy on vectors this short, and the result
    cannot depend on what else was in the batch.
    """
    scale = crop.side / CROP_SIDE
    cos, sin = scale * math.cos(crop.angle_radians), scale * math.sin(crop.angle_radians)
    centred = landmarks[_USED_INDEX] - np.array([CROP_SIDE / 2, CROP_SIDE / 2, 0])
    points = (_WEIGHTS @ centred @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, scale]])).tolist()
    across, down, span, eyes, iris, lid, eye_open, mouth_open, mouth_width, mouth_lift, *outline = points

    across = _scaled(across, 1 / math.hypot(*across))
    skew = _dot(down, across)
    down = [d - skew * a for d, a in zip(down, across, strict=True)]
    down = _scaled(down, 1 / math.hypot(*down))
    (ax, ay, az), (dx, dy, dz) = across, down
    forward = (az * dy - ay * dz, ax * dz - az * dx, ay * dx - ax * dy)  # out of the face, so z is negative
    eye_span = math.hypot(*span)
    x_axis, y_axis = _scaled(across, 1 / eye_span), _scaled(down, 1 / eye_span)
    values = (
        crop.x + eyes[0],
        crop.y + eyes[1],
        eye_span,
        math.degrees(math.atan2(forward[0], -forward[2])),
        math.degrees(math.atan2(forward[1], math.hypot(forward[0], forward[2]))),
        math.degrees(math.atan2(ay, ax)),
        _dot(iris, x_axis),
        _dot(iris, y_axis),
        _dot(lid, y_axis),
        _dot(eye_open, y_axis),
        _dot(mouth_open, y_axis),
        _dot(mouth_width, x_axis),
        _dot(mouth_lift, y_axis),
    )
    xs, ys, _ = zip(*outline, strict=True)
    left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
    side = CROP_MARGIN * max(right - left, bottom - top)
    return values, Region(crop.x + (left + right) / 2, crop.y + (top + bottom) / 2, side, math.atan2(span[1], span[0]))


def _dot(a: list[float], b: list[float]) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _scaled(vector: list[float], factor: float) -> list[float]:
    return [vector[0] * factor, vector[1] * factor, vector[2] * factor]
