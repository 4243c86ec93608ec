"""The numbers taken from one frame, and the grid of ticks that they are kept on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

TICKS_PER_SECOND = 10
MAX_SESSION_SECONDS = 4 * 3600
_CLEAR_FACE_SCORE = 6

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
# One row a tick, with the fields below. Unknown is NaN.
Measurements = NDArray[np.void]


class Status(IntEnum):
    NO_FRAME = 0
    STAGE_FAILED = 1
    SEEN = 2


PICTURE_FIELDS = (
    "status",
    "width_px",
    "height_px",
    "luma",  # mean, 16 (black) to 235 (white)
    "detail",  # mean size of the Laplacian of a 16×16 thumbnail: a smooth glow has none
    "change",  # mean change in luma since the last analysed frame, in the liveliest of 8×8 parts
    "other_faces",  # at the last look at the whole picture
)
# x runs to the picture's right and y down. Head angles count from the line to the camera. Lengths in the face are
# in eye spans (outer corner to outer corner), along the head's own axes, from the middle of the four eye corners.
FACE_FIELDS = (
    "face_x",  # between the eyes, from the picture's centre, as a share of its longer side
    "face_y",
    "eye_span",  # as a share of the picture's longer side
    "yaw_degrees",
    "pitch_degrees",
    "roll_degrees",
    "iris_x",
    "iris_y",
    "lid_y",  # the upper lids
    "eye_open",  # lid to lid
    "mouth_open",  # between the inner lips
    "mouth_width",
    "mouth_lift",  # the corners above the middle of the lips
    "face_score",  # the mesh's logit that this is a face: about 20 for a clear one
    "face_luma",
    "face_sharpness",  # mean step in luma between neighbouring pixels of the crop, over the crop's spread
)
FIELDS = PICTURE_FIELDS + FACE_FIELDS
DTYPE = np.dtype([(name, "<f4") for name in FIELDS])


def tick_of(seconds: float) -> int:
    """The tick that a frame belongs to. Ticks open a quarter early, so a 10 fps camera's jitter costs no frames."""
    return math.floor(seconds * TICKS_PER_SECOND + 0.25)


def blank(ticks: int) -> Measurements:
    rows = np.full((ticks, len(FIELDS)), np.nan, "<f4").view(DTYPE)[:, 0]
    rows["status"] = Status.NO_FRAME
    return rows


def rows_of(table: NDArray[np.float32], fields: Sequence[str]) -> Measurements:
    """From a table with these columns. Fields that it lacks are unknown, so that stored sessions outlive a change."""
    if tuple(fields) == FIELDS:
        return np.ascontiguousarray(table, "<f4").view(DTYPE)[:, 0]
    rows = blank(len(table))
    for name, column in zip(fields, table.T, strict=True):
        if name in FIELDS:
            rows[name] = column
    return rows


def has_face(rows: Measurements) -> Bools:
    return np.asarray(~np.isnan(rows["eye_span"]))


def clear_face(rows: Measurements) -> Bools:
    """Whether the eyes and lips are where the mesh says. On a face that it doubts, it guesses."""
    return np.asarray(rows["face_score"] > _CLEAR_FACE_SCORE)


class Log:
    """One session's measurements, from tick 0."""

    def __init__(self) -> None:
        self._rows = blank(60 * TICKS_PER_SECOND)
        self._ticks = 0

    @property
    def rows(self) -> Measurements:
        return self._rows[: self._ticks]

    def extend_to(self, ticks: int) -> None:
        if ticks > len(self._rows):
            self._rows = np.concatenate([self._rows, blank(ticks + ticks // 4 - len(self._rows))])
        self._ticks = max(self._ticks, ticks)

    def put(self, tick: int, values: tuple[float, ...]) -> None:
        """`values` are the first fields; the rest stay unknown."""
        self.extend_to(tick + 1)
        self._rows[tick] = values + (math.nan,) * (len(FIELDS) - len(values))
